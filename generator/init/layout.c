#include "init/guess.h"

#include <string.h>

enum { WIDTH = 100 };

/* `indent` is that of the enclosing line, or negative to stay on this line. */
static void add_value(struct text *out, json_t *value, int indent);

static void add_break(struct text *out, int indent, const char *otherwise)
{
    if (indent < 0)
        text_add(out, otherwise);
    else
        text_printf(out, "\n%*s", indent, "");
}

static void add_container(struct text *out, json_t *value, int indent)
{
    bool is_object = json_is_object(value);
    size_t count = is_object ? json_object_size(value) : json_array_size(value);
    int inner = indent < 0 ? indent : indent + 2;
    void *member = json_object_iter(value);
    text_add(out, is_object ? "{" : "[");
    for (size_t i = 0; i < count; i++, member = json_object_iter_next(value, member)) {
        text_add(out, i ? "," : "");
        add_break(out, inner, i || is_object ? " " : "");
        if (is_object) {
            add_value(out, json_string(json_object_iter_key(member)), inner);
            text_add(out, ": ");
        }
        add_value(out, is_object ? json_object_iter_value(member) : json_array_get(value, i),
                  inner);
    }
    add_break(out, indent, is_object && count ? " " : "");
    text_add(out, is_object ? "}" : "]");
}

static void add_value(struct text *out, json_t *value, int indent)
{
    if (!json_is_object(value) && !json_is_array(value)) {
        text_add(out, json_dumps(value, JSON_ENCODE_ANY));
        return;
    }
    struct text line = {.arena = out->arena};
    add_container(&line, value, -1);
    if (indent < 0 || strlen(strrchr(out->data, '\n')) + line.length <= WIDTH)
        text_add(out, line.data);
    else
        add_container(out, value, indent);
}

const char *json_laid_out(struct arena *arena, json_t *value)
{
    struct text out = {.arena = arena};
    add_container(&out, value, 0);
    text_add(&out, "\n");
    return out.data;
}
