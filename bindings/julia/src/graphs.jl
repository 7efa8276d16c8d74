"""
Captured work that is ready to [`launch`](@ref). It keeps the buffers, modules, arrays and host
functions that it uses, even those that are closed afterwards.
"""
struct Graph <: Resource
    owner::Owner
    handle::LibCUDA.CUgraphExec
end

"What a capture gives, from which a [`Graph`](@ref) is made."
struct Recording <: Resource
    owner::Owner
    handle::LibCUDA.CUgraph
end

"""
    capture(f, stream) -> Graph

Record the work that `f()` gives to the stream, and run none of it. If `f` throws, the stream can be
used again.
"""
function capture(f, stream::Stream)
    # The capture must be ended even if the stream is closed meanwhile. That takes its handle and a context.
    context, scope = Context(scoped(current_device, stream)), new_scope(stream)
    try
        GC.@preserve stream enter(stream, scope, LibCushim.CUSHIM_HOLD_ONLY)
        return capture_held(f, context, stream.handle)
    finally
        leave(scope)
        close(context)
    end
end

function capture_held(f, context::Context, stream::LibCUDA.CUstream)
    # The other modes tie a capture to its thread, which a task may leave.
    call(LibCUDA.cuStreamBeginCapture, context, stream, LibCUDA.CU_STREAM_CAPTURE_MODE_RELAXED)
    try
        f()
    catch
        abandon_capture(context, stream)
        rethrow()
    end
    recording = end_capture(context, stream)
    try
        owned = own(LibCUDA.CUgraphExec) do handle, ref
            call(LibCUDA.cuGraphInstantiate_owned, context, handle, recording, 0, ref)
        end
        return Graph(owned...)
    finally
        close(recording)
    end
end

function end_capture(context::Context, stream::LibCUDA.CUstream)
    owned = own(LibCUDA.CUgraph) do handle, ref
        call(LibCUDA.cuStreamEndCapture_owned, context, stream, handle, ref)
    end
    return Recording(owned...)
end

# What made `f` throw has often spoilt the capture too, and is the error to report.
function abandon_capture(context::Context, stream::LibCUDA.CUstream)
    try
        close(end_capture(context, stream))
    catch error
        error isa Union{CallError, ClosedError} || rethrow()
    end
    return
end

"""
    launch(graph; stream = nothing)

Queue a graph's work.
"""
function launch(graph::Graph; stream::Union{Stream, Nothing} = nothing)
    return call(LibCUDA.cuGraphLaunch, graph, graph, something(stream, C_NULL))
end
