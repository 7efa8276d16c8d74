scenario("buffers hold any bits type") do context
    for values in (Float32[1, 2, 3], [(0x01, 2.0), (0x03, 4.0)], Int[])
        buffer = Buffer(context, values)
        @test Array(buffer) == values
        @test (length(buffer), eltype(buffer), sizeof(buffer)) == (length(values), eltype(values), sizeof(values))
    end
    @test Array(Buffer(context, [1 3; 2 4])) == Array(Buffer(context, 1:4)) == 1:4
    @test Array(copyto!(Buffer(context, [0, 0, 0]), Buffer(context, [1, 2]))) == [1, 2, 0]
end

scenario("bad sizes and types are refused") do context
    @test_throws ArgumentError Buffer{String}(context, undef, 1)
    @test_throws ArgumentError Buffer{Int}(context, undef, -1)
    @test_throws OverflowError Buffer{Int}(context, undef, typemax(Int))
    @test_throws BoundsError copyto!(Buffer(context, [1]), [1, 2])
    @test_throws BoundsError copyto!([0], Buffer(context, [1, 2]))
end

scenario("closing is final, and may be repeated") do context
    buffer = Buffer(context, [1])
    @test isopen(buffer) && repr(buffer) == "Buffer{Int64}(1 elements)"
    close(buffer)
    close(buffer)
    @test !isopen(buffer) && endswith(repr(buffer), "closed)")
    error = thrown(() -> Array(buffer))
    @test error isa ClosedError && !isempty(error.explanation)
end

scenario("a context outlives its close while it has objects") do context
    buffer = Buffer(context, [7])
    close(context)
    @test Array(buffer) == [7]
    @test_throws ClosedError Stream(context)
end

scenario("errors name the call and the status") do context
    @test Cushim.device_count() >= 1
    error = thrown(() -> Context(Cushim.device_count()))
    @test error.status === LibCUDA.CUDA_ERROR_INVALID_DEVICE
    @test startswith(sprint(showerror, error), "CallError: cuDeviceGet failed with CUDA_ERROR_INVALID_DEVICE")
    @test thrown(() -> Kernel(DeviceModule(context, scale_ptx), "other")).status === LibCUDA.CUDA_ERROR_NOT_FOUND
    @test thrown(() -> DeviceModule(context, "no PTX")).name === :cuModuleLoadData
end

scenario("a status that the header lacks is an ordinary value"; simulator = true) do context
    Simulator.fail_next("cuCtxSynchronize", 12345)
    @test_throws "cuCtxSynchronize failed with cudaError_enum(12345)" synchronize(context)
end

scenario("a close that fails says so"; simulator = true) do context
    buffer = Buffer(context, [1])
    Simulator.fail_next("cuMemFree", LibCUDA.CUDA_ERROR_UNKNOWN)
    error = thrown(() -> close(buffer))
    @test error.status === LibCUDA.CUDA_ERROR_UNKNOWN && !isempty(error.explanation)
    reset!(context) # for the memory that was not freed
end

scenario("any function can be called, and no context stays current") do context
    buffer = Buffer{UInt8}(context, undef, 2)
    Cushim.call(LibCUDA.cuMemsetD8, buffer, buffer, 7, sizeof(buffer))
    @test Array(buffer) == [7, 7]

    host = zeros(UInt8, 2)
    GC.@preserve host buffer Cushim.call(
        LibCUDA.cuMemcpy2D,
        buffer,
        Ref(LibCUDA.CUDA_MEMCPY2D(;
            srcMemoryType = LibCUDA.CU_MEMORYTYPE_DEVICE,
            srcDevice = buffer.handle,
            srcPitch = 2,
            dstMemoryType = LibCUDA.CU_MEMORYTYPE_HOST,
            dstHost = pointer(host),
            dstPitch = 2,
            WidthInBytes = 2,
            Height = 1,
        )),
    )
    @test host == [7, 7]

    @test_throws InexactError Cushim.call(LibCUDA.cuMemsetD8, buffer, buffer, 256, 1)
    current = Ref{LibCUDA.CUcontext}()
    Cushim.call(LibCUDA.cuCtxGetCurrent, nothing, current)
    @test current[] == C_NULL
end

scenario("a call keeps what another task closes"; simulator = true, threads = 2) do context
    buffer = Buffer(context, [5])
    hold = Simulator.hold("cuMemcpyDtoHAsync")
    reader = Threads.@spawn Array(buffer)
    @test Simulator.is_held(hold)
    close(buffer)
    Simulator.resume(hold)
    @test fetch(reader) == [5]
end

scenario("a reset ends the old objects, and closing them spares the new") do context
    old, stream = Buffer(context, [1]), Stream(context)
    reset!(context)
    new = Buffer(Context(), [2])
    @test_throws ClosedError Array(old)
    @test_throws ClosedError synchronize(stream)
    @test_throws ClosedError reset!(context)
    close(old)
    @test Array(new) == [2]
end

scenario("a deep copy shares objects, and refuses memory") do context
    @noinline copy_and_drop() = deepcopy([Stream(context)])
    streams = copy_and_drop()
    collect_until(() -> true)
    @test isopen(only(streams))
    @test_throws "cannot copy device memory" deepcopy([Buffer(context, [1])])
end

# Its ref would be that of another object here. Precompiling does the same to it.
scenario("an object from another process is closed") do context
    buffer, bytes = Buffer(context, [1]), IOBuffer()
    serialize(bytes, buffer)
    stranger = deserialize(seekstart(bytes))
    @test_throws "made in another process" Array(stranger)
    close(stranger)
    @test !isopen(stranger) && Array(buffer) == [1]
end
