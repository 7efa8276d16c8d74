/* Checks a spec against the schema. It knows no key of a spec, and these keywords of JSON Schema:
 * $ref, anyOf, type, enum, pattern, minimum, maximum, items, minItems, properties, required,
 * additionalProperties and propertyNames. A "title" says in words what a pattern wants. */
#include "spec/load.h"

#include "spec/schema.h"
#include "support/match.h"

#include <stdint.h>
#include <string.h>

struct validator {
    struct load *load;
    struct arena *arena;
    struct schemas schemas;
    bool trying; /* an alternative of anyOf: faults are counted, not reported */
    size_t faults;
};

/* A value of the spec, and the way to it. */
struct site {
    const struct site *parent;
    const char *key; /* NULL for an item of a list */
    size_t index;
    json_t *value;
};

static const struct {
    const char *name, *phrase;
    unsigned json_types;
} types[] = {
    {"string", "a string", 1U << JSON_STRING},
    {"integer", "an integer", 1U << JSON_INTEGER},
    {"number", "a number", 1U << JSON_INTEGER | 1U << JSON_REAL},
    {"boolean", "true or false", 1U << JSON_TRUE | 1U << JSON_FALSE},
    {"array", "a list", 1U << JSON_ARRAY},
    {"object", "an object", 1U << JSON_OBJECT},
};

enum { TYPE_COUNT = sizeof types / sizeof *types };

static void check(struct validator *validator, struct schema schema, const struct site *site);

static void add_path(struct text *path, const struct site *site)
{
    if (!site->parent)
        return;
    add_path(path, site->parent);
    if (!site->key)
        text_printf(path, "[%zu]", site->index);
    else if (text_is_identifier(site->key))
        text_printf(path, "%s%s", path->length ? "." : "", site->key);
    else
        text_printf(path, "[\"%s\"]", site->key);
}

static struct location location_of(const struct validator *validator, const struct site *site)
{
    const struct places *places = validator->load->places;
    if (site->key)
        return places_get_value(places, site->parent->value, site->key);
    struct location at = places_get(places, site->value, NULL);
    return at.line || !site->parent ? at : location_of(validator, site->parent);
}

static bool fault(struct validator *validator, const struct site *site, const char *key,
                  const char *format, ...) PRINTF_LIKE(4, 5);

/* Reports at the site's value, or at one of its keys. True if a mend may follow. */
static bool fault(struct validator *validator, const struct site *site, const char *key,
                  const char *format, ...)
{
    validator->faults++;
    if (validator->trying || load_has_given_up(validator->load))
        return false;
    struct text message = {.arena = validator->arena};
    add_path(&message, site);
    va_list arguments;
    va_start(arguments, format);
    const char *cause = arena_vprintf(validator->arena, format, arguments);
    va_end(arguments);
    diag_error(validator->load->diag,
               key ? places_get(validator->load->places, site->value, key)
                   : location_of(validator, site),
               "%s%s%s", text_string(&message), message.length ? ": " : "", cause);
    return true;
}

static const char *shown(struct arena *arena, const json_t *value)
{
    if (json_is_object(value) || json_is_array(value))
        return json_is_object(value) ? "an object" : "a list";
    if (json_string_length(value) > 200)
        return "a long string";
    const char *text = json_dumps(value, JSON_ENCODE_ANY | JSON_REAL_PRECISION(15));
    return text ? text : arena_strdup(arena, "a value");
}

static struct schema rule(struct schema schema, const char *keyword)
{
    return (struct schema){schema.file, json_object_get(schema.rules, keyword)};
}

static unsigned named_types(const json_t *type)
{
    unsigned named = 0;
    for (size_t i = 0; i < json_array_size(type); i++)
        named |= named_types(json_array_get(type, i));
    for (size_t i = 0; json_is_string(type) && i < TYPE_COUNT; i++)
        if (strcmp(types[i].name, json_string_value(type)) == 0)
            named |= types[i].json_types;
    return named;
}

/* One bit for each json_type that the schema could accept; never that of null. */
static unsigned allowed_types(struct validator *validator, struct schema schema)
{
    unsigned allowed = ~(1U << JSON_NULL);
    if (!schema.rules)
        return allowed;
    const json_t *type = rule(schema, "type").rules;
    if (type)
        return named_types(type);

    unsigned listed = 0;
    size_t i;
    json_t *item;
    json_array_foreach (rule(schema, "enum").rules, i, item)
        listed |= 1U << json_typeof(item);
    json_array_foreach (rule(schema, "anyOf").rules, i, item)
        listed |= allowed_types(validator, (struct schema){schema.file, item});
    return listed ? listed : allowed_types(validator, schemas_follow(&validator->schemas, schema));
}

