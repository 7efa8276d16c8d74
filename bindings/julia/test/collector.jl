# Each of these would hang if the call kept the collector waiting.
const blocking_calls = [
    "cuCtxSynchronize" => (context, _) -> synchronize(context),
    "cuMemFree" => (_, buffer) -> close(buffer),
]

for (name, block) in blocking_calls
    scenario("a host function collects during $name"; simulator = true, threads = 2) do context
        stream, buffer, collected = Stream(context), Buffer(context, [1]), Ref(false)
        hold = Simulator.hold(name)
        enqueue(stream) do
            if Simulator.is_held(hold)
                GC.gc(false)
                collected[] = true
            end
            Simulator.resume(hold)
        end
        block(context, buffer)
        synchronize(stream)
        @test collected[]
    end
end

scenario("queued work keeps the objects and arrays that are dropped"; simulator = true) do context
    stream, results = Stream(context), Buffer(context, Float32[0, 0])
    gate = Base.Event()
    @noinline function queue_work()
        scale, x, array = scale_kernel(context), Buffer{Float32}(context, undef, 2), Float32[1, 2]
        enqueue(() -> wait(gate), stream)
        copyto!(x, array; stream)
        launch(scale, x, 2.0f0; block = 2, stream)
        copyto!(results, x; stream)
        return WeakRef(array)
    end
    array = queue_work()
    GC.gc()
    @test !isnothing(array.value)
    notify(gate)
    @test Array(results; stream) == [2, 4]
    @test collect_until(() -> isnothing(array.value))
end

scenario("queued work keeps the buffers of another device"; simulator = true) do context
    stream, gate, scale = Stream(context), Base.Event(), scale_kernel(context)
    copied, scaled = (Buffer(Context(1), Float32[1]) for _ in 1:2)
    collect_until(() -> Cushim.counts().allocations == 2)
    enqueue(() -> wait(gate), stream)
    copyto!(copied, Float32[2]; stream)
    launch(scale, scaled, 2.0f0; stream)
    foreach(close, (copied, scaled))
    @test Cushim.counts().allocations == 2
    notify(gate)
    synchronize(stream)
end

scenario("a full device makes the collector run"; simulator = true) do context
    Simulator.set_memory(64 << 20)
    @noinline waste() = length(Buffer{UInt8}(context, undef, 4 << 20))
    @test sum(_ -> waste(), 1:40) == 160 << 20
    @test sum(fetch, [Threads.@spawn(sum(_ -> waste(), 1:20)) for _ in 1:4]) == 320 << 20
    error = thrown(() -> Buffer{UInt8}(context, undef, 128 << 20))
    @test error.status === LibCUDA.CUDA_ERROR_OUT_OF_MEMORY && contains(error.explanation, "live")
    Simulator.set_memory(16 << 30)
end
