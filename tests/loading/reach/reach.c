/* Every form of every function, in both stream modes, reaches the library's symbol of the same ABI
 * name, hands it the caller's arguments and returns its status. */
#include "reach.h"
#include "fixture.h"

#include <stdalign.h>

enum { MAX_ARGUMENTS = 32, ARGUMENT_BYTES = 128, POINTEE_BYTES = 4096, MAX_SYMBOLS = 2048 };

/* A failure, so that no shim looks for results, and one that nothing else returns. */
static const CUresult marker = (CUresult)4242;

/* Handles of these callbacks are cushim's tokens, so unregistering needs a real one. */
static const struct pair {
    const char *add, *remove;
    int handle; /* its place among the arguments of `remove`; in those of `add` it is last */
} pairs[] = {
    {"cuLogsRegisterCallback", "cuLogsUnregisterCallback", 0},
    {"cuDeviceRegisterAsyncNotification", "cuDeviceUnregisterAsyncNotification", 1},
    {"cuCoredumpRegisterStartCallback", "cuCoredumpDeregisterStartCallback", 0},
    {"cuCoredumpRegisterCompleteCallback", "cuCoredumpDeregisterCompleteCallback", 0},
};

/* The call in progress. The tests have one thread. */
static struct {
    const char *symbol;
    bool registers; /* it is to succeed, and to give out a handle */
    void *token;    /* if set, the value of the argument at token_index */
    int token_index;
    int arrivals, wrong_arguments, argument_count;
} expected;

static alignas(128) unsigned char values[MAX_ARGUMENTS][ARGUMENT_BYTES];
static alignas(128) unsigned char pointees[MAX_ARGUMENTS][POINTEE_BYTES];
static bool reached[MAX_SYMBOLS];

void *argument(int index, const char *kind)
{
    void *pointer = pointees[index];
    if (expected.token && index == expected.token_index)
        pointer = expected.token;
    /* The low bits keep cuda.h's inline cuGetProcAddress from adding a flag. */
    memset(values[index], (index + 1) << 2 | 3, ARGUMENT_BYTES);
    if (strcmp(kind, "pointer") == 0)
        memcpy(values[index], &pointer, sizeof pointer);
    return values[index];
}

CUresult record(const char *symbol, const struct received *arguments)
{
    /* The loader and the bookkeeping ask things of their own. */
    if (!expected.symbol || strcmp(symbol, expected.symbol) != 0)
        return CUDA_ERROR_INVALID_CONTEXT;

    expected.arrivals++;
    int count = 0;
    for (; arguments[count].value; count++)
        expected.wrong_arguments +=
            memcmp(arguments[count].value, values[count], arguments[count].size) != 0;
    expected.argument_count = count;
    for (int i = 0; recorded_symbols[i]; i++)
        reached[i] |= strcmp(recorded_symbols[i], symbol) == 0;
    if (!expected.registers)
        return marker;
    **(void **const *)arguments[count - 1].value = &expected;
    return CUDA_SUCCESS;
}

static const struct pair *find_pair(const char *name)
{
    for (size_t i = 0; i < sizeof pairs / sizeof *pairs; i++)
        if (strcmp(name, pairs[i].add) == 0 || strcmp(name, pairs[i].remove) == 0)
            return &pairs[i];
    return NULL;
}

static void *register_callback(const char *name)
{
    const struct call *call = legacy_calls;
    while (strcmp(call->name, name) != 0)
        call++;
    memset(&expected, 0, sizeof expected);
    expected.symbol = call->symbol;
    expected.registers = true;
    EXPECT_EQ(call->make(), CUDA_SUCCESS);
    void *token;
    memcpy(&token, pointees[expected.argument_count - 1], sizeof token);
    return token;
}

/* How many arguments cushim replaces by design: a callback, its data, and their handle. */
static int replaced_arguments(const struct call *call, const struct pair *pair)
{
    if (pair)
        return strcmp(call->name, pair->add) == 0 ? 3 : 1;
    return strcmp(call->form, "closure") == 0 ? 2 : 0;
}

static void check_call(const struct call *call)
{
    const struct pair *pair = find_pair(call->name);
    bool unregisters = pair && strcmp(call->name, pair->remove) == 0;
    void *token = unregisters ? register_callback(pair->add) : NULL;

    memset(pointees, 0, sizeof pointees);
    memset(&expected, 0, sizeof expected);
    expected.token = token;
    expected.token_index = unregisters ? pair->handle : 0;
    /* The one name that cuda.h maps to an inline function, not to a symbol. */
    bool is_inline = strcmp(call->symbol, "cuGetProcAddress_v2_ptsz") == 0;
    expected.symbol = is_inline ? "cuGetProcAddress_v2" : call->symbol;

    /* Where the library fails to name a status, cushim tries, and finds the argument invalid. */
    bool names_status = strncmp(call->name, "cuGetError", strlen("cuGetError")) == 0;

    CUresult status = call->make();
    EXPECT_MSG(expected.arrivals == 1 &&
                   status == (names_status ? CUDA_ERROR_INVALID_VALUE : marker),
               "%s (%s) reached %s %d times and returned %d: %s", call->name, call->form,
               expected.symbol, expected.arrivals, (int)status, cushim_last_error());
    EXPECT_MSG(expected.wrong_arguments <= replaced_arguments(call, pair),
               "%s (%s) changed %d arguments", call->name, call->form, expected.wrong_arguments);
}

/* The first round goes through the resolvers, and the second through the filled slots. */
static void check_all(const struct call *first_mode, const struct call *second_mode)
{
    EXPECT_EQ(cushim_cuda_load(test_variable("RECORDER")), CUSHIM_OK);
    for (int round = 0; round < 2; round++) {
        for (const struct call *call = first_mode; call->name; call++)
            check_call(call);
        for (const struct call *call = second_mode; call->name; call++)
            check_call(call);
    }

    int count = 0;
    for (; recorded_symbols[count]; count++) {
        EXPECT_MSG(reached[count], "no call reached %s", recorded_symbols[count]);
        EXPECT_MSG(cushim_cuda_has(recorded_symbols[count]), "%s", cushim_last_error());
    }
    EXPECT_MSG(count > 380, "cuda.h 12.0 has 380 functions, and only %d were tried", count);
}

TEST(every_call_reaches_its_symbol)
{
    check_all(legacy_calls, per_thread_calls);
}

TEST(the_order_of_the_stream_modes_does_not_matter)
{
    check_all(per_thread_calls, legacy_calls);
}
