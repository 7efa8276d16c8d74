/* A change is breaking if source, or a binary, that was right for the old header can be wrong for
 * the new one. */
#include "diff/diff.h"
#include "diff/shape.h"
#include "header/declare.h"

#include <string.h>

enum { DIFF_FORMAT = 1 };
enum severity { COMPATIBLE, BREAKING };

/* One model's declarations, by name. */
struct side {
    json_t *functions, *skipped, *symbols, *aliases, *records, *typedefs, *values;
};

struct comparison {
    struct arena *arena;
    struct side before, after;
    json_t *changes[2]; /* by severity */
};

/* `before` or `after` may be NULL. */
static void note(struct comparison *c, enum severity severity, const char *change, const char *kind,
                 const char *name, const char *before, const char *after)
{
    json_array_append_new(c->changes[severity],
                          json_pack("{sb ss ss ss ss* ss*}", "breaking", severity == BREAKING,
                                    "change", change, "kind", kind, "name", name, "old", before,
                                    "new", after));
}

static bool differ(const char *a, const char *b)
{
    return strcmp(a ? a : "", b ? b : "") != 0;
}

static bool shapes_differ(struct comparison *c, const json_t *before, const json_t *after)
{
    return differ(type_shape(c->arena, before), type_shape(c->arena, after));
}

static const char *prototype(struct comparison *c, const json_t *function)
{
    return arena_printf(c->arena, "%s%s(%s)", get_string(function, "result_prefix"),
                        get_string(function, "name"), get_string(function, "declarations"));
}

static const char *symbols(struct comparison *c, const json_t *function)
{
    const json_t *second = json_array_get(json_object_get(function, "variants"), 1);
    return second ? arena_printf(c->arena, "%s, %s", get_string(function, "symbol"),
                                 get_string(second, "symbol"))
                  : get_string(function, "symbol");
}

static bool points_to_const(const json_t *type)
{
    return get_flag(json_object_get(type, "pointee"), "const") ||
           get_flag(json_object_get(type, "element"), "const");
}

/* Whether a caller may now have to cast const away. */
static bool tightens_const(const json_t *before, const json_t *after)
{
    const json_t *taken = json_object_get(before, "parameters");
    const json_t *now_taken = json_object_get(after, "parameters");
    for (size_t i = 0; i < json_array_size(taken); i++)
        if (points_to_const(json_object_get(json_array_get(taken, i), "type")) &&
            !points_to_const(json_object_get(json_array_get(now_taken, i), "type")))
            return true;
    return !points_to_const(json_object_get(before, "result")) &&
           points_to_const(json_object_get(after, "result"));
}

static void compare_function(struct comparison *c, const json_t *before, const json_t *after)
{
    const char *name = get_string(before, "name");
    const char *was = prototype(c, before);
    const char *is = prototype(c, after);
    bool breaks = shapes_differ(c, before, after) || tightens_const(before, after);
    if (breaks && !differ(was, is)) /* only a typedef changed */
        note(c, BREAKING, "retyped", "function", name, NULL, is);
    else if (breaks)
        note(c, BREAKING, "signature", "function", name, was, is);
    else if (member_is(after, "name", name) && differ(was, is))
        note(c, COMPATIBLE, "respelled", "function", name, was, is);

    /* Shims are named after symbols, so losing one breaks binaries; gaining a variant does not. */
    if (differ(symbols(c, before), symbols(c, after)))
        note(c, member_is(after, "symbol", symbols(c, before)) ? COMPATIBLE : BREAKING, "symbol",
             "function", name, symbols(c, before), symbols(c, after));
    if (get_flag(before, "deprecated") != get_flag(after, "deprecated"))
        note(c, COMPATIBLE, get_flag(after, "deprecated") ? "deprecated" : "undeprecated",
             "function", name, NULL, NULL);
}

static void compare_lost_name(struct comparison *c, const char *name, const json_t *function)
{
    const json_t *alias = json_object_get(c->after.aliases, name);
    const json_t *heir =
        alias ? alias : json_object_get(c->after.symbols, get_string(function, "symbol"));
    const char *reason = get_string(json_object_get(c->after.skipped, name), "reason");
    if (reason) {
        note(c, BREAKING, "skipped", "function", name, NULL, reason);
    } else if (!heir) {
        note(c, BREAKING, "removed", "function", name, prototype(c, function), NULL);
    } else {
        note(c, alias ? COMPATIBLE : BREAKING, "renamed", "function", name, name,
             get_string(heir, "name"));
        compare_function(c, function, heir);
    }
}

