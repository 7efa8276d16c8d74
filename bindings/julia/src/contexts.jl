"""
    Context(ordinal = 0)

The primary context of a device, which other CUDA code in the process shares. It lasts as long as
anything that was made in it. No context is ever left current: each call finds its own.
"""
struct Context <: Resource
    owner::Owner
    handle::LibCUDA.CUcontext
    device::LibCUDA.CUdevice
end

function Context(ordinal::Integer = 0)
    device = Ref{LibCUDA.CUdevice}()
    checked(LibCUDA.cuInit, 0)
    checked(LibCUDA.cuDeviceGet, device, ordinal)
    owned = own(LibCUDA.CUcontext) do handle, ref
        checked(LibCUDA.cuDevicePrimaryCtxRetain_owned, handle, device[], ref)
    end
    return Context(owned..., device[])
end

describe(context::Context) = string(context.device)

"Inside a scope, the device of its context."
function current_device()
    device = Ref{LibCUDA.CUdevice}()
    checked(LibCUDA.cuCtxGetDevice, device)
    return device[]
end

"How many devices there are. It throws if there is no driver."
function device_count()
    status = LibCUDA.cuInit(0)
    if status == LibCUDA.CUDA_ERROR_NO_DEVICE
        LibCushim.cushim_clear_error()
        return 0
    end
    check(LibCUDA.cuInit, status)
    count = Ref{Cint}()
    checked(LibCUDA.cuDeviceGetCount, count)
    return Int(count[])
end

"""
    synchronize(context)

Wait for the work on all of its streams. This blocks the thread, and not only the task.
"""
synchronize(context::Context) = call(LibCUDA.cuCtxSynchronize, context)

"""
    reset!(context)

Destroy all that anyone has made in the context, and close it. Those objects may still be closed or
dropped, even meanwhile, but no task may be in any other call on them. Make a new `Context` to go on.
"""
function reset!(context::Context)
    scoped(_ -> checked(LibCUDA.cuDevicePrimaryCtxReset, context.device), nothing, context)
    return close(context)
end
