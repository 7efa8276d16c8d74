#include "output/output.h"

#include <string.h>

/* Escapes as compilers do, which is what make, Ninja and CMake read. */
static void add_path(struct text *rule, struct diag *diag, const char *path)
{
    /* Links stay as they are: switching /usr/local/cuda to another toolkit must be noticed. */
    if (*path != '/')
        path = path_join(rule->arena, path_real(rule->arena, "."), path);
    if (strpbrk(path, "\n\r\t") || text_ends_with(path, "\\")) {
        diag_error(diag, NOWHERE, "a depfile cannot name \"%s\"", path);
        diag_mend(diag, "rename it, or leave out --depfile");
    }
    for (const char *at = path; *at; at++) {
        bool escapes_space = *at == '\\' && at[strspn(at, "\\")] == ' ';
        if (*at == '$')
            text_add(rule, "$");
        else if (*at == ' ' || *at == '#' || *at == ':' || escapes_space)
            text_add(rule, "\\");
        text_append(rule, at, 1);
    }
}

const char *depfile_rule(struct arena *arena, struct diag *diag, const struct outputs *outputs,
                         const struct strings *inputs)
{
    size_t errors = diag->errors;
    struct text rule = {.arena = arena};
    for (size_t i = 0; i < outputs->count; i++) {
        text_add(&rule, i ? " " : "");
        add_path(&rule, diag, outputs->items[i].path);
    }
    text_add(&rule, ":");
    for (size_t i = 0; i < inputs->count; i++) {
        text_add(&rule, " \\\n  ");
        add_path(&rule, diag, inputs->items[i]);
    }
    text_add(&rule, "\n");
    return diag->errors == errors ? rule.data : NULL;
}
