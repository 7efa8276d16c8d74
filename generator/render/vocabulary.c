/* Walks each template as render.c would, with nodes of the schema in place of values.
 *
 * The schema describes the stable fields. Each object's "private" lists its other names, and within
 * the value of one of those any name passes that some object has. */
#include "render/vocabulary.h"

#include "render/template.h"
#include "spec/schema.h"
#include "support/embedded.h"
#include "support/match.h"
#include "support/value.h"

#include <stdint.h>

#define SCHEMA "specs/model.schema.json"

/* One level of the context stack. */
struct frame {
    const struct frame *outer;
    const json_t *shape; /* its key in `names` */
    bool in_list;
};

struct verdict {
    const struct node *node;
    const char *unknown, *suggestion; /* NULL once some place knows the name */
};

struct checker {
    struct arena *arena;
    struct schemas schemas;
    const json_t *private_shape; /* stands for any private value */
    struct table names;          /* by a shape's address: an object from its names to their rules */
    struct table visits;         /* by a partial and what is visible around it */
    struct table verdicts;       /* by a node's address */
    struct verdict **suspects;
    size_t suspect_count;
};

static const json_t *resolved(struct checker *checker, const json_t *rules)
{
    while (get_string(rules, "$ref"))
        rules = schemas_resolve(&checker->schemas, SCHEMA, get_string(rules, "$ref")).rules;
    return rules;
}

static void add_private_names(struct checker *checker, json_t *names, const json_t *list)
{
    for (size_t i = 0; i < json_array_size(list); i++)
        json_object_set(names, json_string_value(json_array_get(list, i)),
                        (json_t *)checker->private_shape);
}

static json_t *names_of(struct checker *checker, const json_t *shape)
{
    const void *key = shape;
    json_t *names = table_get(&checker->names, &key, sizeof key);
    if (names)
        return names;
    names = json_object();
    const json_t *list = resolved(checker, json_object_get(shape, "private"));
    add_private_names(checker, names, json_object_get(list, "enum"));
    json_object_update(names, json_object_get(shape, "properties"));
    table_put(checker->arena, &checker->names, &key, sizeof key, names);
    return names;
}

/* Private values hold functions, types and each other. */
static void pool_names(struct checker *checker, const json_t *root)
{
    json_t *pool = names_of(checker, checker->private_shape), *shape = NULL, *rules = NULL;
    const char *key = NULL, *name = NULL;
    json_t *shapes = json_copy(json_object_get(root, "$defs"));
    json_object_set(shapes, "", (json_t *)root);
    json_object_foreach (shapes, key, shape)
        if (shape != checker->private_shape)
            json_object_foreach (names_of(checker, shape), name, rules)
                json_object_set(pool, name, (json_t *)checker->private_shape);
}

static const json_t *find(struct checker *checker, const struct frame *frame, const char *name)
{
    for (; frame; frame = frame->outer) {
        const json_t *rules = json_object_get(names_of(checker, frame->shape), name);
        if (rules)
            return resolved(checker, rules);
        if (frame->in_list && (strcmp(name, "first") == 0 || strcmp(name, "last") == 0))
            return json_true();
    }
    return NULL;
}

static const char *suggest(struct checker *checker, const struct frame *frame, const char *name)
{
    struct suggestion suggestion = {.wanted = name};
    const char *key = NULL;
    json_t *rules = NULL;
    for (; frame; frame = frame->outer) {
        json_object_foreach (json_object_get(frame->shape, "properties"), key, rules)
            suggestion_offer(&suggestion, key);
        if (frame->shape == checker->private_shape)
            json_object_foreach (names_of(checker, frame->shape), key, rules)
                suggestion_offer(&suggestion, key);
        if (frame->in_list) {
            suggestion_offer(&suggestion, "first");
            suggestion_offer(&suggestion, "last");
        }
    }
    return suggestion.best;
}

/* `unknown` was sought in vain from `frame`, or is NULL. */
static void judge(struct checker *checker, const struct node *node, const struct frame *frame,
                  const char *unknown)
{
    const void *key = node;
    struct verdict *verdict = table_get(&checker->verdicts, &key, sizeof key);
    if (verdict) {
        verdict->unknown = unknown ? verdict->unknown : NULL;
        return;
    }
    verdict = arena_alloc(checker->arena, sizeof *verdict);
    table_put(checker->arena, &checker->verdicts, &key, sizeof key, verdict);
    if (!unknown)
        return;
    *verdict = (struct verdict){node, unknown, suggest(checker, frame, unknown)};
    checker->suspects = arena_grow(checker->arena, (void *)checker->suspects,
                                   checker->suspect_count, sizeof(struct verdict *));
    checker->suspects[checker->suspect_count++] = verdict;
}

