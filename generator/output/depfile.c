/* Writes paths as GNU make reads them. Ninja and CMake know only the escapes that compilers write,
 * for space, '#', '$' and ':', so any other is used only where make would go wrong without it. */
#include "output/output.h"

#include <string.h>

#define WILDCARDS "*?["

enum position { TARGET, FIRST_INPUT, LATER_INPUT };

/* Why make has no way to write the path, or NULL. */
static const char *obstacle(const char *path, enum position position)
{
    if (strpbrk(path, "\n\r\t\v\f"))
        return "a line break or a tab";
    if (strchr(path, ';'))
        return "a semicolon";
    if (strchr(path, '\\') && strpbrk(path, WILDCARDS "="))
        return "a backslash as well as '*', '?', '[' or '='";
    if (position == TARGET && strchr(path, '%') && strpbrk(path, WILDCARDS))
        return "'%' as well as '*', '?' or '[' in a target";
    /* These would join lines, vanish, end or group the targets, or name a member of an archive. */
    if (strchr("\\ :&)", path[strlen(path) - 1]))
        return "a backslash, a space, ':', '&' or ')' at its end";
    return NULL;
}

static void add_path(struct text *rule, struct diag *diag, const char *path, enum position position)
{
    const char *problem = obstacle(path, position);
    if (problem) {
        diag_error(diag, NOWHERE, "a depfile cannot name \"%s\": make cannot read a path with %s",
                   path, problem);
        diag_mend(diag, "rename it, or leave out --depfile");
        return;
    }
    const char *escaped = position == TARGET ? " #:%" WILDCARDS : " #:|" WILDCARDS;
    for (const char *at = path; *at; at++) {
        /* Backslashes are doubled only in front of an escaped character. */
        char next = at[strspn(at, "\\")];
        if (strchr(escaped, next))
            text_add(rule, "\\");
        if (*at == '$')
            text_add(rule, "$$");
        else if (*at == '=' && position != LATER_INPUT) /* no backslash stops an assignment */
            text_add(rule, "$(or =)");
        else
            text_append(rule, at, 1);
    }
}

/* Links stay as they are: switching /usr/local/cuda to another toolkit must be noticed. */
static const char *absolute(struct arena *arena, const char *path)
{
    if (*path == '/')
        return path;
    /* To make, /here/./file is another target than /here/file. */
    while (text_starts_with(path, "./"))
        path += 1 + strspn(path + 1, "/");
    return path_join(arena, path_real(arena, "."), path);
}

/* Those with '=' come last, where it needs no escape. */
static struct strings order_inputs(struct arena *arena, const struct strings *inputs)
{
    struct strings ordered = {0};
    for (int with_sign = 0; with_sign < 2; with_sign++) {
        for (size_t i = 0; i < inputs->count; i++) {
            const char *path = absolute(arena, inputs->items[i]);
            if ((strchr(path, '=') != NULL) == with_sign)
                strings_add(arena, &ordered, path);
        }
    }
    return ordered;
}

const char *depfile_rule(struct arena *arena, struct diag *diag, const struct outputs *outputs,
                         const struct strings *inputs)
{
    size_t errors = diag->errors;
    struct text rule = {.arena = arena};
    for (size_t i = 0; i < outputs->count; i++) {
        text_add(&rule, i ? " " : "");
        add_path(&rule, diag, absolute(arena, outputs->items[i].path), TARGET);
    }
    text_add(&rule, ":");
    struct strings ordered = order_inputs(arena, inputs);
    for (size_t i = 0; i < ordered.count; i++) {
        text_add(&rule, " \\\n  ");
        add_path(&rule, diag, ordered.items[i], i ? LATER_INPUT : FIRST_INPUT);
    }
    text_add(&rule, "\n");
    return diag->errors == errors ? rule.data : NULL;
}
