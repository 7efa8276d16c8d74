/* The "companions" section. A program may include a companion before or after the shims' header, or
 * not have it at all, so that header can neither define the companion's types nor count on them.
 * Its prototypes use what lies beneath them: integers, pointers and struct tags. */
#include "model/companions.h"

#include "header/declare.h"
#include "model/steps.h"
#include "spec/spec.h"

static bool is_users(const struct spec *spec, const json_t *entry)
{
    const char *file = spec_location(spec, entry).file;
    return file && strings_contain(&spec->files, file);
}

void companions_find(struct arena *arena, const struct spec *spec, bool only_users,
                     const struct toolkit *toolkit, struct header_request *request)
{
    json_t *entries = json_object_get(spec->root, "companions"), *entry;
    struct strings names = {0};
    const char *name;
    json_object_foreach (entries, name, entry)
        if (!strings_contain(&request->headers, name) && (!only_users || is_users(spec, entry)))
            strings_add(arena, &names, name);
    strings_sort(&names);

    struct companion *found = arena_alloc(arena, (names.count + 1) * sizeof *found);
    request->companions = found;
    for (size_t i = 0; i < names.count; i++) {
        struct companion companion = {
            names.items[i], toolkit_locate(arena, toolkit, names.items[i]), (struct strings){0}};
        const json_t *defines =
            json_object_get(json_object_get(entries, companion.name), "defines");
        for (size_t j = 0; j < json_array_size(defines); j++)
            strings_add(arena, &companion.defines, json_string_value(json_array_get(defines, j)));
        if (companion.path)
            found[request->companion_count++] = companion;
    }
}

static json_t *respelt(const json_t *type, const char *kind, const char *spelling,
                       struct pass *pass)
{
    json_t *copy = json_copy((json_t *)type);
    json_object_del(copy, "typedef");
    set_string(copy, "kind", kind);
    set_string(
        copy, "spelling",
        arena_printf(pass->arena, "%s%s", get_flag(type, "const") ? "const " : "", spelling));
    return copy;
}

/* The type with which C holds an enum compatible. */
static const char *integer_beneath(const json_t *type)
{
    static const char *const names[][2] = {{"unsigned char", "signed char"},
                                           {"unsigned short", "short"},
                                           {"unsigned int", "int"},
                                           {"unsigned long", "long"}};
    json_int_t size = get_integer(type, "size");
    return names[(size > 1) + (size > 2) + (size > 4)][get_flag(type, "signed")];
}

static const json_t *plain_type(struct pass *pass, const json_t *type);
static bool write_plainly(struct pass *pass, json_t *signature);

static const json_t *plain_record(struct pass *pass, const json_t *type)
{
    const json_t *record = json_object_get(pass->records, get_string(type, "record"));
    const char *spelling = get_string(record, "spelling");
    if (!get_flag(record, "declared"))
        return respelt(type, "record", spelling, pass);
    if (!text_starts_with(spelling, "struct ") && !text_starts_with(spelling, "union "))
        return NULL;
    if (!get_named(json_object_get(pass->model, "companion_tags"), spelling))
        append_to(pass->model, "companion_tags", named_object(spelling));
    return respelt(type, "record", spelling, pass);
}

static const json_t *plain_derived(struct pass *pass, const json_t *type, const char *key)
{
    const json_t *inner = json_object_get(type, key), *plain = plain_type(pass, inner);
    json_t *copy = json_copy((json_t *)type);
    json_object_del(copy, "typedef");
    json_object_set(copy, key, plain ? (json_t *)plain : respelt(inner, "void", "void", pass));
    set_string(copy, "spelling", pass_declare(pass, copy, ""));
    return plain || member_is(type, "kind", "pointer") ? copy : NULL;
}

/* NULL for a record that has no tag. A pointer to one becomes a void *. */
static const json_t *plain_type(struct pass *pass, const json_t *type)
{
    const json_t *named = json_object_get(pass->typedefs, get_string(type, "typedef"));
    if (named && !get_flag(named, "declared"))
        return type;
    if (member_is(type, "kind", "record"))
        return plain_record(pass, type);
    if (member_is(type, "kind", "enum")) {
        const json_t *enumeration = json_object_get(pass->enums, get_string(type, "enum"));
        return get_flag(enumeration, "declared") || named
                   ? respelt(type, "int", integer_beneath(type), pass)
                   : type;
    }
    if (member_is(type, "kind", "pointer") || member_is(type, "kind", "array"))
        return plain_derived(pass, type, member_is(type, "kind", "array") ? "element" : "pointee");
    if (member_is(type, "kind", "function")) {
        json_t *copy = json_deep_copy(type);
        json_object_del(copy, "typedef");
        const json_t *result = plain_type(pass, json_object_get(type, "result"));
        json_object_set(copy, "result", (json_t *)result);
        return result && write_plainly(pass, copy) ? copy : NULL;
    }
    if (!named)
        return type;
    const json_t *beneath = plain_type(pass, json_object_get(named, "type"));
    return get_flag(beneath, "const")
               ? beneath
               : respelt(type, get_string(type, "kind"), get_string(beneath, "spelling"), pass);
}

/* Changes only the C text. The types stay, for targets that declare them anyway. */
static bool write_plainly(struct pass *pass, json_t *signature)
{
    const json_t *result = plain_type(pass, json_object_get(signature, "result"));
    if (!result)
        return false;
    set_string(signature, "result_prefix", type_prefix(pass->arena, result));
    struct strings declarations = {0};
    size_t i;
    json_t *parameter;
    json_array_foreach (json_object_get(signature, "parameters"), i, parameter) {
        const json_t *type = plain_type(pass, json_object_get(parameter, "type"));
        if (!type)
            return false;
        const char *declaration = pass_declare(pass, type, get_string(parameter, "name"));
        set_string(parameter, "declaration", declaration);
        strings_add(pass->arena, &declarations, declaration);
    }
    if (get_flag(signature, "variadic"))
        strings_add(pass->arena, &declarations, "...");
    if (declarations.count)
        set_string(signature, "declarations", strings_join(pass->arena, &declarations, ", "));
    return true;
}

void companions_decorate(struct pass *pass)
{
    if (get_flag(pass->model, "standalone"))
        return; /* its header declares every type */
    const char *name;
    json_t *function;
    json_object_foreach (pass->functions, name, function) {
        if (!get_flag(function, "companion") || write_plainly(pass, function))
            continue;
        pass_error(pass, json_object_get(pass->spec, "companions"),
                   "%s passes a struct of %s that has no tag, so no prototype can do without it",
                   name, get_string(function, "companion"));
        diag_mend(pass->diag, "exclude the function, or move the header to \"headers\"");
    }
}