static const json_t *look_up(struct checker *checker, const struct node *node,
                             const struct frame *frame)
{
    const json_t *rules = frame->shape;
    for (size_t i = 0; i < node->path.count; i++) {
        const struct frame within = {.shape = rules};
        rules = find(checker, i ? &within : frame, node->path.items[i]);
        if (!rules) {
            judge(checker, node, i ? &within : frame, node->path.items[i]);
            return NULL;
        }
    }
    judge(checker, node, frame, NULL);
    return rules;
}

/* Recursion repeats the shapes that are open, so the distinct ones are what tells visits apart. */
static bool is_new_visit(struct checker *checker, const struct mustache_template *partial,
                         const struct frame *frame)
{
    enum { PARTIAL, IN_LIST, SHAPES, MOST = SHAPES + MUSTACHE_MAX_NESTING };
    const void *key[MOST] = {[PARTIAL] = partial};
    size_t count = SHAPES;
    for (; frame && count < MOST; frame = frame->outer) {
        size_t i = SHAPES;
        while (i < count && key[i] != frame->shape)
            i++;
        if (i == count && json_object_size(names_of(checker, frame->shape)))
            key[count++] = frame->shape;
        if (frame->in_list)
            key[IN_LIST] = partial;
    }
    /* Beneath the innermost, their order is ignored: it would make for too many visits. */
    for (size_t i = SHAPES + 2; i < count; i++) {
        for (size_t j = i; j > SHAPES + 1 && (uintptr_t)key[j] < (uintptr_t)key[j - 1]; j--) {
            const void *moved = key[j];
            key[j] = key[j - 1];
            key[j - 1] = moved;
        }
    }
    if (table_get(&checker->visits, (const void *)key, count * sizeof *key))
        return false;
    table_put(checker->arena, &checker->visits, (const void *)key, count * sizeof *key, checker);
    return true;
}

static void walk(struct checker *checker, const struct node *nodes, size_t count,
                 const struct frame *frame, int depth)
{
    for (size_t i = 0; i < count; i += 1 + nodes[i].body) {
        const struct node *node = &nodes[i];
        if (node->kind == NODE_LINE || node->kind == NODE_TEXT)
            continue;
        if (node->kind == NODE_PARTIAL) {
            if (depth < MUSTACHE_MAX_PARTIAL_DEPTH && is_new_visit(checker, node->partial, frame))
                walk(checker, node->partial->nodes, node->partial->count, frame, depth + 1);
            continue;
        }
        const json_t *rules = look_up(checker, node, frame);
        if (node->kind == NODE_INVERTED) {
            walk(checker, node + 1, node->body, frame, depth);
        } else if (node->kind == NODE_SECTION && rules) {
            const json_t *items = resolved(checker, json_object_get(rules, "items"));
            struct frame inner = {frame, items ? items : rules,
                                  items || rules == checker->private_shape};
            walk(checker, node + 1, node->body, &inner, depth);
        }
    }
}

static void report(struct diag *diag, const struct verdict *verdict)
{
    diag_warning(diag, verdict->node->at, "the model has no \"%s\" here", verdict->unknown);
    if (verdict->suggestion)
        diag_suggest(diag, verdict->suggestion);
    else
        diag_mend(diag, "docs/templates.md and model.schema.json list the names");
    if (embedded_find(verdict->node->at.file))
        diag_mend(diag, "a new name of a built-in target goes in specs/schema/private.schema.json");
}

void vocabulary_check(struct diag *diag, const struct mustache_template *const templates[],
                      size_t count)
{
    struct checker checker = {.arena = diag->arena, .schemas = {.arena = diag->arena}};
    const json_t *root = schemas_resolve(&checker.schemas, SCHEMA, "#").rules;
    checker.private_shape = schemas_resolve(&checker.schemas, SCHEMA, "#/$defs/private").rules;
    pool_names(&checker, root);
    for (size_t i = 0; i < count; i++)
        walk(&checker, templates[i]->nodes, templates[i]->count, &(struct frame){.shape = root}, 0);
    for (size_t i = 0; i < checker.suspect_count; i++)
        if (checker.suspects[i]->unknown)
            report(diag, checker.suspects[i]);
    schemas_free(&checker.schemas);
}
