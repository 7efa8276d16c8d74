/* Adds "fit" to the model, for parts/layouts.mustache: what must hold of the header in use.
 *
 * Releases give reserved space to new fields, and lengthen the members of a padded union. Neither
 * moves anything that an older program uses, so neither counts as a difference. */
#include "declare/declare.h"
#include "header/declare.h"
#include "support/table.h"

#include <stdint.h>
#include <string.h>

struct fitting {
    struct pass *pass;
    json_t *result;
    json_t *held;    /* as a set: records that another holds by value */
    json_t *exposed; /* as a set: records that are passed, pointed to or put in arrays */
    json_t *names;   /* for a record's name, its first typedef: tags change between releases */
    json_t *scalars; /* as a set: the typedefs that are listed */
    struct table uses;
};

/* All uses of a type share one object, and a header has few types for its many parameters. */
static bool is_first_use(struct fitting *fitting, const json_t *type, uintptr_t way)
{
    uintptr_t use[] = {(uintptr_t)type, way};
    if (table_get(&fitting->uses, use, sizeof use))
        return false;
    table_put(fitting->pass->arena, &fitting->uses, use, sizeof use, fitting);
    return true;
}

static void note_use(struct fitting *fitting, const json_t *type, json_t *by_value);

static void note_signature(struct fitting *fitting, const json_t *function)
{
    const json_t *parameters = json_object_get(function, "parameters");
    note_use(fitting, json_object_get(function, "result"), fitting->exposed);
    for (size_t i = 0; i < json_array_size(parameters); i++)
        note_use(fitting, json_object_get(json_array_get(parameters, i), "type"), fitting->exposed);
}

/* The C library's types are its own business, and a companion's are asserted where they are
 * declared, since the header may do without them. */
static bool is_exempt(const struct pass *pass, const json_t *entity)
{
    return get_flag(entity, "libc") ||
           (get_flag(entity, "declared") && !get_flag(pass->model, "standalone"));
}

/* A prototype that uses a typedef reads the same whatever that becomes. */
static void note_scalar(struct fitting *fitting, const json_t *type)
{
    const char *name = get_string(type, "typedef");
    if (!name || json_object_get(fitting->scalars, name))
        return;
    json_object_set_new(fitting->scalars, name, json_true());
    if (!is_exempt(fitting->pass, pass_find_typedef(fitting->pass, name)))
        append_to(fitting->result, "scalars",
                  json_pack("{sssIsb}", "type", name, "size", get_integer(type, "size"), "varies",
                            type_varies(fitting->pass, type, true)));
}

static void note_use(struct fitting *fitting, const json_t *type, json_t *by_value)
{
    if (!is_first_use(fitting, type, (uintptr_t)by_value))
        return;
    const char *kind = get_string(type, "kind");
    if (strcmp(kind, "record") == 0)
        json_object_set_new(by_value, get_string(type, "record"), json_true());
    else if (strcmp(kind, "pointer") == 0)
        note_use(fitting, json_object_get(type, "pointee"), fitting->exposed);
    else if (strcmp(kind, "array") == 0)
        note_use(fitting, json_object_get(type, "element"), fitting->exposed);
    else if (strcmp(kind, "function") == 0)
        note_signature(fitting, type);
    else if (by_value == fitting->exposed &&
             (strcmp(kind, "int") == 0 || strcmp(kind, "float") == 0))
        note_scalar(fitting, type);
}

static void note_uses(struct fitting *fitting)
{
    const json_t *model = fitting->pass->model;
    const json_t *functions = json_object_get(model, "functions");
    for (size_t i = 0; i < json_array_size(functions); i++)
        note_signature(fitting, json_array_get(functions, i));
    const json_t *records = json_object_get(model, "records");
    for (size_t i = 0; i < json_array_size(records); i++) {
        const json_t *fields = json_object_get(json_array_get(records, i), "fields");
        for (size_t j = 0; j < json_array_size(fields); j++)
            note_use(fitting, json_object_get(json_array_get(fields, j), "type"), fitting->held);
    }
    const json_t *typedefs = json_object_get(model, "typedefs");
    for (size_t i = json_array_size(typedefs); i-- > 0;) {
        const json_t *entity = json_array_get(typedefs, i);
        const char *record = get_string(json_object_get(entity, "type"), "record");
        if (record && !get_integer(entity, "align"))
            json_object_set(fitting->names, record, json_object_get(entity, "name"));
    }
}

static bool has_own_name(const json_t *record)
{
    return get_flag(record, "spelling") && !get_flag(record, "scoped");
}

