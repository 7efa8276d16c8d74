-- A small binding over cushim. Lua cannot run on the driver's threads, so a queued client brings
-- each call to dispatch. The binding keeps no table of callbacks or objects.
local ffi = require("ffi")
local C = require("cuda_ffi")

ffi.cdef([[
typedef struct { uint64_t handle, opaque[3]; } cushim_scope;
typedef struct { uint64_t objects, allocations, bytes, closures, lost_calls, reserved[3]; } cushim_counts;
enum { CUSHIM_QUEUED = 1 };

const char *cushim_last_error(void);
cushim_client *cushim_client_open(unsigned flags);
int cushim_client_dispatch(cushim_client *, int timeout_ms);
int32_t cushim_client_close(cushim_client *, int timeout_ms);
int32_t cushim_release_later(cushim_ref);
int32_t cushim_flush(int timeout_ms);
int32_t cushim_enter(cushim_ref, unsigned flags, cushim_scope *);
void cushim_leave(cushim_scope *);
void cushim_count(cushim_counts *);
]])
local runtime = ffi.load("cushim")

local cuda = { C = C }

local function require_that(success)
    if not success then
        error(ffi.string(runtime.cushim_last_error()), 0)
    end
end

function cuda.check(status)
    require_that(status ~= C.CUDA_ERROR_STUB_LIBRARY)
    require_that(status ~= C.CUDA_ERROR_SHARED_OBJECT_INIT_FAILED)
    require_that(status ~= C.CUDA_ERROR_SHARED_OBJECT_SYMBOL_NOT_FOUND)
    if status ~= C.CUDA_SUCCESS then
        local name = ffi.new("const char *[1]")
        local known = C.cuGetErrorName(status, name) == C.CUDA_SUCCESS
        error(known and ffi.string(name[0]) or "CUDA error " .. tonumber(status), 0)
    end
end

function cuda.counts()
    local counts = ffi.new("cushim_counts")
    runtime.cushim_count(counts)
    return counts
end

-- Objects. Each is a ref with a finalizer, which is safe in any order and during any capture.

local function finalize(object)
    runtime.cushim_release_later(object[0])
end

local function new_object()
    return ffi.gc(ffi.new("cushim_ref[1]"), finalize)
end

function cuda.device(ordinal)
    local device = new_object()
    cuda.check(C.cuInit(0))
    cuda.check(C.cuDevicePrimaryCtxRetain_owned(ffi.new("CUcontext[1]"), ordinal, device))
    return device
end

function cuda.alloc(size)
    local buffer = new_object()
    cuda.check(C.cuMemAlloc_owned(ffi.new("CUdeviceptr[1]"), size, buffer))
    return buffer
end

-- Calls work(handle) with the object held and its context current. It must not yield.
function cuda.with(object, work)
    local scope = ffi.new("cushim_scope")
    require_that(runtime.cushim_enter(object[0], 0, scope) == 0)
    local success, result = pcall(work, scope.handle)
    runtime.cushim_leave(scope)
    if not success then
        error(result, 0)
    end
    return result
end

-- Waits for the frees that finalizers have asked for.
function cuda.flush()
    require_that(runtime.cushim_flush(-1) == 0)
end

-- Callbacks. An FFI callback keeps its Lua function alive until it is freed, so the callback is
-- its own user data, and the drop frees it.

local client = runtime.cushim_client_open(runtime.CUSHIM_QUEUED)
require_that(client ~= nil)

local drop = ffi.cast("cushim_drop_fn", function(callback)
    ffi.cast("CUhostFn", callback):free()
end)

-- An error must not unwind through cushim, so the first one waits here for dispatch to raise it.
local failure

-- Calls work() from dispatch, once the stream has come this far.
function cuda.after(stream, work)
    local callback = ffi.cast("CUhostFn", function()
        local success, result = pcall(work)
        if not success and failure == nil then
            failure = result
        end
    end)
    cuda.check(C.cuLaunchHostFunc_closure(stream, callback, callback, client, drop, nil))
end

-- Waits for callbacks and runs them. Returns false once the binding is closed.
function cuda.dispatch(timeout_ms)
    local count = runtime.cushim_client_dispatch(client, timeout_ms or -1)
    local raised = failure
    failure = nil
    if raised ~= nil then
        error(raised, 0)
    end
    return count >= 0
end

-- Frees the callbacks that have not run.
function cuda.close()
    require_that(runtime.cushim_client_close(client, -1) == 0)
end

-- C calls back into Lua during these, which LuaJIT allows only from its interpreter.
jit.off(cuda.after)
jit.off(cuda.dispatch)
jit.off(cuda.close)

return cuda
