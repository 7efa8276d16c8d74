/* Writes the part of the model that docs/templates.md promises to keep. Flags that are false and
 * lists that are empty are left out below the top level, since this file is committed and shipped.
 */
#include "describe/describe.h"
#include "model/model.h"
#include "support/table.h"

#include <string.h>

/* The members to write, ended by a NULL key. `inner` shapes an object, or an array's items. */
struct shape {
    const char *key;
    const struct shape *inner;
    bool always; /* even if it is false or empty */
};

#define MEMBER(name)  \
    {                 \
        .key = (name) \
    }
#define SHAPED(name, shape)             \
    {                                   \
        .key = (name), .inner = (shape) \
    }
#define LIST(name, shape)                               \
    {                                                   \
        .key = (name), .inner = (shape), .always = true \
    }

static const struct shape parameter_shape[9];
static const struct shape type_shape[] = {MEMBER("spelling"),
                                          MEMBER("kind"),
                                          MEMBER("size"),
                                          MEMBER("const"),
                                          MEMBER("signed"),
                                          MEMBER("typedef"),
                                          MEMBER("record"),
                                          MEMBER("enum"),
                                          MEMBER("opaque"),
                                          SHAPED("pointee", type_shape),
                                          SHAPED("element", type_shape),
                                          MEMBER("length"),
                                          SHAPED("result", type_shape),
                                          LIST("parameters", parameter_shape),
                                          MEMBER("variadic"),
                                          {0}};
static const struct shape parameter_shape[9] = {
    MEMBER("name"),    SHAPED("type", type_shape), MEMBER("direction"),
    MEMBER("length"),  MEMBER("nullable"),         MEMBER("kind"),
    MEMBER("creates"), MEMBER("destroys"),         {0}};
static const struct shape name_shape[] = {MEMBER("name"), {0}};
static const struct shape value_shape[] = {MEMBER("name"),
                                           MEMBER("companion"),
                                           SHAPED("type", type_shape),
                                           {.key = "value", .always = true},
                                           {0}};
static const struct shape typedef_shape[] = {
    MEMBER("name"), MEMBER("companion"), SHAPED("type", type_shape), {0}};
static const struct shape variant_shape[] = {MEMBER("symbol"),     MEMBER("shim"),
                                             MEMBER("owned_shim"), MEMBER("closure_shim"),
                                             MEMBER("per_thread"), {0}};
static const struct shape owned_shape[] = {MEMBER("kind"), MEMBER("handle"), {0}};
static const struct shape closure_shape[] = {
    MEMBER("type"), MEMBER("function"), MEMBER("data"), MEMBER("lifetime"), {0}};
static const struct shape function_shape[] = {MEMBER("name"),
                                              MEMBER("symbol"),
                                              MEMBER("shim"),
                                              MEMBER("owned_shim"),
                                              MEMBER("closure_shim"),
                                              SHAPED("aliases", name_shape),
                                              MEMBER("since"),
                                              MEMBER("current"),
                                              MEMBER("companion"),
                                              MEMBER("deprecated"),
                                              MEMBER("returns_status"),
                                              MEMBER("may_block"),
                                              MEMBER("callback_lifetime"),
                                              SHAPED("owned", owned_shape),
                                              SHAPED("closure", closure_shape),
                                              LIST("variants", variant_shape),
                                              SHAPED("result", type_shape),
                                              LIST("parameters", parameter_shape),
                                              {0}};
static const struct shape skipped_shape[] = {MEMBER("name"), MEMBER("reason"), {0}};
static const struct shape enum_shape[] = {MEMBER("name"),
                                          MEMBER("spelling"),
                                          MEMBER("size"),
                                          MEMBER("signed"),
                                          MEMBER("companion"),
                                          LIST("values", value_shape),
                                          {0}};
static const struct shape field_shape[] = {{.key = "name", .always = true},
                                           MEMBER("anonymous"),
                                           MEMBER("offset"),
                                           MEMBER("bits"),
                                           MEMBER("bit_offset"),
                                           SHAPED("type", type_shape),
                                           MEMBER("direction"),
                                           MEMBER("length"),
                                           MEMBER("nullable"),
                                           {0}};
static const struct shape record_shape[] = {MEMBER("name"),
                                            MEMBER("spelling"),
                                            MEMBER("union"),
                                            MEMBER("opaque"),
                                            MEMBER("size"),
                                            MEMBER("align"),
                                            MEMBER("companion"),
                                            LIST("fields", field_shape),
                                            {0}};
static const struct shape kind_shape[] = {MEMBER("name"),
                                          MEMBER("handle_type"),
                                          MEMBER("role"),
                                          MEMBER("counted"),
                                          MEMBER("thread_bound"),
                                          MEMBER("destroyed_by"),
                                          {0}};
