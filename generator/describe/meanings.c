/* Finds what the spec knows of each function, parameter and field. What nobody knows is left out.
 *
 * Target c needs this only for its exported JSON, which is written beside the templates, on another
 * thread. So the facts are found without changing the model, and added to it in a second step. */
#include "describe/describe.h"
#include "support/match.h"

#define PENDING "pending_meanings"

/* An entry of "rules", with its key parted at the dot. */
struct rule {
    const char *owner, *name;
    size_t weight;
    const json_t *entry;
};

struct meanings {
    struct arena *arena;
    const json_t *model;
    const json_t *section; /* the spec's "parameters", or NULL */
    struct facts facts;
    struct rule *rules;
    size_t rule_count;
    struct table candidates; /* by a parameter's name, the rules that match it, ended by NULL */
    json_t *kind_names;      /* by id */
};

static json_t *facts_for(struct meanings *meanings, const json_t *object)
{
    const void *key = object;
    json_t *found = facts_of(&meanings->facts, object);
    if (!found) {
        found = json_object();
        table_put(meanings->arena, &meanings->facts.by_object, &key, sizeof key, found);
        json_array_append(meanings->facts.objects, (json_t *)object);
    }
    return found;
}

json_t *facts_of(const struct facts *facts, const json_t *object)
{
    const void *key = object;
    return table_get(&facts->by_object, &key, sizeof key);
}

static void read_rules(struct meanings *meanings)
{
    struct arena *arena = meanings->arena;
    json_t *rules = json_object_get(meanings->section, "rules"), *entry = NULL;
    const char *key = NULL;
    meanings->rules = arena_alloc(arena, (json_object_size(rules) + 1) * sizeof(struct rule));
    json_object_foreach (rules, key, entry) {
        size_t dot = strcspn(key, ".");
        if (pass_applies(&(struct pass){.model = (json_t *)meanings->model}, entry))
            meanings->rules[meanings->rule_count++] =
                (struct rule){arena_strndup(arena, key, dot), key[dot] ? key + dot + 1 : "*",
                              glob_weight(key), entry};
    }
}

/* Names recur from one function to the next, and few rules match each. */
static const struct rule **candidates_for(struct meanings *meanings, const char *name)
{
    struct arena *arena = meanings->arena;
    const struct rule **found = table_get_name(&meanings->candidates, name);
    if (found)
        return found;
    found = arena_take(arena, (meanings->rule_count + 1) * sizeof(struct rule *));
    size_t count = 0;
    for (size_t i = 0; i < meanings->rule_count; i++)
        if (glob_match(meanings->rules[i].name, name))
            found[count++] = &meanings->rules[i];
    found[count] = NULL;
    table_put_name(arena, &meanings->candidates, name, (void *)found);
    return found;
}

static const json_t *rule_for(struct meanings *meanings, const char *owner, const char *name)
{
    const struct rule *best = NULL;
    for (const struct rule **rule = candidates_for(meanings, name); *rule; rule++)
        if ((!best || (*rule)->weight > best->weight) && glob_match((*rule)->owner, owner))
            best = *rule;
    return best ? best->entry : NULL;
}

/* What a pointer or array leads to, unless that is a function or the inside of a handle. */
static const json_t *data_behind(const json_t *type)
{
    const json_t *target = json_object_get(type, "pointee");
    if (!target)
        return member_is(type, "kind", "array") ? json_object_get(type, "element") : NULL;
    return get_flag(target, "opaque") || member_is(target, "kind", "function") ? NULL : target;
}

static json_t *describe_length(struct arena *arena, const json_t *item, const json_t *siblings,
                               const char *sibling_key, json_t *length)
{
    const char *text = json_string_value(length);
    if (!text)
        return json_pack("{sO}", "value", length);
    if (text_ends_with(text, "()"))
        return json_pack("{ss}", "function", arena_strndup(arena, text, strlen(text) - 2));
    for (size_t i = 0; i < json_array_size(siblings); i++) {
        const json_t *sibling = json_array_get(siblings, i);
        if (sibling != item && glob_match(text, get_string(sibling, "name")))
            return json_pack("{ss}", sibling_key, get_string(sibling, "name"));
    }
    return NULL;
}

static void apply_rule(struct meanings *meanings, const json_t *item, const json_t *siblings,
                       const char *sibling_key, const json_t *rule)
{
    json_t *facts = facts_for(meanings, item);
    const char *direction = get_string(rule, "direction");
    if (direction && get_flag(rule, "sizes")) /* that is of what the items point to */
        set_string(facts, "direction", "in");
    else if (direction)
        set_string(facts, "direction", strcmp(direction, "fill") == 0 ? "out" : direction);
    if (get_flag(rule, "nullable"))
        set_flag(facts, "nullable", true);
    json_t *length = json_object_get(rule, "length");
    length = length ? describe_length(meanings->arena, item, siblings, sibling_key, length) : NULL;
    if (!length)
        return;
    if (json_object_get(rule, "less"))
        set_integer(length, "less", get_integer(rule, "less"));
    json_object_set(facts, "length", length);
}

