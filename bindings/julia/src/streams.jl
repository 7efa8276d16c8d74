"""
    Stream(context)

A queue of work. It is non-blocking, in CUDA's sense: the default stream does not wait for it.
"""
struct Stream <: Resource
    owner::Owner
    handle::LibCUDA.CUstream
end

function Stream(context::Context)
    owned = own(LibCUDA.CUstream) do handle, ref
        call(LibCUDA.cuStreamCreate_owned, context, handle, LibCUDA.CU_STREAM_NON_BLOCKING, ref)
    end
    return Stream(owned...)
end

"""
    Event(context)

A point in a stream's work, once it is given to [`record`](@ref).
"""
struct Event <: Resource
    owner::Owner
    handle::LibCUDA.CUevent
end

function Event(context::Context)
    owned = own(LibCUDA.CUevent) do handle, ref
        call(LibCUDA.cuEventCreate_owned, context, handle, 0, ref)
    end
    return Event(owned...)
end

"Put the event behind the work that the stream now has."
record(event::Event, stream::Stream) = call(LibCUDA.cuEventRecord, stream, event, stream)

"Make the stream's later work wait for the event. The caller does not wait."
Base.wait(stream::Stream, event::Event) = call(LibCUDA.cuStreamWaitEvent, stream, stream, event, 0)

"The seconds between two events that have both been reached."
function elapsed(start::Event, stop::Event)
    milliseconds = Ref{Cfloat}()
    call(LibCUDA.cuEventElapsedTime, start, milliseconds, start, stop)
    return milliseconds[] / 1000.0
end

"""
    synchronize(stream)
    synchronize(event)

Wait for the stream's work, or for the event, while other tasks run. A wait of more than 2 ms looks
about once a millisecond.
"""
synchronize(stream::Stream) = poll(LibCUDA.cuStreamQuery, stream)
synchronize(event::Event) = poll(LibCUDA.cuEventQuery, event)

# Blocking in the driver would stop this thread's other tasks, and on the main thread all I/O too.
function poll(query, resource)
    start = time_ns()
    while true
        done = scoped(resource, resource) do handle
            status = query(handle)
            status == LibCUDA.CUDA_ERROR_NOT_READY || check(query, status)
            status == LibCUDA.CUDA_SUCCESS
        end
        done && return
        time_ns() - start < 2_000_000 ? yield() : sleep(0.001)
    end
end

"""
    enqueue(f, stream)

Have the stream call `f()` after its earlier work, and wait for it. Under [`capture`](@ref), each
launch of the graph calls it. An exception is printed, and goes no further.

`f` runs on a thread of the driver's, and must not use CUDA. It may allocate and collect. If it does
I/O or waits for a task, wait for it with `synchronize(stream)`: other calls block their thread.
"""
function enqueue(@nospecialize(f), stream::Stream)
    callback = @cfunction(call_box, Cvoid, (Ptr{Cvoid},))
    value = Ref{Any}(f) # so that the code below is compiled once, and not for each function
    return scoped(stream, stream) do handle
        data = new_box(value[])
        checked(LibCUDA.cuLaunchHostFunc_closure, handle, callback, data, client[], drop_pointer(), C_NULL)
    end
end
