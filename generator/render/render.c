/* Walks a parsed template over a Jansson value. */
#include "render/template.h"
#include "support/value.h"

#include <stdint.h>
#include <stdlib.h>
#include <string.h>

/* One level of the context stack. */
struct scope {
    const struct scope *outer;
    const json_t *value;
    size_t index, count; /* its place in a list; count is 0 outside one */
};

/* One level of partials. */
struct call {
    const struct call *indented_by; /* the caller, if its indentation comes before this one's */
    const char *indent;
    size_t indent_length;
    int depth;
    const struct call *caller;
    const struct mustache_template *partial;
    const struct scope *scope; /* in which it was included */
};

/* What an object holds under a name, which may be nothing. */
struct member {
    const json_t *object;
    const char *name;
    const json_t *value;
};

enum { RECENT_BITS = 9 };

struct renderer {
    struct diag *diag;
    struct text *out;
    size_t start; /* the length of `out` before this rendering */
    size_t steps;
    struct member recent[1 << RECENT_BITS]; /* placed by the two addresses */
};

static bool render_nodes(struct renderer *renderer, const struct node *nodes, size_t count,
                         const struct scope *scope, const struct call *call);

/* Jansson hashes the name each time, and two questions in three have just been asked. */
static inline const json_t *get_member(struct renderer *renderer, const json_t *object,
                                       const char *name)
{
    if (!json_is_object(object))
        return NULL;
    uint64_t hash = ((uintptr_t)object * 31 + (uintptr_t)name) * UINT64_C(0x9e3779b97f4a7c15);
    struct member *member = &renderer->recent[hash >> (64 - RECENT_BITS)];
    if (member->object != object || member->name != name)
        *member = (struct member){object, name, json_object_get(object, name)};
    return member->value;
}

static const json_t *find_in_scope(struct renderer *renderer, const struct scope *scope,
                                   const char *name)
{
    const json_t *value = get_member(renderer, scope->value, name);
    if (value || scope->count == 0)
        return value;
    if (*name == 'f' && strcmp(name, "first") == 0)
        return json_boolean(scope->index == 0);
    if (*name == 'l' && strcmp(name, "last") == 0)
        return json_boolean(scope->index + 1 == scope->count);
    return NULL;
}

/* Only the first part of a dotted name is sought in the outer scopes. */
static const json_t *look_up(struct renderer *renderer, const struct scope *scope,
                             const struct strings *path)
{
    if (path->count == 0)
        return scope->value;
    const json_t *value = NULL;
    for (; scope && !value; scope = scope->outer, renderer->steps++)
        value = find_in_scope(renderer, scope, path->items[0]);
    for (size_t i = 1; value && i < path->count; i++)
        value = get_member(renderer, value, path->items[i]);
    return value;
}

static void add_real(struct text *out, double value)
{
    /* 15 digits show 0.1 as it was written; 17 are always exact. */
    char digits[32];
    snprintf(digits, sizeof digits, "%.15g", value);
    if (strtod(digits, NULL) != value)
        snprintf(digits, sizeof digits, "%.17g", value);
    text_add(out, digits);
}

static bool render_variable(struct renderer *renderer, const struct node *node,
                            const struct scope *scope)
{
    const json_t *value = look_up(renderer, scope, &node->path);
    if (json_is_object(value) || json_is_array(value)) {
        diag_error(renderer->diag, node->at, "\"%s\" is %s, which cannot be printed", node->name,
                   json_is_object(value) ? "an object" : "a list");
        diag_mend(renderer->diag, "open it as a section, and print what is inside");
        return false;
    }
    if (json_is_string(value))
        text_append(renderer->out, json_string_value(value), json_string_length(value));
    else if (json_is_integer(value))
        text_add_integer(renderer->out, json_integer_value(value));
    else if (json_is_real(value))
        add_real(renderer->out, json_real_value(value));
    else if (json_is_boolean(value))
        text_add(renderer->out, json_is_true(value) ? "true" : "false");
    return true;
}

static bool render_section(struct renderer *renderer, const struct node *node,
                           const struct scope *scope, const struct call *call)
{
    const json_t *value = look_up(renderer, scope, &node->path);
    if (node->kind == NODE_INVERTED)
        return is_truthy(value) || render_nodes(renderer, node + 1, node->body, scope, call);
    if (!is_truthy(value))
        return true;

    struct scope inner = {.outer = scope, .value = value, .count = json_array_size(value)};
    if (inner.count == 0)
        return render_nodes(renderer, node + 1, node->body, &inner, call);
    for (; inner.index < inner.count; inner.index++, renderer->steps++) {
        inner.value = json_array_get(value, inner.index);
        if (!render_nodes(renderer, node + 1, node->body, &inner, call))
            return false;
    }
    return true;
}

