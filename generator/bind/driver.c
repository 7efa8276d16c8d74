/* The "driver" section: the symbols and numbers through which the runtime drives contexts. They
 * are data, so that the shims of any library can do that without cuda.h. */
#include "bind/bind.h"

static json_t *pairs_of(struct pass *pass, json_t *object)
{
    json_t *pairs = json_array(), *value;
    const char *key;
    json_object_foreach (object, key, value) {
        json_t *pair = named_object(key);
        set_string(pair, "upper_name", text_upper(pass->arena, key));
        json_object_set(pair, "value", value);
        json_array_append(pairs, pair);
    }
    return pairs;
}

void bind_driver(struct pass *pass)
{
    const json_t *section = json_object_get(pass->spec, "driver");
    if (!section)
        return;
    const char *name = get_string(section, "name");
    json_t *driver = named_object(name);
    set_string(driver, "upper_name", text_upper(pass->arena, name));
    set_flag(driver, "is_this_library", member_is(pass->model, "name", name));
    set_string(driver, "soname", text_c_literal(pass->arena, get_string(section, "library")));
    const char *dll = get_string(section, "windows_library");
    if (dll)
        set_string(driver, "dll", text_c_literal(pass->arena, dll));
    set_string(driver, "probe", get_string(section, "probe"));
    static const char *const tables[] = {"operations", "codes", "values"};
    for (size_t i = 0; i < sizeof tables / sizeof *tables; i++)
        json_object_set(driver, tables[i], pairs_of(pass, json_object_get(section, tables[i])));
    json_object_set(driver, "stub", json_object_get(json_object_get(section, "codes"), "stub"));
    json_object_set(pass->model, "driver", driver);
}
