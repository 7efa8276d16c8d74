/* An OpenGL buffer as an owned resource, through the driver's shims and the runtime API's. The
 * context has no window, and EGL is loaded at run time, so building this needs no GL. */
#include "../real.h"

#include <cushim_cuda.h>
#include <cushim_cudart.h>
#include <dlfcn.h>
#include <signal.h>

enum {
    EGL_NONE = 0x3038,
    EGL_SURFACE_TYPE = 0x3033,
    EGL_PBUFFER_BIT = 1,
    EGL_RENDERABLE_TYPE = 0x3040,
    EGL_OPENGL_BIT = 8,
    EGL_OPENGL_API = 0x30A2,
    EGL_PLATFORM_DEVICE = 0x313F,
    EGL_CUDA_DEVICE = 0x323A,
    GL_ARRAY_BUFFER = 0x8892,
    GL_DYNAMIC_DRAW = 0x88E8,
};

enum { WORDS = 1024, MOST_DEVICES = 32, PATTERN = 0x5eed };
enum { THROUGH_DRIVER, THROUGH_RUNTIME, APIS };

static void *egl;

static void (*graphics_function(const char *name))(void)
{
    void (*(*look_up)(const char *))(void);
    void *address = dlsym(egl, "eglGetProcAddress");
    EXPECT(address);
    memcpy(&look_up, &address, sizeof look_up);
    void (*function)(void) = look_up(name);
    if (!function)
        skip("this EGL lacks %s", name);
    return function;
}

#define CALL(result, name, ...) ((result(*)(__VA_ARGS__))graphics_function(#name))

static void *display_of_first_gpu(void)
{
    void *devices[MOST_DEVICES];
    int32_t count = 0;
    CALL(unsigned, eglQueryDevicesEXT, int32_t, void **, int32_t *)(MOST_DEVICES, devices, &count);
    for (int32_t i = 0; i < count; i++) {
        intptr_t ordinal = -1;
        if (CALL(unsigned, eglQueryDeviceAttribEXT, void *, int32_t,
                 intptr_t *)(devices[i], EGL_CUDA_DEVICE, &ordinal) &&
            ordinal == 0)
            return CALL(void *, eglGetPlatformDisplayEXT, unsigned, void *,
                        const int32_t *)(EGL_PLATFORM_DEVICE, devices[i], NULL);
    }
    skip("none of EGL's %d devices is CUDA's device 0: is NVIDIA's EGL driver installed?", count);
}

static void make_gl_context(void)
{
    egl = dlopen("libEGL.so.1", RTLD_NOW);
    if (!egl)
        skip("there is no EGL: %s", dlerror());
    void *display = display_of_first_gpu(), *config = NULL;
    if (!CALL(unsigned, eglInitialize, void *, int32_t *, int32_t *)(display, NULL, NULL))
        skip("EGL does not start on this GPU");
    static const int32_t wanted[] = {EGL_SURFACE_TYPE, EGL_PBUFFER_BIT, EGL_RENDERABLE_TYPE,
                                     EGL_OPENGL_BIT, EGL_NONE};
    int32_t count = 0;
    EXPECT(CALL(unsigned, eglBindAPI, unsigned)(EGL_OPENGL_API));
    EXPECT(CALL(unsigned, eglChooseConfig, void *, const int32_t *, void **, int32_t,
                int32_t *)(display, wanted, &config, 1, &count));
    EXPECT_EQ(count, 1);
    void *context = CALL(void *, eglCreateContext, void *, void *, void *,
                         const int32_t *)(display, config, NULL, NULL);
    EXPECT(context);
    EXPECT(CALL(unsigned, eglMakeCurrent, void *, void *, void *, void *)(display, NULL, NULL,
                                                                          context));
}

static unsigned buffer;

BEFORE_EACH
{
    need_gpu("shares a buffer with a real OpenGL");
    use_primary_context();
    make_gl_context();
    CALL(void, glGenBuffers, int, unsigned *)(1, &buffer);
    CALL(void, glBindBuffer, unsigned, unsigned)(GL_ARRAY_BUFFER, buffer);
    CALL(void, glBufferData, unsigned, ptrdiff_t, const void *, unsigned)
    (GL_ARRAY_BUFFER, WORDS * sizeof(uint32_t), NULL, GL_DYNAMIC_DRAW);
    EXPECT_EQ(CALL(unsigned, glGetError, void)(), 0);
}

static CUgraphicsResource register_buffer(int api, cushim_ref *ref)
{
    if (api == THROUGH_DRIVER) {
        CUgraphicsResource resource;
        OK(cushim_cuGraphicsGLRegisterBuffer_owned(&resource, buffer, 0, ref));
        return resource;
    }
    cudaGraphicsResource_t resource;
    need_library(cushim_cudart_load(NULL));
    OK(cushim_cudaGraphicsGLRegisterBuffer_owned(&resource, buffer, 0, ref));
    return (CUgraphicsResource)resource;
}

