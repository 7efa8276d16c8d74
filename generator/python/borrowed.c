/* The names of a module that its header does not declare: the classes that it shares with the
 * driver's module, those for macros, and functions that are written in Python. */
#include "python/python.h"

#include <string.h>

json_t *python_driver_type(struct python *python, const char *name, const json_t *at)
{
    if (!get_flag(python->section, "driver_module")) {
        pass_error(python->pass, at, "%s is the driver's class, which needs \"driver_module\"",
                   name);
        return NULL;
    }
    json_t *row = get_named(json_object_get(python->output, "borrowed"), name);
    if (!row)
        append_to(python->output, "borrowed",
                  row = json_pack("{sssssb}", "name", name, "id", name, "is_borrowed", true));
    return row;
}

void python_add_base(struct python *python, json_t *row)
{
    const json_t *rule =
        json_object_get(json_object_get(python->section, "types"), get_string(row, "id"));
    if (get_string(rule, "base"))
        json_object_set(row, "base", python_driver_type(python, get_string(rule, "base"), rule));
}

static void add_aliases(struct python *python)
{
    const char *name = NULL;
    json_t *meaning = NULL;
    json_object_foreach (json_object_get(python->section, "aliases"), name, meaning) {
        json_t *row = python_named_type(python, json_string_value(meaning), meaning);
        if (get_flag(row, "has_class") || get_flag(row, "is_borrowed"))
            python_add_member(python, name, "class", row);
        else if (python_is(row, "int") || python_is(row, "address"))
            python_number_class(python, name, row);
        else if (row)
            pass_error(python->pass, meaning, "an alias is of a class, an integer or an address");
    }
}

void python_add_borrowed_names(struct python *python)
{
    const json_t *driver = json_object_get(python->pass->spec, "driver");
    const char *module = get_string(python->section, "driver_module");
    if (module && !get_string(driver, "name"))
        pass_error(python->pass, python->section, "\"driver_module\" needs a \"driver\" section");
    else if (module)
        json_object_set_new(
            python->output, "driver_module",
            json_pack("{ssss}", "module", module, "library", get_string(driver, "name")));
    add_aliases(python);

    json_t *names = NULL, *name = NULL;
    size_t i = 0;
    json_object_foreach (json_object_get(python->section, "written"), module, names)
        json_array_foreach (names, i, name)
            append_to(python->output, "written",
                      json_pack("{sOss}", "name", name, "module", module));
}
