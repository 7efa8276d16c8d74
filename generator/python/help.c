/* What a function tells its user: whether it blocks and what its owned form owns, for help(); and
 * for the module that raises, which status is an answer, where its log is, and what may be None. */
#include "python/python.h"

#include <stdint.h>
#include <string.h>

/* Functions share a few sentences, so each has only a number: its place in sentences[], from 1. */
static void set_sentence(struct python *python, json_t *bound, const char *key, const char *text)
{
    if (!text)
        return;
    const char *literal = text_c_literal(python->pass->arena, text);
    const json_t *sentences = json_object_get(python->output, "sentences");
    size_t i = 0;
    while (i < json_array_size(sentences) &&
           strcmp(json_string_value(json_array_get(sentences, i)), literal) != 0)
        i++;
    if (i == UINT8_MAX) {
        pass_error(python->pass, python->section, "help() has room for only %d sentences",
                   UINT8_MAX);
        return;
    }
    if (i == json_array_size(sentences))
        append_to(python->output, "sentences", json_string(literal));
    set_integer(bound, key, (json_int_t)i + 1);
}

static const char *blocking(const struct python *python, const json_t *function)
{
    const char *key = NULL;
    const json_t *said = python_best_match(python, json_object_get(python->section, "blocking"),
                                           get_string(function, "name"), &key);
    if (said)
        return json_string_value(said);
    const json_t *place = json_object_get(json_object_get(function, "work"), "place");
    return get_flag(place, "on_stream") ? "Queues work on a stream, and does not wait for it."
                                        : NULL;
}

static const char *owns(const struct python *python, const json_t *function)
{
    if (!get_flag(function, "owned_shim"))
        return member_is(function, "callback_lifetime", "registered")
                   ? "The Owned holds the callback, and unregisters it"
                   : "The Owned holds the callback, and cancels its further calls";
    const char *name = get_string(json_object_get(function, "owned"), "kind"), *release = NULL;
    size_t i = 0;
    json_t *kind = NULL;
    json_array_foreach (json_object_get(python->pass->model, "kinds"), i, kind)
        if (member_is(kind, "name", name))
            release = get_string(json_object_get(kind, "release"), "name");
    return arena_printf(python->pass->arena, "The Owned holds an object of kind '%s', and %s%s",
                        name, release ? "ends it with " : "lets go of it", release ? release : "");
}

/* NULL for a function that the header lacks, or that is not bound. */
static json_t *bound_function(struct python *python, const char *name, const json_t *at)
{
    if (!pass_function(python->pass, name, at))
        return NULL;
    return json_object_get(json_object_get(python->members, name), "function");
}

static void add_answers(struct python *python)
{
    const char *name = NULL;
    json_t *status = NULL;
    json_object_foreach (json_object_get(python->section, "answers"), name, status) {
        json_t *bound = bound_function(python, name, status);
        const json_t *constant = pass_constant(python->pass, json_string_value(status), status);
        if (bound && json_object_get(bound, "outputs"))
            pass_error(python->pass, status, "%s has outputs, so its status cannot be its answer",
                       name);
        else if (bound && constant)
            json_object_set_new(bound, "answer",
                                json_pack("{sO}", "value", json_object_get(constant, "value")));
    }
}

static const json_t *row_at(const json_t *bound, size_t index)
{
    return json_array_get(json_object_get(bound, "rows"), index);
}

static void add_log(struct python *python)
{
    const json_t *log = json_object_get(python->section, "log");
    if (!log)
        return;
    const json_t *writer = bound_function(python, get_string(log, "of"), log);
    const json_t *reader = bound_function(python, get_string(log, "read"), log);
    if (!writer || !reader)
        return;
    const json_t *handle = json_object_get(row_at(writer, 0), "type");
    if (!python_is(row_at(writer, 0), "value") || !python_is(handle, "handle") ||
        handle != json_object_get(row_at(reader, 0), "type") ||
        !get_string(row_at(reader, 1), "measure") || row_at(reader, 2)) {
        pass_error(python->pass, log,
                   "%s cannot read the log of %s: it must take that function's first argument, a "
                   "handle, then a buffer whose length a function measures",
                   get_string(reader, "id"), get_string(writer, "id"));
        return;
    }
    append_to(python->output, "queries",
              json_pack("{ssss}", "name", "log_writer", "id", get_string(writer, "id")));
    append_to(python->output, "queries",
              json_pack("{ssss}", "name", "log_reader", "id", get_string(reader, "id")));
}

/* After a success too: a pointer that the caller left out, or text that only a failure has. */
static bool may_give_none(const json_t *bound)
{
    size_t i = 0;
    json_t *row = NULL;
    json_array_foreach (json_object_get(bound, "outputs"), i, row)
        if (get_flag(row, "nullable") ||
            (get_flag(row, "on_failure") && python_is(json_object_get(row, "type"), "string")))
            return true;
    return false;
}

void python_add_help(struct python *python)
{
    const char *pattern = NULL;
    json_t *sentence = NULL, *bound = NULL;
    json_object_foreach (json_object_get(python->section, "blocking"), pattern, sentence)
        pass_match(python->pass, pattern, sentence); /* reports one that matches nothing */
    size_t i = 0;
    json_array_foreach (json_object_get(python->output, "bound"), i, bound) {
        const json_t *function = pass_find_function(python->pass, get_string(bound, "id"));
        set_sentence(python, bound, "blocking", blocking(python, function));
        set_flag(bound, "may_give_none", may_give_none(bound));
        if (get_flag(bound, "has_owned_form"))
            set_sentence(python, bound, "owns", owns(python, function));
    }
    add_answers(python);
    add_log(python);
}
