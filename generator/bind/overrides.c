/* A bundled spec may come to track a function that a spec which extends it has tracked all along,
 * under a kind of its own. That spec must keep working, so the bundled kind gives way. */
#include "bind/bind.h"
#include "spec/spec.h"

static const char *name_of(const json_t *pair)
{
    return get_string(json_object_get(pair, "function"), "name");
}

/* Maps the name of each function in such a list of the user's to the place of its kind. */
static json_t *claimed_by_user(const struct pass *pass, const json_t *kinds, const char *list)
{
    json_t *claims = json_object(), *kind, *pair;
    size_t i, j;
    json_array_foreach (kinds, i, kind)
        json_array_foreach (json_object_get(kind, list), j, pair)
            if (!pass_is_bundled(pass, json_object_get(pair, "entry")))
                set_integer(claims, name_of(pair), (json_int_t)i);
    return claims;
}

/* Its objects would be destroyed without its knowledge, so it can track none. */
static void retire(struct pass *pass, json_t *kind, json_t *successor)
{
    json_t *index = json_object_get(pass->model, "kind_of_type"), *type;
    size_t i;
    json_array_foreach (json_object_get(kind, "handle_types"), i, type)
        json_object_set(index, json_string_value(type), successor);
    json_object_set(kind, "creates", json_array());
    json_object_set(kind, "destroys", json_array());
}

void yield_to_users_kinds(struct pass *pass)
{
    if (pass->source->files.count == 0)
        return;
    const json_t *kinds = json_object_get(pass->model, "kinds");
    const json_t *creates = claimed_by_user(pass, kinds, "creates");
    const json_t *destroys = claimed_by_user(pass, kinds, "destroys");
    size_t i, j;
    json_t *kind, *pair;
    json_array_foreach (kinds, i, kind) {
        json_t *kept = json_array();
        json_array_foreach (json_object_get(kind, "creates"), j, pair)
            if (!json_object_get(creates, name_of(pair)) ||
                !pass_is_bundled(pass, json_object_get(pair, "entry")))
                json_array_append(kept, pair);
        json_object_set(kind, "creates", kept);

        const json_t *own = json_object_get(kind, "destroys");
        json_array_foreach (own, j, pair) {
            json_t *place = json_object_get(destroys, name_of(pair));
            const json_t *other = json_array_get(kinds, (size_t)json_integer_value(place));
            if (place && pass_is_bundled(pass, json_object_get(pair, "entry")) &&
                !member_is(other, "space", get_string(kind, "space")))
                retire(pass, kind, place);
        }
    }
}
