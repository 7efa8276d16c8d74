/* Finds the spec's rule for a parameter or field, and holds the helpers that apply one. */
#include "python/python.h"

#include "support/match.h"

#include <string.h>

json_t *python_best_match(const struct python *python, json_t *by_pattern, const char *name,
                          const char **best)
{
    const char *key = NULL;
    json_t *value = NULL;
    *best = NULL;
    json_object_foreach (by_pattern, key, value)
        if (glob_match(key, name) && pass_applies(python->pass, value) &&
            (!*best || glob_weight(key) > glob_weight(*best)))
            *best = key;
    return *best ? json_object_get(by_pattern, *best) : NULL;
}

json_t *python_rule(struct python *python, const char *owner, const char *name)
{
    const char *key = NULL;
    const char *place = arena_printf(python->pass->arena, "%s.%s", owner, name);
    json_t *rule =
        python_best_match(python, json_object_get(python->section, "rules"), place, &key);
    set_flag(python->places, place, true);
    if (rule)
        set_flag(python->used_rules, key, true);
    return rule;
}

/* A spec that extends another may leave out functions that its rules are about. */
static bool is_about_a_skipped_function(const struct python *python, const char *key)
{
    const char *owner = arena_strndup(python->pass->arena, key, strcspn(key, "."));
    const char *name = NULL;
    json_t *skipped = NULL;
    json_object_foreach (python->pass->skipped, name, skipped)
        if (glob_match(owner, name))
            return true;
    return false;
}

void python_report_unused_rules(struct python *python)
{
    const char *key = NULL;
    json_t *rule = NULL;
    json_object_foreach (json_object_get(python->section, "rules"), key, rule) {
        if (get_flag(python->used_rules, key) || get_flag(rule, "optional") ||
            !pass_applies(python->pass, rule) || is_about_a_skipped_function(python, key))
            continue;
        pass_unused(python->pass, rule,
                    arena_printf(python->pass->arena,
                                 "no pointer parameter or field takes its rule from \"%s\"", key));
        diag_suggest(python->pass->diag, suggest_key(key, python->places));
    }
}

int python_distance(struct python *python, const json_t *items, size_t from, const char *owner,
                    const json_t *name)
{
    if (!json_is_string(name))
        return 0;
    struct suggestion suggestion = {.wanted = json_string_value(name)};
    for (size_t i = 0; i < json_array_size(items); i++) {
        const char *candidate = get_string(json_array_get(items, i), "c_name");
        if (i == from)
            continue;
        if (glob_match(suggestion.wanted, candidate))
            return (int)i - (int)from;
        suggestion_offer(&suggestion, candidate);
    }
    pass_error(python->pass, name, "%s has no other \"%s\"", owner, suggestion.wanted);
    diag_suggest(python->pass->diag, suggestion.best);
    return 0;
}

void python_set_word(struct python *python, json_t *row, const char *key, const char *word)
{
    set_string(row, key, text_upper(python->pass->arena, word));
    json_object_set_new(row, "is", json_pack("{sb}", word, true));
}

bool python_is(const json_t *row, const char *word)
{
    return get_flag(json_object_get(row, "is"), word);
}

const char *python_identifier(struct python *python, const char *name)
{
    static const char keywords[] = " False None True and as assert async await class def del elif "
                                   "except finally from global import in is lambda nonlocal not or "
                                   "pass raise try with yield ";
    struct arena *arena = python->pass->arena;
    return strstr(keywords, arena_printf(arena, " %s ", name)) ? arena_printf(arena, "%s_", name)
                                                               : name;
}
