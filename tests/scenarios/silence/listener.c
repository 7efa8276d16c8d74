#include "listener.h"

#include <dlfcn.h>
#include <stdio.h>

#if defined(__GLIBC__) || defined(_WIN32)
#include <execinfo.h>
#else
#define backtrace(frames, room) ((void)(frames), (void)(room), 0)
#endif

enum { STATUSES = 1000, DEEPEST = 64 };

static bool is_listening, hears_own_calls; /* set before there are threads */
static atomic_bool allowed[STATUSES], allows_any;
static atomic_int unwanted;

void allow_in_log(CUresult status)
{
    EXPECT_LT(status, STATUSES);
    allowed[status] = allows_any = true;
}

int log_listeners(void)
{
    return is_listening;
}

static Dl_info place_of(const void *address)
{
    Dl_info place;
    return dladdr(address, &place) ? place : (Dl_info){.dli_fname = ""};
}

/* The stack holds this program, the driver, maybe the shims and the runtime, and maybe this program
 * again. Returns how the runtime was entered, or NULL if it is not between the two. */
static const char *runtime_on_stack(void)
{
    void *frames[DEEPEST];
    const void *program = place_of(&unwanted).dli_fbase;
    const char *entry = NULL;
    int depth = backtrace(frames, DEEPEST), i = 0;
    while (i < depth && place_of(frames[i]).dli_fbase != program) /* a sanitizer's wrapper */
        i++;
    while (i < depth && place_of(frames[i]).dli_fbase == program)
        i++;
    for (Dl_info place; i < depth && (place = place_of(frames[i])).dli_fbase != program; i++)
        if (strstr(place.dli_fname, "/libcushim.so") || strstr(place.dli_fname, "\\cushim.dll"))
            entry = place.dli_sname ? place.dli_sname : entry ? entry : "the runtime";
    return entry;
}

/* A failed call logs "Returning 1 (CUDA_ERROR_INVALID_VALUE) from cuMemFree_v2". A real driver may
 * first log the cause, which does not give the status. */
static bool is_allowed(const char *message)
{
    const char *returning = strstr(message, "Returning ");
    if (!returning)
        return allows_any;
    unsigned long status = strtoul(strchr(returning, ' '), NULL, 10);
    return status < STATUSES && allowed[status];
}

/* The driver tells how many parameters a kernel has only by refusing the one after the last. */
static bool ends_parameters(const char *message, const char *entry)
{
    return entry && strcmp(entry, "cushim_work_launches") == 0 &&
           (!strstr(message, "Returning ") ||
            strstr(message, "(CUDA_ERROR_INVALID_VALUE) from cuFuncGetParamInfo") ||
            strstr(message, "(CUDA_ERROR_INVALID_VALUE) from cuKernelGetParamInfo"));
}

static void hear(void *unused, int level, char *message, size_t length)
{
    enum { MOST_SHOWN = 10 };
    (void)unused, (void)level, (void)length;
    if (is_allowed(message))
        return;
    const char *entry = runtime_on_stack();
    if (ends_parameters(message, entry))
        return;
    if ((entry || hears_own_calls) && unwanted++ < MOST_SHOWN)
        fprintf(stderr, "%s: heard in %s: %s\n", test_name(), entry ? entry : "its own call",
                message);
}

static void expect_silence(void)
{
    EXPECT_MSG(unwanted == 0, "the driver logged %d unwanted messages; see above, and listener.h",
               unwanted);
}

/* An older cuda.h does not declare it. */
typedef CUresult register_fn(__typeof__(hear) *callback, void *data, void **handle);

static void listen(void)
{
    /* The first call loads the unwinder. With none, nothing tells whose call was heard. */
    if (!driver_has("cuLogsRegisterCallback") || backtrace(&(void *){NULL}, 1) == 0)
        return;
    OK(atexit(expect_silence)); /* the first handler runs last */
    OK(((register_fn *)driver_function("cuLogsRegisterCallback"))(hear, NULL, &(void *){NULL}));
    is_listening = true;
}

void listen_to_whole_program(void)
{
    hears_own_calls = true;
    listen();
}

BEFORE_EACH
{
    listen();
}
