const workers, steps = 64, 100

mutable struct Slot
    @atomic buffer::Buffer{Float32}
end

new_buffer(context) = Buffer(context, Float32[1, 2, 3, 4])

# A shared buffer may be closed at any moment, but must never give anything else than its own values.
function use_shared(slot, stream)
    try
        Array((@atomic slot.buffer); stream) == [1, 2, 3, 4] || error("a shared buffer has changed")
    catch error
        error isa ClosedError || rethrow()
    end
    return
end

function work(worker, context, scale, slots, queued, called)
    stream = Stream(context)
    for step in 1:steps
        slot = slots[mod1(worker * step, end)]
        choice = (worker + step) % 5
        if choice == 0
            use_shared(slot, stream)
        elseif choice == 1
            close(@atomic slot.buffer) # racing with other closes and uses
            @atomic slot.buffer = new_buffer(context)
        elseif choice == 2
            @atomic slot.buffer = new_buffer(context) # the old one is left to the collector
        elseif choice == 3
            x = new_buffer(context)
            launch(scale, x, Float32(step); block = 4, stream)
            Array(x; stream) == step * [1, 2, 3, 4] || error("a kernel's result is wrong")
        else
            collects = Threads.atomic_add!(queued, 1) % 64 == 0
            enqueue(stream) do
                collects && GC.gc(false)
                Threads.atomic_add!(called, 1)
            end
        end
        step == worker && GC.gc(worker % 32 == 0)
        yield() # and perhaps go on on another thread
    end
    synchronize(stream)
    return stream
end

function race(context, slots)
    scale, queued, called = scale_kernel(context), Threads.Atomic{Int}(0), Threads.Atomic{Int}(0)
    streams = fetch.([Threads.@spawn work(worker, context, scale, slots, queued, called) for worker in 1:workers])
    @test called[] == queued[] == workers * steps ÷ 5
    return streams
end

scenario("$workers tasks race, before and after a reset"; threads = 2) do context
    slots = [Slot(new_buffer(context)) for _ in 1:7]
    streams = race(context, slots)

    @sync begin
        foreach(stream -> Threads.@spawn(close(stream)), streams)
        Threads.@spawn GC.gc()
        reset!(context)
    end
    @test !any(slot -> isopen(@atomic slot.buffer), slots)

    # The slots start with dead buffers, whose addresses the driver now hands out again.
    race(Context(), slots)
end

scenario("$workers graphs outlive their buffers"; threads = 2) do context
    scale = scale_kernel(context)
    results = map(1:workers) do worker
        Threads.@spawn begin
            stream, x, result = Stream(context), new_buffer(context), new_buffer(context)
            graph = capture(stream) do
                launch(scale, x, 2.0f0; block = 4, stream)
                yield()
                copyto!(result, x; stream)
            end
            close(x)
            worker % 16 == 0 && GC.gc()
            launch(graph; stream)
            launch(graph; stream)
            Array(result; stream)
        end
    end
    @test all(==([4, 8, 12, 16]), fetch.(results))
end

Simulator.is_used && @test Simulator.counts().invalid_frees == 0
