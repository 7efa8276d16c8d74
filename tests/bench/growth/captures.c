/* Open captures, and the releases that they hold back. */
#include "kinds.h"

static CUstream *begin_captures(size_t count)
{
    CUstream *streams = scratch(count, sizeof(CUstream));
    for (size_t i = 0; i < count; i++) {
        streams[i] = new_stream();
        DRIVER(cuStreamBeginCapture, streams[i], CU_STREAM_CAPTURE_MODE_RELAXED);
    }
    return streams;
}

static void end_captures(const CUstream *streams, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        CUgraph graph;
        DRIVER(cuStreamEndCapture, streams[scattered(i, count)], &graph);
        DRIVER(cuGraphDestroy, graph);
    }
}

static void capture(size_t count, const void *unused)
{
    (void)unused;
    start_clock();
    end_captures(begin_captures(count), count);
    stop_clock();
}

static void abandon(size_t count, const void *unused)
{
    (void)unused;
    start_clock();
    const CUstream *streams = begin_captures(count);
    for (size_t i = 0; i < count; i++)
        DRIVER(cuStreamDestroy, streams[scattered(i, count)]);
    stop_clock();
}

static void hold_back_releases(size_t count)
{
    for (size_t i = 0; i < count && !direct; i++) {
        struct thing primary;
        primary_kind.create(&primary, &primary.ref);
        MUST(cushim_release(primary.ref));
    }
}

/* As many releases as captures, and they wait for the last of those. */
static void release_under_captures(size_t count, const void *unused)
{
    (void)unused;
    const CUstream *streams = begin_captures(count);
    start_clock();
    hold_back_releases(count);
    end_captures(streams, count);
    MUST(cushim_flush(-1));
    stop_clock();
}

static void make_captures(size_t count)
{
    begin_captures(count);
}

static void make_held_back(size_t count)
{
    begin_captures(1);
    hold_back_releases(count);
}

void add_captures(void)
{
    add_operation((struct operation){"capture: begin and end", capture, NULL, 0, 0});
    add_operation((struct operation){"capture: destroy its stream", abandon, NULL, 0, 0});
    add_operation((struct operation){"capture: hold back a release", release_under_captures, NULL,
                                     WAITS_FOR_CAPTURES | FLUSHES, 0});
    add_population((struct population){"open captures", make_captures, 300, WAITS_FOR_CAPTURES});
    add_population((struct population){"releases that a capture holds back", make_held_back, 1000,
                                       WAITS_FOR_CAPTURES | FLUSHES});
}