static const struct shape runtime_shape[] = {
    LIST("functions", function_shape), LIST("enums", enum_shape),
    LIST("typedefs", typedef_shape),   LIST("constants", value_shape),
    LIST("records", record_shape),     {0}};
static const struct shape model_shape[] = {MEMBER("format"),
                                           MEMBER("name"),
                                           MEMBER("prefix"),
                                           LIST("headers", name_shape),
                                           LIST("defines", value_shape),
                                           MEMBER("version_macro"),
                                           MEMBER("version"),
                                           LIST("libraries", name_shape),
                                           LIST("search", name_shape),
                                           MEMBER("per_thread_macro"),
                                           MEMBER("status"),
                                           LIST("functions", function_shape),
                                           SHAPED("older", function_shape),
                                           LIST("skipped", skipped_shape),
                                           LIST("enums", enum_shape),
                                           LIST("typedefs", typedef_shape),
                                           LIST("constants", value_shape),
                                           LIST("records", record_shape),
                                           LIST("kinds", kind_shape),
                                           SHAPED("loader_functions", function_shape),
                                           SHAPED("runtime", runtime_shape),
                                           {0}};

struct writer {
    struct text text;
    struct table types; /* the text of each TYPE written so far, since most recur */
    struct facts facts;
};

static void write_value(struct writer *writer, const json_t *value, const struct shape *shape);

static int append_chunk(const char *bytes, size_t size, void *text)
{
    text_append(text, bytes, size);
    return 0;
}

static bool needs_no_escape(const char *string)
{
    while ((unsigned char)*string >= ' ' && *string != '"' && *string != '\\')
        string++;
    return !*string;
}

/* Jansson sets up a hash table for each call, which costs more than a name does. */
static void write_plain(struct text *text, const json_t *value)
{
    if (json_is_string(value) && needs_no_escape(json_string_value(value))) {
        text_add(text, "\"");
        text_append(text, json_string_value(value), json_string_length(value));
        text_add(text, "\"");
    } else if (json_is_integer(value)) {
        text_add_integer(text, json_integer_value(value));
    } else if (json_is_boolean(value)) {
        text_add(text, json_is_true(value) ? "true" : "false");
    } else {
        json_dump_callback(value, append_chunk, text, JSON_COMPACT | JSON_ENCODE_ANY);
    }
}

static void write_list(struct writer *writer, const json_t *list, const struct shape *shape,
                       bool own_lines)
{
    text_add(&writer->text, "[");
    for (size_t i = 0; i < json_array_size(list); i++) {
        text_add(&writer->text, i ? "," : "");
        text_add(&writer->text, own_lines ? "\n" : "");
        write_value(writer, json_array_get(list, i), shape);
    }
    text_add(&writer->text, own_lines && json_array_size(list) ? "\n]" : "]");
}

static void write_object(struct writer *writer, const json_t *object, const struct shape *shape)
{
    bool is_top = shape == model_shape || shape == runtime_shape;
    const json_t *facts = facts_of(&writer->facts, object);
    const char *separator = "";
    text_add(&writer->text, "{");
    for (; shape->key; shape++) {
        const json_t *value = json_object_get(object, shape->key);
        value = value ? value : json_object_get(facts, shape->key);
        if (!value || (!shape->always && !is_truthy(value)))
            continue;
        text_add(&writer->text, separator);
        text_add(&writer->text, is_top ? "\n\"" : "\"");
        text_add(&writer->text, shape->key);
        text_add(&writer->text, "\":");
        if (is_top && json_is_array(value))
            write_list(writer, value, shape->inner, true);
        else
            write_value(writer, value, shape->inner);
        separator = ",";
    }
    text_add(&writer->text, is_top ? "\n}" : "}");
}

static void write_type(struct writer *writer, const json_t *type)
{
    const void *key = type;
    const char *known = table_get(&writer->types, &key, sizeof key);
    if (known) {
        text_add(&writer->text, known);
        return;
    }
    size_t start = writer->text.length;
    write_object(writer, type, type_shape);
    table_put(writer->text.arena, &writer->types, &key, sizeof key,
              arena_strdup(writer->text.arena, writer->text.data + start));
}

static void write_value(struct writer *writer, const json_t *value, const struct shape *shape)
{
    if (shape && json_is_array(value))
        write_list(writer, value, shape, false);
    else if (shape == type_shape && json_is_object(value))
        write_type(writer, value);
    else if (shape && json_is_object(value))
        write_object(writer, value, shape);
    else
        write_plain(&writer->text, value);
}

const char *model_export(struct arena *arena, const json_t *model)
{
    struct writer writer = {.text = {.arena = arena}, .facts = meanings_find(arena, model)};
    json_t *whole = json_copy((json_t *)model);
    if (!json_object_get(whole, "runtime"))
        json_object_update(whole, runtime_describe(arena, model));
    write_object(&writer, whole, model_shape);
    text_add(&writer.text, "\n");
    return text_string(&writer.text);
}