static void map_and_fill(CUgraphicsResource resource)
{
    CUdeviceptr address;
    size_t size;
    OK(cushim_cuGraphicsMapResources(1, &resource, NULL));
    OK(cushim_cuGraphicsResourceGetMappedPointer(&address, &size, resource));
    EXPECT_GE(size, WORDS * sizeof(uint32_t));
    OK(cushim_cuMemsetD32(address, PATTERN, WORDS));
}

static uint32_t last_word_in_gl(void)
{
    uint32_t word = 0;
    CALL(void, glGetBufferSubData, unsigned, ptrdiff_t, ptrdiff_t, void *)
    (GL_ARRAY_BUFFER, (WORDS - 1) * sizeof word, sizeof word, &word);
    return word;
}

static void *finalize(void *ref)
{
    OK(cushim_release_later(*(cushim_ref *)ref));
    return NULL;
}

TEST(a_finalizer_on_another_thread_releases_it, .repeat = APIS)
{
    cushim_ref ref;
    uint64_t before = live_objects();
    CUgraphicsResource resource = register_buffer(_i, &ref);
    EXPECT_EQ(live_objects(), before + 1);
    map_and_fill(resource);
    OK(cushim_cuGraphicsUnmapResources(1, &resource, NULL));
    EXPECT_EQ(last_word_in_gl(), PATTERN);

    join_thread(start_thread(finalize, &ref));
    OK(cushim_flush(-1));
    EXPECT_EQ(live_objects(), before);
}

TEST(it_can_be_released_while_it_is_mapped, .repeat = APIS)
{
    cushim_ref ref;
    uint64_t before = live_objects();
    map_and_fill(register_buffer(_i, &ref));
    OK(cushim_release(ref));
    EXPECT_EQ(live_objects(), before);
    EXPECT_EQ(last_word_in_gl(), PATTERN);
    OK(RAW(cuCtxSynchronize)());
}

TEST(a_release_leaves_a_capture_valid, .repeat = APIS)
{
    cushim_ref ref;
    CUstream stream;
    CUgraph graph;
    OK(cushim_cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
    uint64_t before = live_objects();
    register_buffer(_i, &ref);
    OK(cushim_cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    OK(cushim_release(ref));
    OK(cushim_cuStreamEndCapture(stream, &graph));
    OK(cushim_cuGraphDestroy(graph));
    OK(cushim_flush(-1));
    EXPECT_EQ(live_objects(), before);
}

TEST(after_a_reset_it_is_gone_and_the_buffer_can_be_registered_again, .repeat = APIS)
{
    cushim_ref old, ref;
    register_buffer(_i, &old);
    OK(RAW(cuDevicePrimaryCtxReset)(0));
    use_primary_context();
    CUgraphicsResource resource = register_buffer(_i, &ref);
    EXPECT_EQ(cushim_release(old), CUSHIM_GONE);
    map_and_fill(resource);
    OK(cushim_cuGraphicsUnmapResources(1, &resource, NULL));
    EXPECT_EQ(last_word_in_gl(), PATTERN);
    OK(cushim_release(ref));
}

static CUcontext primary;

static void *unregister_without_gl(void *resource)
{
    OK(RAW(cuCtxSetCurrent)(primary));
    EXPECT_EQ(RAW(cuGraphicsUnregisterResource)(resource), CUDA_ERROR_INVALID_GRAPHICS_CONTEXT);
    return NULL;
}

/* This is why the kind is "thread_bound". */
TEST(unregistering_on_a_thread_without_opengl_ends_in_a_crash, .signal = SIGSEGV)
{
    primary = current_context();
    CUgraphicsResource resource = register_buffer(THROUGH_DRIVER, NULL);
    join_thread(start_thread(unregister_without_gl, resource));
    OK(cushim_cuGraphicsUnregisterResource(resource));
}

/* This is why a release asks first, and does not unmap once it has been refused. */
TEST(unmapping_after_a_refused_unregister_crashes, .signal = SIGSEGV)
{
    CUgraphicsResource resource = register_buffer(THROUGH_DRIVER, NULL);
    OK(RAW(cuGraphicsResourceSetMapFlags)(resource, 0));
    map_and_fill(resource);
    EXPECT_EQ(RAW(cuGraphicsResourceSetMapFlags)(resource, 0), CUDA_ERROR_ALREADY_MAPPED);
    EXPECT_EQ(RAW(cuGraphicsUnregisterResource)(resource), CUDA_ERROR_ALREADY_MAPPED);
    RAW(cuGraphicsUnmapResources)(1, &resource, NULL);
    RAW(cuGraphicsUnregisterResource)(resource);
}
