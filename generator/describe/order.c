/* Lists a unit's enums, records and typedefs so that each follows what it mentions, for a language
 * that reads top to bottom. Only a pointer can mention a record that is still to come, and the
 * field that holds such a pointer is marked "forward". */
#include "describe/describe.h"

struct order {
    const struct description *description;
    json_t *types;
    json_t *declared; /* by ident */
};

static bool is_declared(const struct order *order, const json_t *entity)
{
    return !get_flag(entity, "ident") || get_flag(order->declared, get_string(entity, "ident"));
}

static void declare(struct order *order, const char *key, json_t *entity)
{
    if (is_declared(order, entity))
        return;
    set_flag(order->declared, get_string(entity, "ident"), true);
    /* All three keys are there, so that none is looked up further out. */
    json_t *item = json_pack("{sbsbsb}", "enum", false, "record", false, "typedef", false);
    json_object_set(item, key, entity);
    json_array_append(order->types, item);
}

static bool prepare_type(struct order *order, const json_t *type);

static bool prepare_typedef(struct order *order, json_t *entity)
{
    const json_t *type = json_object_get(entity, "type");
    if (is_declared(order, entity) || get_flag(type, "unspelled"))
        return true;
    if (!prepare_type(order, type))
        return false;
    declare(order, "typedef", entity);
    return true;
}

/* Declares the typedefs that a type mentions. False if it mentions a record that is to come. */
static bool prepare_type(struct order *order, const json_t *type)
{
    if (!type || get_flag(type, "unspelled"))
        return true;
    const char *name = get_string(type, "typedef"), *record = get_string(type, "record");
    json_t *entity = name ? json_object_get(order->description->typedefs, name) : NULL;
    if (get_flag(entity, "ident"))
        return prepare_typedef(order, entity);
    if (record)
        return is_declared(order, json_object_get(order->description->records, record));
    const json_t *parameters = json_object_get(type, "parameters");
    for (size_t i = 0; i < json_array_size(parameters); i++)
        if (!prepare_type(order, json_object_get(json_array_get(parameters, i), "type")))
            return false;
    return prepare_type(order, json_object_get(type, "pointee")) &&
           prepare_type(order, json_object_get(type, "element")) &&
           prepare_type(order, json_object_get(type, "result"));
}

static void declare_record(struct order *order, json_t *record)
{
    size_t i = 0;
    json_t *field = NULL;
    if (is_declared(order, record))
        return;
    json_array_foreach (json_object_get(record, "fields"), i, field) {
        const json_t *type = json_object_get(field, "type"), *held = type;
        while (member_is(held, "kind", "array"))
            held = json_object_get(held, "element");
        if (get_string(held, "record"))
            declare_record(
                order, json_object_get(order->description->records, get_string(held, "record")));
        set_flag(field, "forward", !prepare_type(order, type));
    }
    declare(order, "record", record);
}

void order_types(struct description *description, json_t *unit, json_t *declared)
{
    struct order order = {description, json_array(), declared};
    size_t i = 0;
    json_t *each = NULL;
    json_array_foreach (json_object_get(unit, "enums"), i, each)
        declare(&order, "enum", each);
    json_array_foreach (json_object_get(unit, "records"), i, each)
        if (get_flag(each, "opaque"))
            declare(&order, "record", each);
    json_array_foreach (json_object_get(unit, "records"), i, each)
        declare_record(&order, each);
    json_array_foreach (json_object_get(unit, "typedefs"), i, each)
        prepare_typedef(&order, each);
    json_object_set(unit, "types", order.types);
}
