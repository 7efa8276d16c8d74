-- Uses the binding in cuda.lua, on a GPU or the simulator.
--
--     cushim generate cuda --templates templates --target luajit -o .
--     LD_LIBRARY_PATH=$(pkg-config --variable=libdir cushim) luajit main.lua
local ffi = require("ffi")
local cuda = require("cuda")
local C, check = cuda.C, cuda.check

local function collect()
    collectgarbage()
    cuda.flush()
end

local function dispatch_all()
    while cuda.counts().closures > 0 do
        cuda.dispatch()
    end
end

local function the_collector_frees_a_buffer()
    local kept = cuda.alloc(6)
    for _ = 1, 1000 do
        cuda.alloc(1024)
    end
    collect()
    assert(cuda.counts().bytes == 6)

    local text = ffi.new("char[6]")
    cuda.with(kept, function(address)
        check(C.cuMemcpyHtoD(address, "cushim", 6))
        check(C.cuMemcpyDtoH(text, address, 6))
    end)
    assert(ffi.string(text, 6) == "cushim")
end

-- LuaJIT has too few callback slots for all rounds, unless each drop gives one back.
local function callbacks_run_in_order_on_this_thread()
    for _ = 1, 50 do
        local ran = 0
        for turn = 1, 100 do
            cuda.after(nil, function()
                ran = ran + 1
                assert(ran == turn)
                check(C.cuCtxSynchronize()) -- refused in a direct callback
            end)
        end
        check(C.cuCtxSynchronize())
        assert(ran == 0)
        dispatch_all()
        assert(ran == 100)
    end
end

local function an_error_reaches_the_dispatcher()
    cuda.after(nil, function() error("raised", 0) end)
    assert(select(2, pcall(dispatch_all)) == "raised")
    dispatch_all()
end

local function closing_lets_go_of_waiting_callbacks()
    local weak = setmetatable({}, { __mode = "k" })
    local function queue()
        local captured = {}
        weak[captured] = true
        cuda.after(nil, function() error(captured) end)
    end
    queue()
    collect()
    assert(next(weak))
    cuda.close()
    collect()
    assert(not next(weak) and not cuda.dispatch())
end

cuda.with(cuda.device(0), function()
    the_collector_frees_a_buffer()
    callbacks_run_in_order_on_this_thread()
    an_error_reaches_the_dispatcher()
    closing_lets_go_of_waiting_callbacks()
end)
collect()
assert(cuda.counts().objects == 0)
print("every buffer was freed, and every callback dropped")