/* Goes into records without a name of their own, since nothing else can assert their fields. */
static void list_fields(struct pass *pass, json_t *layout, const json_t *record, const char *prefix,
                        json_int_t start)
{
    size_t i;
    const json_t *field;
    json_array_foreach (json_object_get(record, "fields"), i, field) {
        const json_t *type = json_object_get(field, "type");
        const char *name = get_string(field, "name");
        if (json_object_get(field, "bits") || *name == '_' || is_padding(name) || is_keyword(name))
            continue;
        json_int_t offset = start + get_integer(field, "offset");
        json_int_t size = get_integer(type, "size");
        const char *held = get_string(type, "record");
        const json_t *inner = held ? json_object_get(pass->records, held) : NULL;
        if (inner && !has_own_name(inner)) {
            list_fields(pass, layout, inner,
                        *name ? arena_printf(pass->arena, "%s%s.", prefix, name) : prefix, offset);
            continue;
        }
        json_t *item = json_object();
        set_string(item, "path", *prefix ? arena_printf(pass->arena, "%s%s", prefix, name) : name);
        set_integer(item, "offset", offset);
        if (size && !inner)
            set_integer(item, "bytes", size);
        append_to(layout, "fields", item);
    }
}

static void list_layouts(struct fitting *fitting)
{
    size_t i;
    const json_t *record;
    json_array_foreach (json_object_get(fitting->pass->model, "records"), i, record) {
        const char *name = get_string(record, "name");
        if (!get_integer(record, "size") || !has_own_name(record) ||
            is_exempt(fitting->pass, record))
            continue;
        const char *type = get_string(fitting->names, name);
        json_t *layout = json_object();
        set_string(layout, "type", type ? type : get_string(record, "spelling"));
        set_integer(layout, "size", get_integer(record, "size"));
        set_integer(layout, "align", get_integer(record, "align"));
        set_flag(layout, "may_grow",
                 json_object_get(fitting->held, name) && !json_object_get(fitting->exposed, name));
        set_flag(layout, "varies",
                 record_varies(fitting->pass, record, true) ||
                     pass_differs_on_windows(fitting->pass, get_string(layout, "type")));
        list_fields(fitting->pass, layout, record, "", 0);
        append_to(fitting->result, "layouts", layout);
    }
}

/* An older header lacks some types and fields. It does have those that its own functions name. */
static void note_passed(struct fitting *fitting, json_t *known, const json_t *type,
                        json_int_t first)
{
    if (!is_first_use(fitting, type, (uintptr_t)first))
        return;
    type = written_base(type);
    const char *name = get_string(type, "typedef");
    if (!name || !get_integer(type, "size") || member_is(type, "kind", "pointer") ||
        member_is(type, "kind", "enum") ||
        is_exempt(fitting->pass, pass_find_typedef(fitting->pass, name)))
        return;
    json_t *item = json_object_get(known, name);
    if (!item) {
        item =
            json_pack("{sssIsI}", "type", name, "size", get_integer(type, "size"), "from", first);
        set_flag(item, "varies", type_varies(fitting->pass, type, true));
        json_object_set(known, name, item);
        append_to(fitting->result, "passed", item);
    } else if (first < get_integer(item, "from")) {
        set_integer(item, "from", first);
    }
}

static void list_for_older_headers(struct fitting *fitting, json_int_t oldest)
{
    json_t *known = json_object();
    json_t *newest = NULL, *function;
    size_t i, j;
    json_array_foreach (json_object_get(fitting->pass->model, "all_functions"), i, function) {
        json_int_t first = get_integer(function, "first_header");
        const json_t *parameter;
        json_array_foreach (json_object_get(function, "parameters"), j, parameter)
            note_passed(fitting, known, json_object_get(parameter, "type"), first ? first : oldest);
        if (first > get_integer(newest, "first_header"))
            newest = function;
    }
    if (newest)
        json_object_set_new(fitting->result, "newest",
                            json_pack("{sssI}", "symbol", get_string(newest, "symbol"), "from",
                                      get_integer(newest, "first_header")));
}

void fit_decorate(struct pass *pass)
{
    struct fitting fitting = {.pass = pass,
                              .result = json_object(),
                              .held = json_object(),
                              .exposed = json_object(),
                              .names = json_object(),
                              .scalars = json_object()};
    note_uses(&fitting);
    list_layouts(&fitting);
    if (get_integer(pass->model, "oldest_release"))
        list_for_older_headers(&fitting, get_integer(pass->model, "oldest_release"));
    json_object_set_new(pass->model, "fit", fitting.result);
}