static const struct scope *innermost_object(const struct scope *scope)
{
    while (scope->outer && !json_is_object(scope->value))
        scope = scope->outer;
    return scope;
}

/* A partial that includes itself walks a tree, and a node must not take a name that it lacks from
 * its parent. So the objects of the outer inclusion are cut out from under the inner one's. */
static const struct scope *without_outer_self(const struct node *node, const struct scope *scope,
                                              const struct call *caller, struct scope *room)
{
    while (caller && caller->partial != node->partial)
        caller = caller->caller;
    if (!caller)
        return scope;
    const struct scope *inner = innermost_object(scope), *outer = innermost_object(caller->scope);
    if (inner == outer)
        return scope;
    *room = *inner;
    room->outer = outer->outer ? outer->outer : outer;
    return room;
}

static bool render_partial(struct renderer *renderer, const struct node *node,
                           const struct scope *scope, const struct call *caller)
{
    if (node->partial->broken) {
        diag_error(renderer->diag, node->at, "partial \"%s\" has errors", node->name);
        return false;
    }
    if (caller->depth == MUSTACHE_MAX_PARTIAL_DEPTH) {
        diag_error(renderer->diag, node->at, "partials are nested more than %d deep",
                   MUSTACHE_MAX_PARTIAL_DEPTH);
        diag_mend(renderer->diag,
                  "does \"%s\" include itself without end? A name that an object "
                  "lacks is taken from the objects around it",
                  node->name);
        return false;
    }
    struct scope room;
    scope = without_outer_self(node, scope, caller, &room);
    struct call call = {.indented_by = node->standalone ? caller : NULL,
                        .indent = node->text,
                        .indent_length = node->length,
                        .depth = caller->depth + 1,
                        .caller = caller,
                        .partial = node->partial,
                        .scope = scope};
    return render_nodes(renderer, node->partial->nodes, node->partial->count, scope, &call);
}

static void indent(struct renderer *renderer, const struct call *call)
{
    if (call->indented_by)
        indent(renderer, call->indented_by);
    text_append(renderer->out, call->indent, call->indent_length);
    renderer->steps++;
}

static bool render_node(struct renderer *renderer, const struct node *node,
                        const struct scope *scope, const struct call *call)
{
    switch (node->kind) {
    case NODE_LINE:
        indent(renderer, call);
        break;
    case NODE_TEXT:
        text_append(renderer->out, node->text, node->length);
        break;
    case NODE_VARIABLE:
        return render_variable(renderer, node, scope);
    case NODE_SECTION:
    case NODE_INVERTED:
        return render_section(renderer, node, scope, call);
    case NODE_PARTIAL:
        return render_partial(renderer, node, scope, call);
    }
    return true;
}

/* A few nested sections over long lists would otherwise run for hours. */
static bool within_limits(struct renderer *renderer, const struct node *node)
{
    if (renderer->out->length - renderer->start > MUSTACHE_MAX_OUTPUT)
        diag_error(renderer->diag, node->at, "the output is larger than %d MiB",
                   MUSTACHE_MAX_OUTPUT >> 20);
    else if (++renderer->steps > MUSTACHE_MAX_STEPS)
        diag_error(renderer->diag, node->at, "rendering takes more than %d steps",
                   MUSTACHE_MAX_STEPS);
    else
        return true;
    diag_mend(renderer->diag, "is a list opened again inside itself?");
    return false;
}

static bool render_nodes(struct renderer *renderer, const struct node *nodes, size_t count,
                         const struct scope *scope, const struct call *call)
{
    for (size_t i = 0; i < count; i += 1 + nodes[i].body)
        if (!render_node(renderer, &nodes[i], scope, call) || !within_limits(renderer, &nodes[i]))
            return false;
    return true;
}

bool mustache_render(struct diag *diag, const struct mustache_template *template,
                     const json_t *data, struct text *out)
{
    struct renderer renderer = {.diag = diag, .out = out, .start = out->length};
    return render_nodes(&renderer, template->nodes, template->count, &(struct scope){.value = data},
                        &(struct call){0});
}
