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
    # The other modes tie a capture to its thread, which a task may leave.
    call(LibCUDA.cuStreamBeginCapture, stream, stream, LibCUDA.CU_STREAM_CAPTURE_MODE_RELAXED)
    try
        f()
    catch
        abandon_capture(stream)
        rethrow()
    end
    recording = end_capture(stream)
    try
        owned = own(LibCUDA.CUgraphExec) do handle, ref
            call(LibCUDA.cuGraphInstantiate_owned, stream, handle, recording, 0, ref)
        end
        return Graph(owned...)
    finally
        close(recording)
    end
end

function end_capture(stream::Stream)
    owned = own(LibCUDA.CUgraph) do handle, ref
        call(LibCUDA.cuStreamEndCapture_owned, stream, stream, handle, ref)
    end
    return Recording(owned...)
end

# What made `f` throw has often spoilt the capture too, and is the error to report.
function abandon_capture(stream::Stream)
    try
        close(end_capture(stream))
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
