/* Linking joins PTX texts into one, which the simulator's own loaders accept. */
#include "code/code.h"

#include <stdlib.h>
#include <string.h>

struct link {
    struct object object;
    char *image;
    size_t length;
    uint64_t creator; /* a thread's serial */
    bool complete;
};

/* Threads whose incomplete link state another has destroyed. The real compiler keeps a pointer to
 * it for them. Under the driver lock. */
enum { REMEMBERED = 64 };
static uint64_t robbed[REMEMBERED];
static size_t robberies;

static void finish(void *self)
{
    free(((struct link *)self)->image);
}

static struct type link_type = {.name = "link state",
                                .size = sizeof(struct link),
                                .bad_handle = CUDA_ERROR_INVALID_HANDLE,
                                .crashes = true,
                                .finish = finish};

static void empty_log(unsigned count, const CUjit_option *options, void **values,
                      CUjit_option buffer, CUjit_option size)
{
    char *text = NULL;
    for (unsigned i = 0; i < count; i++)
        if (options[i] == buffer)
            text = values[i];
    for (unsigned i = 0; i < count; i++) {
        if (options[i] == size && values[i] && text)
            *text = '\0';
        if (options[i] == size || options[i] == CU_JIT_WALL_TIME)
            values[i] = NULL;
    }
}

CUresult jit_answer(unsigned count, const CUjit_option *options, void **values)
{
    REQUIRE(count == 0 || (options && values));
    empty_log(count, options, values, CU_JIT_INFO_LOG_BUFFER, CU_JIT_INFO_LOG_BUFFER_SIZE_BYTES);
    empty_log(count, options, values, CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES);
    return CUDA_SUCCESS;
}

CUresult sim_cuLinkCreate_v2(unsigned int count, CUjit_option *options, void **values,
                             CUlinkState *link)
{
    struct context *context;
    TRY(context_current(&context));
    REQUIRE(link);
    TRY(jit_answer(count, options, values));
    for (size_t i = 0; i < robberies && i < REMEMBERED; i++)
        if (robbed[i] == this_thread->serial)
            crash("another thread has destroyed a link state that this one created");
    struct link *created = object_create(&link_type, CUSHIM_SIM_LINK_STATE, NULL);
    created->creator = this_thread->serial;
    *link = (CUlinkState)created;
    return CUDA_SUCCESS;
}

static CUresult append(struct link *link, const char *text)
{
    struct list declarations = {0};
    TRY(ptx_parse(text, &declarations));
    ptx_free(&declarations);
    size_t length = strlen(text);
    link->image = resize(link->image, link->length + length + 2, 1);
    memcpy(link->image + link->length, text, length + 1);
    memcpy(link->image + link->length + length, "\n", 2);
    link->length += length + 1;
    return CUDA_SUCCESS;
}

CUresult sim_cuLinkAddData_v2(CUlinkState link, CUjitInputType type, void *data, size_t size,
                              const char *name, unsigned int count, CUjit_option *options,
                              void **values)
{
    (void)name;
    TRY(object_check(&link_type, link));
    REQUIRE(data && size > 0);
    TRY(jit_answer(count, options, values));
    if (type != CU_JIT_INPUT_PTX)
        return CUDA_ERROR_NOT_SUPPORTED;
    char *text = duplicate(data, size);
    CUresult status = append((struct link *)link, text);
    free(text);
    return status;
}

CUresult sim_cuLinkAddFile_v2(CUlinkState link, CUjitInputType type, const char *path,
                              unsigned int count, CUjit_option *options, void **values)
{
    char *text;
    TRY(ptx_read_file(path, &text));
    CUresult status =
        sim_cuLinkAddData_v2(link, type, text, strlen(text), path, count, options, values);
    free(text);
    return status;
}

CUresult sim_cuLinkComplete(CUlinkState handle, void **image, size_t *size)
{
    struct link *link = (struct link *)handle;
    TRY(object_check(&link_type, link));
    REQUIRE(image && link->image);
    link->complete = true;
    *image = link->image;
    if (size)
        *size = link->length + 1;
    return CUDA_SUCCESS;
}

CUresult sim_cuLinkDestroy(CUlinkState link)
{
    TRY(object_check_free(&link_type, CUSHIM_SIM_LINK_STATE, link));
    const struct link *state = (struct link *)link;
    if (!state->complete && state->creator != this_thread->serial)
        robbed[robberies++ % REMEMBERED] = state->creator;
    object_end(link, END_FREED);
    return CUDA_SUCCESS;
}
