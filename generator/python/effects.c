/* What a function means for the host buffers that the GPU reads and writes: it queues work that may
 * use them, puts such work in a graph, or waits for it. The "work" and "checks" sections say so. */
#include "python/python.h"

#include <string.h>

/* The position of the parameter that a C expression such as "(uintptr_t)hStream" reads, or -1. */
static int position_of(const json_t *rows, const char *expression)
{
    const char *cast = expression ? strchr(expression, ')') : NULL;
    for (size_t i = 0; cast && i < json_array_size(rows); i++) {
        const json_t *row = json_array_get(rows, i);
        if (python_is(row, "value") && member_is(row, "c_name", cast + 1))
            return (int)i;
    }
    return -1;
}

/* The library copies a kernel's arguments during the call. */
static bool launches_kernel(const json_t *place)
{
    size_t i = 0;
    json_t *use = NULL;
    json_array_foreach (json_object_get(place, "uses"), i, use)
        if (get_flag(use, "as_kernel"))
            return true;
    return false;
}

static void set_effect(json_t *bound, const char *effect, int position)
{
    json_object_set_new(bound, "effect", json_pack("{sssi}", "word", effect, "on", position));
}

void python_add_effect(json_t *bound, const json_t *function)
{
    const json_t *rows = json_object_get(bound, "rows"), *wait = json_object_get(function, "wait");
    const json_t *place = json_object_get(json_object_get(function, "work"), "place");
    int stream = position_of(rows, get_string(wait ? wait : place, "stream"));
    if (wait && stream >= 0)
        set_effect(bound, "AWAITS_STREAM", stream);
    else if (wait)
        set_effect(bound, "AWAITS_CONTEXT", position_of(rows, get_string(wait, "context")));
    else if (place && !get_flag(place, "on_stream"))
        set_effect(bound, "SETS_NODE", -1);
    else if (stream >= 0 && !launches_kernel(place))
        set_effect(bound, "QUEUES", stream);
}

void python_add_queries(struct python *python)
{
    static const char *const queries[] = {"stream_id",          "context_of_stream",
                                          "function_parameter", "function_parameter_count",
                                          "kernel_parameter",   "kernel_parameter_count"};
    const json_t *driver = json_object_get(python->pass->spec, "driver");
    for (size_t i = 0; i < sizeof queries / sizeof *queries; i++) {
        const char *name = get_string(json_object_get(driver, "operations"), queries[i]);
        const json_t *member = name ? json_object_get(python->members, name) : NULL;
        const char *id = get_string(json_object_get(member, "function"), "id");
        if (id)
            append_to(python->output, "queries", json_pack("{ssss}", "name", queries[i], "id", id));
    }
    json_object_set(python->output, "per_thread_stream",
                    json_object_get(json_object_get(driver, "values"), "per_thread_stream"));
}
