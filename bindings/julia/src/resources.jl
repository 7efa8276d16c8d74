"The one mutable part of a resource, which is there to be finalized."
mutable struct Owner
    # A ref would name some other object in another process. Precompiling and serializing clear a `Ptr`.
    cleared::Ptr{Cvoid}
    Owner(ref::cushim_ref) = finalizer(release_later, new(Ptr{Cvoid}(ref)))
end

ref_of(owner::Owner) = cushim_ref(owner.cleared)

# A copy would have no finalizer, and would not keep the object.
Base.deepcopy_internal(owner::Owner, ::IdDict) = owner

function release_later(owner::Owner)
    LibCushim.cushim_release_later(ref_of(owner))
    return
end

"""
An object of the driver's or of NVRTC's. It is released in the background once it is unreachable, or
at once by `close`. Using it after that throws a [`ClosedError`](@ref).
"""
abstract type Resource end # with the fields `owner` and `handle`

"Runs `create(handle, ref)`, which calls an `_owned` form. Returns the owner and the handle."
function own(create, ::Type{Handle}) where {Handle}
    handle, ref = Ref{Handle}(), Ref{cushim_ref}()
    create(handle, ref)
    return Owner(ref[]), handle[]
end

"""
    close(resource)

Release it now, or as soon as no call, graph or child uses it. Closing it again does nothing.
"""
function Base.close(resource::Resource)
    status = GC.@preserve resource framed(LibCushim.cushim_release, ref_of(resource.owner))
    status == LibCushim.CUSHIM_GONE || check(LibCushim.cushim_release, status)
    return
end

function Base.isopen(resource::Resource)
    scope = new_scope(resource)
    status = GC.@preserve resource begin
        LibCushim.cushim_enter(ref_of(resource.owner), LibCushim.CUSHIM_HOLD_ONLY, scope)
    end
    LibCushim.cushim_leave(scope)
    LibCushim.cushim_clear_error()
    return status == LibCushim.CUSHIM_OK
end

describe(resource::Resource) = repr(UInt(resource.handle))

function Base.show(io::IO, resource::Resource)
    return print(io, typeof(resource), '(', describe(resource), isopen(resource) ? ")" : ", closed)")
end

# Each of these four does nothing for an argument that is no resource.
new_scope(::Resource) = Ref(LibCushim.cushim_scope(0, (0, 0, 0)))
new_scope(_) = nothing
function enter(resource::Resource, scope, flags)
    ref = ref_of(resource.owner)
    ref == 0 && throw(ClosedError("this $(typeof(resource)) was made in another process, or while precompiling"))
    return check(LibCushim.cushim_enter, LibCushim.cushim_enter(ref, flags, scope))
end
enter(_, _, _) = nothing
leave(scope) = LibCushim.cushim_leave(scope)
leave(::Nothing) = nothing
unwrap(resource::Resource) = resource.handle
unwrap(argument) = argument

"""
Runs `body` on the arguments' handles, with them all held and the context of `within` current.
`body` must not yield: a context is current for an OS thread, which tasks share and leave.
"""
function scoped(body::F, within, arguments::Vararg{Any, N}) where {F, N}
    outer, scopes = new_scope(within), map(new_scope, arguments)
    return GC.@preserve within arguments try
        enter(within, outer, 0)
        map((argument, scope) -> enter(argument, scope, LibCushim.CUSHIM_HOLD_ONLY), arguments, scopes)
        body(map(unwrap, arguments)...)
    finally
        map(leave, scopes)
        leave(outer)
    end
end

"""
    Cushim.call(f, within, arguments...)

Call a function of `LibCUDA` or `LibNVRTC` in the context of the resource `within`, which may be
`nothing`, and throw a [`CallError`](@ref) if it fails. Each resource among the arguments is passed as
its handle, and stays alive during the call even if another task closes it.

```julia
Cushim.call(Cushim.LibCUDA.cuMemsetD8, buffer, buffer, 0, sizeof(buffer))
```
"""
function call(f::F, within::Union{Resource, Nothing}, arguments::Vararg{Any, N}) where {F, N}
    return scoped((handles...) -> checked(f, handles...), within, arguments...)
end

"Wait for the releases that finalizers have asked for, and throw if one has failed."
flush_releases() = checked_wait(LibCushim.cushim_flush)

# In slices, since a release may be waiting for a host function that needs this thread's event loop.
function checked_wait(f, arguments...; seconds = Inf)
    deadline = time() + seconds
    while (status = f(arguments..., 10)) == LibCushim.CUSHIM_TIMEOUT && time() < deadline
        yield()
    end
    return check(f, status)
end

"What is live now, as a named tuple of `objects`, `allocations`, `bytes` and `closures`."
function counts()
    result = Ref{LibCushim.cushim_counts}()
    LibCushim.cushim_count(result)
    (; objects, allocations, bytes, closures) = result[]
    return map(Int, (; objects, allocations, bytes, closures))
end