static void compare_functions(struct comparison *c)
{
    const char *name = NULL;
    json_t *function = NULL;
    json_object_foreach (c->before.functions, name, function) {
        const json_t *after = json_object_get(c->after.functions, name);
        if (after)
            compare_function(c, function, after);
        else
            compare_lost_name(c, name, function);
    }
    json_object_foreach (c->after.functions, name, function) {
        const json_t *forebear = json_object_get(c->before.symbols, get_string(function, "symbol"));
        bool renamed =
            forebear && !json_object_get(c->after.functions, get_string(forebear, "name"));
        if (!json_object_get(c->before.functions, name) && !renamed)
            note(c, COMPATIBLE, "added", "function", name, NULL, prototype(c, function));
    }
    json_object_foreach (c->after.skipped, name, function)
        if (!json_object_get(c->before.skipped, name) &&
            !json_object_get(c->before.functions, name))
            note(c, COMPATIBLE, "skipped", "function", name, NULL, get_string(function, "reason"));
}

static const char *layout(struct comparison *c, const json_t *record)
{
    if (get_flag(record, "opaque"))
        return "opaque";
    return arena_printf(c->arena,
                        "%s of size %" JSON_INTEGER_FORMAT ", align %" JSON_INTEGER_FORMAT,
                        get_flag(record, "union") ? "union" : "struct", get_integer(record, "size"),
                        get_integer(record, "align"));
}

static const char *position(struct comparison *c, const json_t *field)
{
    struct text text = {.arena = c->arena};
    text_printf(&text, "offset %" JSON_INTEGER_FORMAT, get_integer(field, "offset"));
    if (get_flag(field, "bits"))
        text_printf(&text, ", %" JSON_INTEGER_FORMAT " bits from bit %" JSON_INTEGER_FORMAT,
                    get_integer(field, "bits"), get_integer(field, "bit_offset"));
    return text.data;
}

static const char *describe_field(struct comparison *c, const json_t *field)
{
    if (!field)
        return NULL;
    return arena_printf(c->arena, "%s at %s",
                        get_string(json_object_get(field, "type"), "spelling"), position(c, field));
}

static void compare_fields(struct comparison *c, const json_t *before, const json_t *after)
{
    json_t *old_fields = index_by_name(flat_fields(c->arena, c->before.records, before));
    json_t *new_fields = index_by_name(flat_fields(c->arena, c->after.records, after));
    const char *record = get_string(before, "name");
    const char *name = NULL;
    json_t *field = NULL;
    json_object_foreach (old_fields, name, field) {
        const json_t *now = json_object_get(new_fields, name);
        if (!now || differ(position(c, field), position(c, now)) ||
            shapes_differ(c, json_object_get(field, "type"), json_object_get(now, "type")))
            note(c, is_padding(name) ? COMPATIBLE : BREAKING, now ? "layout" : "removed", "field",
                 arena_printf(c->arena, "%s.%s", record, name), describe_field(c, field),
                 describe_field(c, now));
    }
    json_object_foreach (new_fields, name, field)
        if (!json_object_get(old_fields, name))
            note(c, COMPATIBLE, "added", "field", arena_printf(c->arena, "%s.%s", record, name),
                 NULL, describe_field(c, field));
}

static void compare_records(struct comparison *c)
{
    const char *name = NULL;
    json_t *record = NULL;
    json_object_foreach (c->before.records, name, record) {
        const json_t *now = json_object_get(c->after.records, name);
        if (!json_object_get(record, "standalone"))
            continue;
        if (!now) {
            note(c, BREAKING, "removed", "record", name, layout(c, record), NULL);
            continue;
        }
        if (differ(layout(c, record), layout(c, now)))
            note(c, get_flag(record, "opaque") ? COMPATIBLE : BREAKING, "layout", "record", name,
                 layout(c, record), layout(c, now));
        if (!get_flag(record, "opaque") && !get_flag(now, "opaque"))
            compare_fields(c, record, now);
    }
    json_object_foreach (c->after.records, name, record)
        if (json_object_get(record, "standalone") && !json_object_get(c->before.records, name))
            note(c, COMPATIBLE, "added", "record", name, NULL, layout(c, record));
}

static void compare_typedefs(struct comparison *c)
{
    const char *name = NULL;
    json_t *item = NULL;
    json_object_foreach (c->before.typedefs, name, item) {
        const json_t *type = json_object_get(item, "type");
        const json_t *now = json_object_get(json_object_get(c->after.typedefs, name), "type");
        if (!now || shapes_differ(c, type, now))
            note(c, BREAKING, now ? "type" : "removed", "typedef", name,
                 get_string(type, "spelling"), get_string(now, "spelling"));
    }
    json_object_foreach (c->after.typedefs, name, item)
        if (!json_object_get(c->before.typedefs, name))
            note(c, COMPATIBLE, "added", "typedef", name, NULL,
                 get_string(json_object_get(item, "type"), "spelling"));
}