/* For a right value in a wrong form. */
static void suggest_form(struct validator *validator, unsigned allowed, const json_t *value)
{
    struct diag *diag = validator->load->diag;
    const json_t *unquoted = json_loads(json_string_value(value), JSON_DECODE_ANY, NULL);
    if (unquoted && !json_is_string(unquoted) && allowed & 1U << json_typeof(unquoted))
        diag_mend(diag, "leave out the quotes");
    else if (json_is_string(value) && allowed == 1U << JSON_ARRAY)
        diag_mend(diag, "a list of one is written [%s]", shown(validator->arena, value));
    else if (json_is_real(value) && allowed & 1U << JSON_INTEGER)
        diag_mend(diag, "an integer has no point or exponent; version 12.9 is written 12090");
}

static void report_type(struct validator *validator, unsigned allowed, const struct site *site)
{
    struct text expected = {.arena = validator->arena};
    for (size_t i = 0; i < TYPE_COUNT; i++) {
        bool only_integers = types[i].json_types & ~allowed & 1U << JSON_REAL;
        if (types[i].json_types & allowed && !only_integers)
            text_printf(&expected, "%s%s", expected.length ? " or " : "", types[i].phrase);
    }
    if (fault(validator, site, NULL, "expected %s, found %s", text_string(&expected),
              shown(validator->arena, site->value)))
        suggest_form(validator, allowed, site->value);
}

static void check_enum(struct validator *validator, const json_t *choices, const struct site *site)
{
    size_t i;
    json_t *choice;
    json_array_foreach (choices, i, choice)
        if (json_equal(choice, site->value))
            return;

    struct text expected = {.arena = validator->arena};
    struct suggestion suggestion = {.wanted = json_string_value(site->value)};
    json_array_foreach (choices, i, choice) {
        const char *separator = i + 1 < json_array_size(choices) ? ", " : " or ";
        text_printf(&expected, "%s%s", i ? separator : "", shown(validator->arena, choice));
        if (suggestion.wanted && json_is_string(choice))
            suggestion_offer(&suggestion, json_string_value(choice));
    }
    if (fault(validator, site, NULL, "expected %s, found %s", text_string(&expected),
              shown(validator->arena, site->value)))
        diag_suggest(validator->load->diag, suggestion.best);
}

/* What the string should be instead, or NULL if it fits. */
static const char *pattern_mismatch(struct validator *validator, struct schema schema,
                                    const char *string)
{
    const char *pattern = json_string_value(rule(schema, "pattern").rules);
    if (!pattern || schemas_match(&validator->schemas, pattern, string))
        return NULL;
    const char *title = json_string_value(rule(schema, "title").rules);
    return title ? title : arena_printf(validator->arena, "text that matches %s", pattern);
}

static void check_string(struct validator *validator, struct schema schema, const struct site *site)
{
    const char *expected = pattern_mismatch(validator, schema, json_string_value(site->value));
    if (expected && fault(validator, site, NULL, "expected %s, found %s", expected,
                          shown(validator->arena, site->value)))
        suggest_form(validator, named_types(rule(schema, "type").rules), site->value);
}

static void check_number(struct validator *validator, struct schema schema, const struct site *site)
{
    const json_t *minimum = rule(schema, "minimum").rules;
    const json_t *maximum = rule(schema, "maximum").rules;
    bool low = minimum && json_number_value(site->value) < json_number_value(minimum);
    bool high = maximum && json_number_value(site->value) > json_number_value(maximum);
    if (low || high)
        fault(validator, site, NULL, "expected at %s %s, found %s", low ? "least" : "most",
              shown(validator->arena, low ? minimum : maximum),
              shown(validator->arena, site->value));
}

static void check_list(struct validator *validator, struct schema schema, const struct site *site)
{
    size_t least = (size_t)json_integer_value(rule(schema, "minItems").rules);
    if (json_array_size(site->value) < least)
        fault(validator, site, NULL, "expected at least %zu item%s", least, least > 1 ? "s" : "");
    struct site item = {.parent = site};
    json_array_foreach (site->value, item.index, item.value)
        check(validator, rule(schema, "items"), &item);
}

