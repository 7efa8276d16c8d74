@testset "the README's examples" begin
    readme = read(pkgdir(Cushim, "README.md"), String)
    _install, examples... = [m[1] for m in eachmatch(r"```julia\n(.*?)```"s, readme)]
    @test count('\n', examples[1]) <= 10 && contains(examples[1], "@assert")
    lines = split(join(examples), '\n')
    # In a `let`, so that their objects do not stay rooted.
    code = [filter(startswith("using"), lines); "let"; filter(!startswith("using"), lines); "end; :passed"]
    @test include_string(Module(), join(code, '\n')) === :passed
end

@testset "NVRTC takes options, and its errors carry the log" begin
    source = """extern "C" __global__ void NAME() {}"""
    @test contains(compile(source; options = ["-DNAME=chosen"]), ".entry chosen")
    @test_throws r"NVRTC_ERROR_COMPILATION\nbad.cu\(1\): error" compile("nonsense"; name = "bad.cu")
    @test thrown(() -> compile(source; options = ["--nonsense"])).status === LibNVRTC.NVRTC_ERROR_INVALID_OPTION
    @test_throws ArgumentError compile("\0")
end

scenario("a launch checks its arguments") do context
    scale, x = scale_kernel(context), Buffer(context, Float32[1])
    @test_throws "scale takes 2 arguments, and was given 0" launch(scale)
    @test_throws "argument 2 of scale must have 4 bytes, and Float64 has 8" launch(scale, x, 2.0)
    @test_throws "argument 1 of scale is a Vector{Float32}" launch(scale, Float32[1], 2.0f0)
    @test_throws CallError launch(scale, x, 2.0f0; block = 0)
    close(x)
    @test_throws ClosedError launch(scale, x, 2.0f0)
end

scenario("a launch has the shape that was asked for"; simulator = true) do context
    x = Buffer(context, Float32[1])
    launch(scale_kernel(context), x, 2.0f0; grid = (2, 3, 4), block = (1, 5), shared_bytes = 64)
    synchronize(context)
    (; grid, block, shared_bytes) = Simulator.last_launch()
    @test (grid, block, shared_bytes) == ((2, 3, 4), (1, 5, 1), 64)
end

scenario("an event orders two streams") do context
    first, second, start, stop = Stream(context), Stream(context), Event(context), Event(context)
    order, gate = Int[], Base.Event()
    record(start, first)
    enqueue(() -> wait(gate), first)
    enqueue(() -> push!(order, 1), first)
    record(stop, first)
    wait(second, stop)
    enqueue(() -> push!(order, 2), second)
    @async notify(gate) # runs only if waiting lets this thread's other tasks run
    synchronize(stop)
    synchronize(second)
    @test order == [1, 2]
    @test elapsed(start, stop) > 0
end

scenario("a graph keeps its buffers, code, arrays and closures") do context
    stream, results, calls = Stream(context), Float32[0, 0], Ref(0)
    function record_work()
        scale, x = scale_kernel(context), Buffer{Float32}(context, undef, 2)
        copyto!(x, Float32[1, 2]; stream)
        launch(scale, x, 3.0f0; block = 2, stream)
        copyto!(results, x; stream)
        enqueue(() -> calls[] += 1, stream)
        close(x)
        return
    end
    graph = capture(record_work, stream)
    collect_until(() -> true)
    @test calls[] == 0
    launch(graph; stream)
    launch(graph; stream)
    synchronize(stream)
    @test (results, calls[]) == ([3, 6], 2)
end

scenario("a capture that throws leaves the stream usable") do context
    stream = Stream(context)
    @test_throws DomainError capture(() -> sqrt(-1), stream)
    @test thrown(() -> capture(() -> synchronize(stream), stream)).name === :cuStreamQuery
    @test Array(Buffer(context, [1]); stream) == [1]
end

scenario("a capture ends although its stream is closed") do context
    stream, x = Stream(context), Buffer(context, [1])
    graph = capture(stream) do
        copyto!(x, [2]; stream)
        close(stream)
    end
    launch(graph)
    synchronize(context)
    @test Array(x) == [2]
end