/* A spec that has rules has them wherever a pointer that may be written is more than an output. */
static const char *usual_direction(const struct meanings *meanings, const json_t *type,
                                   const json_t *target, const json_t *rule)
{
    if (get_flag(target, "const") || member_is(rule, "as", "arguments") ||
        (get_flag(type, "const") && member_is(type, "kind", "array")))
        return "in";
    if (!meanings->section || member_is(target, "kind", "void") || get_flag(rule, "as"))
        return NULL;
    return json_object_get(rule, "options") || json_object_get(rule, "size_of") ? "inout" : "out";
}

static void describe_parameters(struct meanings *meanings, const json_t *function)
{
    const json_t *parameters = json_object_get(function, "parameters");
    for (size_t i = 0; i < json_array_size(parameters); i++) {
        json_t *parameter = json_array_get(parameters, i);
        const json_t *type = json_object_get(parameter, "type"), *target = data_behind(type);
        if (!target)
            continue;
        const char *name = get_string(parameter, "name");
        const json_t *rule = rule_for(meanings, get_string(function, "name"), name);
        if (!rule && get_flag(function, "current"))
            rule = rule_for(meanings, get_string(function, "current"), name);
        const char *direction = usual_direction(meanings, type, target, rule);
        if (direction)
            set_string(facts_for(meanings, parameter), "direction", direction);
        if (rule)
            apply_rule(meanings, parameter, parameters, "parameter", rule);
    }
}

static json_t *give_kind(struct meanings *meanings, const json_t *function, const json_t *role,
                         const char *key)
{
    const char *name = get_string(role, key), *id = name ? get_string(role, "kind") : NULL;
    json_t *kind = id ? json_object_get(meanings->kind_names, id) : NULL;
    json_t *parameter = kind ? pass_find_parameter(function, name) : NULL;
    json_t *facts = parameter ? facts_for(meanings, parameter) : NULL;
    json_object_set(facts, "kind", kind);
    return facts;
}

static void describe_objects(struct meanings *meanings, const json_t *function)
{
    const json_t *uses = json_object_get(function, "uses");
    for (size_t i = 0; i < json_array_size(uses); i++)
        give_kind(meanings, function, json_array_get(uses, i), "name");
    static const char *const roles[][2] = {{"create", "creates"}, {"destroy", "destroys"}};
    for (size_t i = 0; i < sizeof roles / sizeof *roles; i++) {
        json_t *facts = give_kind(meanings, function, json_object_get(function, roles[i][0]),
                                  "handle_parameter");
        if (facts)
            set_flag(facts, roles[i][1], true);
    }
}

/* Rules name a record or a callback by a typedef of it. */
static void describe_typedef(struct meanings *meanings, const json_t *records, const json_t *entity)
{
    const json_t *type = json_object_get(entity, "type");
    const char *record = get_string(type, "record");
    const json_t *items = record ? json_object_get(json_object_get(records, record), "fields")
                                 : json_object_get(json_object_get(type, "pointee"), "parameters");
    for (size_t i = 0; i < json_array_size(items); i++) {
        json_t *item = json_array_get(items, i);
        const json_t *rule =
            json_object_get(json_object_get(item, "type"), "pointee")
                ? rule_for(meanings, get_string(entity, "name"), get_string(item, "name"))
                : NULL;
        if (rule)
            apply_rule(meanings, item, items, record ? "field" : "parameter", rule);
    }
}

static bool never_blocks(const struct meanings *meanings, const json_t *function)
{
    const char *name = get_string(function, "name"), *current = get_string(function, "current");
    size_t i = 0;
    json_t *pattern = NULL;
    json_array_foreach (json_object_get(meanings->section, "never_block"), i, pattern)
        if (glob_match(json_string_value(pattern), current ? current : name))
            return true;
    return false;
}

struct facts meanings_find(struct arena *arena, const json_t *model)
{
    const json_t *pending = json_object_get(model, PENDING);
    if (!pending)
        return (struct facts){0};
    struct meanings meanings = {.arena = arena,
                                .model = model,
                                .section = json_object_get(pending, "parameters"),
                                .facts = {.objects = json_array()},
                                .kind_names = json_object()};
    read_rules(&meanings);
    size_t i = 0;
    json_t *each = NULL;
    json_array_foreach (json_object_get(model, "kinds"), i, each) {
        json_object_set(meanings.kind_names, get_string(each, "id"), json_object_get(each, "name"));
        json_object_set(facts_for(&meanings, each), "destroyed_by",
                        json_object_get(json_object_get(each, "release"), "name"));
    }
    json_array_foreach (json_object_get(model, "all_functions"), i, each) {
        set_flag(facts_for(&meanings, each), "may_block", !never_blocks(&meanings, each));
        describe_parameters(&meanings, each);
        describe_objects(&meanings, each);
    }
    const json_t *records = index_by_name(json_object_get(model, "records"));
    json_array_foreach (json_object_get(model, "typedefs"), i, each)
        describe_typedef(&meanings, records, each);
    return meanings.facts;
}

void meanings_add(struct arena *arena, json_t *model)
{
    struct facts facts = meanings_find(arena, model);
    size_t i = 0;
    json_t *object = NULL;
    json_array_foreach (facts.objects, i, object)
        json_object_update(object, facts_of(&facts, object));
    json_object_del(model, PENDING);
}

void meanings_decorate(struct pass *pass)
{
    json_object_set(pass->model, PENDING,
                    json_pack("{sO*}", "parameters", json_object_get(pass->spec, "parameters")));
    if (strcmp(pass->target, "c") != 0)
        meanings_add(pass->arena, pass->model);
}
