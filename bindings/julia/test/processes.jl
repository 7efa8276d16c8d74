"Runs code in a new Julia with one thread. Returns whether it succeeded, and all that it printed."
function run_apart(code, variables...)
    output = IOBuffer()
    julia = `$(Base.julia_cmd()) --threads=1 --optimize=0 --project=$(Base.active_project())`
    command = addenv(`$julia -e "using Cushim; $code"`, variables...)
    return success(pipeline(command; stdout = output, stderr = output)), String(take!(output))
end

@testset "it loads without a driver, and then says where it looked" begin
    succeeded, output = run_apart("println(:loaded); Context()", "CUSHIM_CUDA_LIBRARY" => "/missing/libcuda.so.1")
    @test !succeeded
    @test contains(output, r"^loaded\n.*cuInit failed with CUDA_ERROR_SHARED_OBJECT_INIT_FAILED: .*/missing/libcuda")
end

@testset "host functions may throw, print, and be running at exit" begin
    succeeded, output = run_apart(
        """
        stream, started = Stream(Context()), Base.Event()
        enqueue(() -> error("on purpose"), stream)
        enqueue(() -> (sleep(0.01); println("printed")), stream)
        synchronize(stream)
        enqueue(() -> (notify(started); sleep(0.1); println("finished")), stream)
        wait(started)
    """,
    )
    @test succeeded
    @test contains(output, r"^error in a Cushim host function: on purpose\n.*\nprinted\nfinished\n"s)
end

@testset "check mode names the user's line" begin
    succeeded, output = run_apart(
        """
        context = Context()
        leak() = Buffer{Int}(context, undef, 1)
        buffer = leak()
        Cushim.LibCushim.cushim_report_live()
    """,
        "CUSHIM_CHECK" => "1",
        "CUSHIM_STACKS" => "1",
    )
    @test succeeded && contains(output, r"leak.*none:2|none:2.*leak")
end
