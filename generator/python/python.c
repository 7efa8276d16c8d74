#include "python/python.h"

#include <stdlib.h>
#include <string.h>

static void add_constants(struct python *python)
{
    size_t i = 0;
    json_t *constant = NULL;
    json_array_foreach (json_object_get(python->pass->model, "constants"), i, constant)
        if (json_is_integer(json_object_get(constant, "value")))
            append_to(python->output, "integers", constant);
}

static void add_skipped(struct python *python)
{
    size_t i = 0;
    json_t *skipped = NULL;
    json_array_foreach (json_object_get(python->pass->model, "skipped"), i, skipped)
        if (!get_flag(skipped, "is_older")) /* the module has only the header's own versions */
            python_add_unbound(python, get_string(skipped, "name"), get_string(skipped, "reason"));
}

static int compare_names(const void *left, const void *right)
{
    return strcmp(*(const char *const *)left, *(const char *const *)right);
}

static void sort_members(struct python *python)
{
    size_t count = 0;
    const char **names =
        arena_alloc(python->pass->arena, json_object_size(python->members) * sizeof *names);
    const char *name = NULL;
    json_t *member = NULL;
    json_object_foreach (python->members, name, member)
        names[count++] = name;
    qsort((void *)names, count, sizeof *names, compare_names);
    for (size_t i = 0; i < count; i++)
        append_to(python->output, "members", json_object_get(python->members, names[i]));
}

static bool add_status(struct python *python)
{
    const json_t *status = json_object_get(python->pass->spec, "status");
    const char *name = get_string(status, "type");
    if (!name || !pass_find_enum(python->pass, name) || !pass_find_typedef(python->pass, name)) {
        pass_error(python->pass, status, "the python target needs a status that is an enum");
        return false;
    }
    json_object_set(python->output, "status_type", python_named_type(python, name, status));
    return true;
}

void python_decorate(struct pass *pass)
{
    struct python python = {.pass = pass,
                            .section = json_object_get(pass->spec, "parameters"),
                            .output = json_object(),
                            .types = json_object(),
                            .tagged = json_object(),
                            .members = json_object(),
                            .used_rules = json_object(),
                            .places = json_object()};
    if (!json_object_get(python.section, "module")) {
        pass_error(pass, python.section,
                   "the python target needs a \"parameters\" section with a \"module\"");
        diag_mend(pass->diag, "docs/python.md says how to write one");
        return;
    }
    json_object_set(pass->model, "python", python.output);
    json_object_set(python.output, "module", json_object_get(python.section, "module"));
    json_object_set(python.output, "per_thread_switch",
                    json_object_get(python.section, "per_thread_switch"));
    if (!add_status(&python))
        return;
    python_export_types(&python);
    python_add_functions(&python);
    python_add_queries(&python);
    python_add_help(&python);
    add_constants(&python);
    python_add_former_names(&python);
    python_add_borrowed_names(&python);
    add_skipped(&python);
    sort_members(&python);
    python_report_unused_rules(&python);
}
