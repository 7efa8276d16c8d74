/* Objects that are made by one ABI version of a function, and ended by another. */
#include "torture.h"

static void use_older_stream_and_event(void)
{
    CUstream stream;
    CUevent event;
    cushim_ref stream_ref, event_ref;
    INSIST(cushim_cuStreamCreate_owned(&stream, CU_STREAM_NON_BLOCKING, &stream_ref));
    INSIST(cushim_cuEventCreate_owned(&event, CU_EVENT_DISABLE_TIMING, &event_ref));
    delay_stream(stream);
    INSIST(cushim_cuEventRecord(event, stream));
    INSIST(cushim_cuEventDestroy_v1(event));
    INSIST(cushim_cuStreamDestroy_v1(stream));
    EXPECT(cushim_release(event_ref) == CUSHIM_GONE && cushim_release(stream_ref) == CUSHIM_GONE);
}

/* The pages are freed only once they are unregistered. */
static void register_with_older(const struct bench *bench)
{
    enum { PAGE = 4096 };
    void *pages = malloc(2 * PAGE);
    cushim_ref ref, owner = cushim_own(NULL, free, pages);
    EXPECT(pages && owner);
    void *page = (void *)(((uintptr_t)pages + PAGE - 1) / PAGE * PAGE);
    INSIST(cushim_cuMemHostRegister_v1_owned(page, PAGE, 0, &ref));
    OK(cushim_depend(ref, owner));
    release_somehow(owner);
    shelve(bench->arena, OTHERS, ref);
}

static void capture_with_older(const struct bench *bench)
{
    CUgraph graph;
    CUgraphExec exec;
    cushim_ref graph_ref, ref;
    if (this_round.fails_user_objects)
        return;
    INSIST(cushim_cuStreamBeginCapture_v1(bench->stream));
    release_somehow(keep_data_for_work(bench->stream));
    INSIST(cushim_cuStreamEndCapture_owned(bench->stream, &graph, &graph_ref));
    INSIST(random_below(2) ? cushim_cuGraphInstantiate_v1_owned(&exec, graph, NULL, NULL, 0, &ref)
                           : cushim_cuGraphInstantiate_v2_owned(&exec, graph, NULL, NULL, 0, &ref));
    release_somehow(graph_ref);
    shelve(bench->arena, EXECS, ref);
}

void use_older_versions(const struct bench *bench)
{
    unsigned choice = random_below(3);
    if (choice == 0)
        use_older_stream_and_event();
    else if (choice == 1)
        register_with_older(bench);
    else
        capture_with_older(bench);
}
