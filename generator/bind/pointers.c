/* Finds every way in which a function pointer can enter or leave a function. */
#include "bind/bind.h"

struct search {
    struct pass *pass;
    json_t *paths;
    json_t *entered; /* the records on the way here, since one may point to itself */
    json_t *barren;  /* those known to hold none */
    size_t cycles;
};

static void search_type(struct search *search, const json_t *type, const char *path);

static void search_record(struct search *search, const char *name, const char *path)
{
    bool entered = get_flag(search->entered, name);
    search->cycles += entered;
    if (entered || get_flag(search->barren, name))
        return;
    size_t found = json_array_size(search->paths), cycles = search->cycles, i;
    json_t *field;
    set_flag(search->entered, name, true);
    json_array_foreach (json_object_get(pass_find_record(search->pass, name), "fields"), i, field)
        search_type(search, json_object_get(field, "type"),
                    get_flag(field, "anonymous") ? path
                                                 : arena_printf(search->pass->arena, "%s.%s", path,
                                                                get_string(field, "name")));
    /* In a cycle each record is searched once: that finds every pointer, by one of its paths. */
    if (cycles == search->cycles)
        json_object_del(search->entered, name);
    if (found == json_array_size(search->paths) && cycles == search->cycles)
        set_flag(search->barren, name, true);
}

static void search_type(struct search *search, const json_t *type, const char *path)
{
    for (const json_t *pointee; (pointee = type_pointee(type));)
        type = pointee;
    const char *record = get_string(type, "record");
    if (record)
        search_record(search, record, path);
    else if (member_is(type, "kind", "function"))
        json_array_append(search->paths, json_string(path));
}

json_t *function_pointers_of(struct pass *pass, const json_t *function, json_t *barren)
{
    struct search search = {pass, json_array(), json_object(), barren, 0};
    size_t i;
    json_t *parameter;
    json_array_foreach (json_object_get(function, "parameters"), i, parameter) {
        json_object_clear(search.entered);
        search_type(&search, json_object_get(parameter, "type"), get_string(parameter, "name"));
    }
    return search.paths;
}
