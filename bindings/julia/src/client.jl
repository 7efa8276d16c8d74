# The Julia code that C calls. It runs on the driver's threads and on cushim's, which Julia adopts.
# A drop or a collection may also run inside a call of ours, so those never yield.

const client = Ref{Ptr{LibCushim.cushim_client}}(C_NULL)

# The collector cannot see what C holds, so each box is listed here until cushim drops it.
const boxes = IdSet{Base.RefValue{Any}}()
const boxes_lock = Threads.SpinLock()

"User data for C, which keeps `value` alive until it is given to `drop_box`."
function new_box(@nospecialize(value))
    box = Ref{Any}(value)
    @lock boxes_lock push!(boxes, box)
    return pointer_from_objref(box)
end

find_box(data::Ptr{Cvoid}) = unsafe_pointer_to_objref(data)::Base.RefValue{Any}

function drop_box(data::Ptr{Cvoid})
    @lock boxes_lock delete!(boxes, find_box(data))
    return
end

drop_pointer() = @cfunction(drop_box, Cvoid, (Ptr{Cvoid},))

function call_box(data::Ptr{Cvoid})
    try
        invokelatest(find_box(data)[])
    catch error
        # Core.stderr needs no event loop, whose thread may be waiting for this function.
        text = sprint(showerror, error, catch_backtrace())
        print(Core.stderr, "error in a Cushim host function: $text\n")
    end
    return
end

"A ref that keeps a Julia value alive."
function own_value(value)
    data = new_box(value)
    ref = LibCushim.cushim_own(client[], drop_pointer(), data)
    if ref == 0
        drop_box(data)
        check(LibCushim.cushim_own, LibCushim.cushim_status(LibCushim.CUSHIM_FAILED))
    end
    return ref
end

const collecting = Threads.Atomic{Bool}(false)

# One at a time: a thread that joined another's collection would return before the finalizers had
# run there. No lock will do, since Julia runs no finalizers while one is held.
function collect_garbage(::Ptr{Cvoid})
    while Threads.atomic_xchg!(collecting, true)
        Libc.systemsleep(0.001)
        GC.safepoint()
    end
    try
        GC.gc()
    finally
        collecting[] = false
    end
    return
end

function open_client()
    client[] = LibCushim.cushim_client_open(LibCushim.CUSHIM_DIRECT)
    client[] == C_NULL && throw(OutOfMemoryError())
    collect = @cfunction(collect_garbage, Cvoid, (Ptr{Cvoid},))
    checked(LibCushim.cushim_on_pressure, client[], collect, C_NULL)
    atexit(() -> checked_wait(LibCushim.cushim_client_close, client[]; seconds = 5))
    return
end
