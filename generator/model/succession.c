/* The last common pass. It parts the older ABI versions from the header's own functions again, and
 * says how each version relates to releases of the library and of the header:
 *
 *   first_header   the first header that declares its types, if a supported one does not
 *   moved          its public name meant an older version in a supported header
 *   first_version  it is current and has a successor, so a later header will call it _v1
 *   and on each variant:
 *   succession     {since, older, falls_back} for the runtime; `older` is a symbol
 *   former_shim    the name that its shim has when built from a header where it is current
 */
#include "model/steps.h"
#include "support/match.h"

static json_int_t oldest_release(const struct pass *pass)
{
    return get_integer(json_object_get(pass->spec, "versions"), "oldest");
}

static void apply_fallback(struct pass *pass, json_t *function, const json_t *entry)
{
    const char *name = get_string(function, "replaces");
    const json_t *older = name ? pass_find_function(pass, name) : NULL;
    if (older && !same_signature(function, older))
        pass_error(pass, entry, "%s cannot fall back to %s, which takes other arguments",
                   get_string(function, "symbol"), get_string(older, "symbol"));
    else if (!older && !get_flag(entry, "optional"))
        pass_error(pass, entry, "%s has no older version to fall back to",
                   get_string(function, "symbol"));
    set_flag(function, "falls_back", older != NULL);
}

/* An entry's "since" may be later than the driver's: some functions came before their header. */
static void apply_entry(struct pass *pass, const char *pattern, const json_t *entry)
{
    if (!get_flag(entry, "falls_back") && !get_flag(entry, "renamed") && !get_flag(entry, "since"))
        return;
    size_t i;
    json_t *function, *matches = pass_find_matches(pass, pattern, entry);
    json_array_foreach (matches, i, function) {
        bool is_older = get_flag(function, "current") && glob_is_pattern(pattern);
        is_older |= member_is(function, "current", pattern);
        if (get_flag(entry, "falls_back") && !is_older)
            apply_fallback(pass, function, entry);
        if (get_flag(entry, "renamed") && is_older)
            set_integer(function, "replaced_in", get_integer(entry, "renamed"));
        if (get_integer(entry, "since") > get_integer(function, "first_header"))
            set_integer(function, "first_header", get_integer(entry, "since"));
    }
}

static void link_variant(struct pass *pass, const json_t *function, size_t index, json_t *variant)
{
    const char *name = get_string(function, "replaces");
    const json_t *older = name ? pass_find_function(pass, name) : NULL;
    const json_t *twin = json_array_get(json_object_get(older, "variants"), index);
    json_int_t since = get_integer(function, "since");
    if (!twin && since <= oldest_release(pass))
        return;
    json_object_set(variant, "succession",
                    json_pack("{sIsssb}", "since", since, "older",
                              twin ? get_string(twin, "symbol") : "", "falls_back",
                              twin && get_flag(function, "falls_back")));
}

/* Programs built from that header call the shim by the bare symbol's name. */
static void keep_former_names(struct pass *pass, const json_t *function)
{
    json_t *current = pass_find_function(pass, get_string(function, "current"));
    if (get_integer(function, "replaced_in") <= oldest_release(pass))
        return;
    set_flag(current, "moved", true);
    set_flag(pass->model, "has_moved", true);
    size_t i;
    json_t *variant;
    json_array_foreach (json_object_get(function, "variants"), i, variant)
        if (!member_is(variant, "shim_stem", get_string(variant, "symbol")))
            set_string(variant, "former_shim",
                       arena_printf(pass->arena, "%s%s", get_string(pass->model, "prefix"),
                                    get_string(variant, "symbol")));
}

static void place(struct pass *pass, json_t *function)
{
    json_int_t first = get_integer(function, "first_header");
    if (get_integer(function, "since") > first)
        first = get_integer(function, "since");
    /* This header has it, whatever release its typedef names. */
    if (first > get_integer(pass->model, "version"))
        first = get_integer(pass->model, "version");
    json_object_del(function, "first_header");
    if (oldest_release(pass) && first > oldest_release(pass))
        set_integer(function, "first_header", first);
    size_t i;
    json_t *variant;
    json_array_foreach (json_object_get(function, "variants"), i, variant)
        link_variant(pass, function, i, variant);
    if (get_flag(function, "current"))
        keep_former_names(pass, function);
    else if (get_flag(function, "replaced_in") &&
             member_is(function, "family", get_string(function, "symbol")))
        set_flag(function, "first_version", true);
}

void succession_decorate(struct pass *pass)
{
    const char *pattern = NULL;
    json_t *each = NULL;
    json_object_foreach (json_object_get(pass->spec, "functions"), pattern, each)
        apply_entry(pass, pattern, each);

    json_t *all = json_object_get(pass->model, "functions");
    json_t *declared = json_array(), *older = json_array();
    size_t i;
    bool has_succession = false;
    json_array_foreach (all, i, each) {
        place(pass, each);
        json_array_append(get_flag(each, "current") ? older : declared, each);
        has_succession |=
            get_flag(json_array_get(json_object_get(each, "variants"), 0), "succession");
    }
    json_array_foreach (older, i, each)
        json_object_del(pass->functions, get_string(each, "name"));
    json_object_set(pass->model, "all_functions", all);
    json_object_set(pass->model, "functions", declared);
    json_object_set(pass->model, "older", older);
    set_flag(pass->model, "has_succession", has_succession);
    if (oldest_release(pass))
        set_integer(pass->model, "oldest_release", oldest_release(pass));
}