static const char *value_text(const json_t *item)
{
    if (!item || get_flag(item, "literal"))
        return get_string(item, "literal");
    const json_t *value = json_object_get(item, "value");
    return json_is_string(value) ? json_string_value(value) : json_dumps(value, JSON_ENCODE_ANY);
}

static const char *value_kind(const json_t *item)
{
    return json_object_get(item, "type") ? "constant" : "enumerator";
}

static void compare_values(struct comparison *c)
{
    const char *name = NULL;
    json_t *item = NULL;
    json_object_foreach (c->before.values, name, item) {
        const json_t *now = json_object_get(c->after.values, name);
        if (!now || differ(value_text(item), value_text(now)))
            note(c, BREAKING, now ? "value" : "removed", value_kind(item), name, value_text(item),
                 value_text(now));
    }
    json_object_foreach (c->after.values, name, item)
        if (!json_object_get(c->before.values, name))
            note(c, COMPATIBLE, "added", value_kind(item), name, NULL, value_text(item));
}

/* A record is compared as a part of the one that flattens it, or else on its own. */
static json_t *index_records(const json_t *records)
{
    json_t *index = json_object();
    for (size_t i = 0; i < json_array_size(records); i++) {
        json_t *copy = json_copy(json_array_get(records, i));
        set_flag(copy, "standalone", true);
        json_object_set_new(index, get_string(copy, "name"), copy);
    }
    for (size_t i = 0; i < json_array_size(records); i++) {
        const json_t *fields = json_object_get(json_array_get(records, i), "fields");
        for (size_t j = 0; j < json_array_size(fields); j++) {
            const json_t *type = json_object_get(json_array_get(fields, j), "type");
            if (get_flag(type, "anonymous"))
                json_object_del(json_object_get(index, get_string(type, "record")), "standalone");
        }
    }
    return index;
}

static struct side index_model(const json_t *model)
{
    struct side side = {.functions = index_by_name(json_object_get(model, "functions")),
                        .skipped = index_by_name(json_object_get(model, "skipped")),
                        .symbols = json_object(),
                        .aliases = json_object(),
                        .records = index_records(json_object_get(model, "records")),
                        .typedefs = index_by_name(json_object_get(model, "typedefs")),
                        .values = json_object()};
    const char *name = NULL;
    json_t *function = NULL;
    json_object_foreach (side.functions, name, function) {
        const json_t *aliases = json_object_get(function, "aliases");
        json_object_set(side.symbols, get_string(function, "symbol"), function);
        for (size_t i = 0; i < json_array_size(aliases); i++)
            json_object_set(side.aliases, get_string(json_array_get(aliases, i), "name"), function);
    }
    /* To a user it is no change if a macro becomes an enumerator. */
    const json_t *enums = json_object_get(model, "enums");
    for (size_t i = 0; i < json_array_size(enums); i++)
        json_object_update(side.values,
                           index_by_name(json_object_get(json_array_get(enums, i), "values")));
    json_object_update(side.values, index_by_name(json_object_get(model, "constants")));
    if (get_flag(model, "version_macro"))
        json_object_del(side.values, get_string(model, "version_macro"));
    return side;
}

static const char *sonames(struct arena *arena, const json_t *model)
{
    const json_t *libraries = json_object_get(model, "libraries");
    struct strings names = {0};
    for (size_t i = 0; i < json_array_size(libraries); i++)
        strings_add(arena, &names, get_string(json_array_get(libraries, i), "name"));
    return strings_join(arena, &names, ", ");
}

json_t *diff_models(struct arena *arena, const struct model *before, const struct model *after)
{
    struct comparison c = {
        arena, index_model(before->root), index_model(after->root), {json_array(), json_array()}};
    const char *name = get_string(after->root, "name");
    if (differ(sonames(arena, before->root), sonames(arena, after->root)))
        note(&c, BREAKING, "soname", "library", name, sonames(arena, before->root),
             sonames(arena, after->root));
    compare_functions(&c);
    compare_records(&c);
    compare_typedefs(&c);
    compare_values(&c);

    bool breaking = json_array_size(c.changes[BREAKING]) > 0;
    json_array_extend(c.changes[BREAKING], c.changes[COMPATIBLE]);
    return json_pack("{si ss s{sO*} s{sO*} sb sO sO sO}", "format", DIFF_FORMAT, "name", name,
                     "old", "version", json_object_get(before->root, "version"), "new", "version",
                     json_object_get(after->root, "version"), "breaking", breaking, "changes",
                     c.changes[BREAKING], "undecided", after->undecided, "spec_errors",
                     after->misfits);
}

bool diff_is_empty(const json_t *diff)
{
    return !get_flag(diff, "changes") && !get_flag(diff, "undecided") &&
           !get_flag(diff, "spec_errors");
}
