/* OpenGL and EGL resources. No graphics header is included: the shims need none. */
#include "fixture.h"

enum { BUFFER_NAME = 7 };

static CUgraphicsResource register_buffer(cushim_ref *ref)
{
    CUgraphicsResource resource;
    OK(cushim_cuGraphicsGLRegisterBuffer_owned(&resource, BUFFER_NAME, 0, ref));
    return resource;
}

static CUgraphicsResource register_image(cushim_ref *ref)
{
    static char image;
    CUgraphicsResource resource;
    OK(cushim_cuGraphicsEGLRegisterImage_owned(&resource, &image, 0, ref));
    return resource;
}

static CUgraphicsResource (*const registrations[])(cushim_ref *) = {register_buffer,
                                                                    register_image};

static bool is_registered(CUgraphicsResource resource)
{
    return identity(CUSHIM_SIM_GRAPHICS_RESOURCE, (uintptr_t)resource) != 0;
}

BEFORE_EACH
{
    use_primary_context();
}

TEST(an_opengl_one_that_a_finalizer_releases_waits_for_its_thread)
{
    cushim_ref ref;
    CUgraphicsResource resource = register_buffer(&ref);
    EXPECT_EQ(release_elsewhere(ref, NULL), CUSHIM_OK);
    settle();
    EXPECT(is_registered(resource));
    OK(cushim_flush(-1));
    EXPECT(!is_registered(resource));
    expect_nothing_left();
}

static void *register_on_this_thread(void *ref)
{
    use_primary_context();
    return register_buffer(ref);
}

TEST(an_opengl_one_whose_thread_has_ended_is_left_to_its_context)
{
    cushim_ref ref;
    CUgraphicsResource resource = join_thread(start_thread(register_on_this_thread, &ref));
    EXPECT_EQ(cushim_release(ref), CUSHIM_FAILED);
    EXPECT_CONTAINS(cushim_last_error(), "the thread that made it has ended");
    EXPECT_EQ(sim->calls("cuGraphicsUnregisterResource"), 0);
    EXPECT(is_registered(resource));
    reset_primary();
    expect_nothing_left();
}

TEST(an_egl_one_goes_on_any_thread)
{
    cushim_ref ref;
    CUgraphicsResource resource = register_image(&ref);
    EXPECT_EQ(release_elsewhere(ref, NULL), CUSHIM_OK);
    settle();
    EXPECT(!is_registered(resource));
    expect_nothing_left();
}

TEST(a_mapped_one_can_be_used_and_released, .repeat = LENGTH(registrations))
{
    cushim_ref ref;
    CUgraphicsResource resource = registrations[_i](&ref);
    CUdeviceptr address;
    size_t size;
    OK(cushim_cuGraphicsMapResources(1, &resource, NULL));
    OK(cushim_cuGraphicsResourceGetMappedPointer(&address, &size, resource));
    OK(cushim_cuMemsetD8(address, 1, size));
    allow_in_log(CUDA_ERROR_ALREADY_MAPPED);
    OK(cushim_release(ref));
    EXPECT_EQ(sim->bytes(address, 1), NULL);
    expect_nothing_left();
}

TEST(unregistering_ends_the_ref, .repeat = LENGTH(registrations))
{
    cushim_ref ref, next_ref;
    CUgraphicsResource resource = registrations[_i](&ref);
    OK(cushim_cuGraphicsUnregisterResource(resource));
    EXPECT_EQ(registrations[_i](&next_ref), resource);
    EXPECT_EQ(cushim_release(ref), CUSHIM_GONE);
    EXPECT(is_registered(resource));
    OK(cushim_release(next_ref));
    expect_nothing_left();
}

TEST(it_ends_with_its_context, .repeat = LENGTH(registrations))
{
    cushim_ref ref;
    CUgraphicsResource resource = registrations[_i](&ref);
    OK(cushim_cuGraphicsMapResources(1, &resource, NULL));
    reset_primary_unseen();
    EXPECT_EQ(cushim_release(ref), CUSHIM_GONE);
    expect_nothing_left();
}

TEST(a_release_leaves_a_capture_valid, .repeat = LENGTH(registrations))
{
    cushim_ref ref, stream_ref, graph_ref;
    CUgraphicsResource resource = registrations[_i](&ref);
    CUstream stream = create_stream(&stream_ref);
    OK(cushim_cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    OK(cushim_release(ref));
    OK(cushim_cuStreamEndCapture_owned(stream, &(CUgraph){0}, &graph_ref));
    OK(cushim_flush(-1));
    EXPECT(!is_registered(resource));
    OK(cushim_release(graph_ref));
    OK(cushim_release(stream_ref));
    expect_nothing_left();
}