/* Returns the key that was probably meant, or NULL. */
static const char *report_unknown_key(struct validator *validator, json_t *properties,
                                      const struct site *site, const char *key)
{
    if (!fault(validator, site, key, "unknown key \"%s\"", key))
        return NULL;
    const char *likely = suggest_key(key, properties);
    if (strcmp(key, "note") == 0) {
        diag_mend(validator->load->diag, "a note is a string or a list of strings");
    } else if (likely) {
        diag_suggest(validator->load->diag, likely);
    } else {
        struct text known = {.arena = validator->arena};
        const char *name;
        json_t *property;
        json_object_foreach (properties, name, property)
            text_printf(&known, "%s%s", known.length ? ", " : "", name);
        diag_mend(validator->load->diag, "the keys here are: %s", text_string(&known));
    }
    return likely;
}

static void check_key(struct validator *validator, struct schema names, const struct site *site,
                      const char *key)
{
    for (; names.rules; names = schemas_follow(&validator->schemas, names)) {
        const char *expected = pattern_mismatch(validator, names, key);
        if (expected)
            fault(validator, site, key, "expected %s as a key, found \"%s\"", expected, key);
    }
}

static void check_object(struct validator *validator, struct schema schema, const struct site *site)
{
    struct schema properties = rule(schema, "properties");
    struct schema others = rule(schema, "additionalProperties");
    struct strings misspelt = {0};
    struct site member = {.parent = site};
    json_object_foreach (site->value, member.key, member.value) {
        struct schema property = rule(properties, member.key);
        check_key(validator, rule(schema, "propertyNames"), site, member.key);
        if (property.rules || !json_is_false(others.rules)) {
            check(validator, property.rules ? property : others, &member);
            continue;
        }
        const char *likely = report_unknown_key(validator, properties.rules, site, member.key);
        if (likely)
            strings_add(validator->arena, &misspelt, likely);
    }

    size_t i;
    json_t *required;
    json_array_foreach (rule(schema, "required").rules, i, required) {
        const char *key = json_string_value(required);
        if (!json_object_get(site->value, key) && !strings_contain(&misspelt, key) &&
            !validator->load->incomplete)
            fault(validator, site, NULL, "the key \"%s\" is missing", key);
    }
}

static size_t count_faults(struct validator *validator, struct schema schema,
                           const struct site *site)
{
    bool was_trying = validator->trying;
    size_t before = validator->faults;
    validator->trying = true;
    check(validator, schema, site);
    size_t faults = validator->faults - before;
    validator->trying = was_trying;
    validator->faults = before;
    return faults;
}

/* If no alternative fits, the faults shown are those against the nearest. */
static void check_any_of(struct validator *validator, struct schema alternatives,
                         const struct site *site)
{
    struct schema nearest = {0};
    size_t fewest = SIZE_MAX;
    for (size_t i = 0; i < json_array_size(alternatives.rules); i++) {
        struct schema alternative = {alternatives.file, json_array_get(alternatives.rules, i)};
        if (!(allowed_types(validator, alternative) & 1U << json_typeof(site->value)))
            continue;
        size_t faults = count_faults(validator, alternative, site);
        if (faults == 0)
            return;
        if (faults < fewest) {
            fewest = faults;
            nearest = alternative;
        }
    }
    check(validator, nearest, site);
}

static void check(struct validator *validator, struct schema schema, const struct site *site)
{
    if (!schema.rules || load_has_given_up(validator->load))
        return;
    if (rule(schema, "enum").rules) {
        check_enum(validator, rule(schema, "enum").rules, site);
        return;
    }
    unsigned allowed = allowed_types(validator, schema);
    if (!(allowed & 1U << json_typeof(site->value))) {
        report_type(validator, allowed, site);
        return;
    }
    check(validator, schemas_follow(&validator->schemas, schema), site);
    check_any_of(validator, rule(schema, "anyOf"), site);
    if (json_is_object(site->value))
        check_object(validator, schema, site);
    else if (json_is_array(site->value))
        check_list(validator, schema, site);
    else if (json_is_string(site->value))
        check_string(validator, schema, site);
    else if (json_is_number(site->value))
        check_number(validator, schema, site);
}

void spec_validate(struct load *load, json_t *root, const char *schema)
{
    struct validator validator = {
        .load = load, .arena = load->arena, .schemas = {.arena = load->arena}};
    check(&validator, schemas_resolve(&validator.schemas, schema, "#"),
          &(struct site){.value = root});
    schemas_free(&validator.schemas);
}
