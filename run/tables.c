#include "tables.h"

#include <string.h>

bool run_is_called(const struct run_function *function, const char *name)
{
    return strcmp(name, function->family) == 0 || strcmp(name, function->name) == 0 ||
           strcmp(name, function->symbol) == 0;
}

const char *run_enumerator(const struct run_type *type, int64_t value)
{
    for (const struct run_member *member = type->members; member && member->name; member++)
        if ((uint32_t)member->value == (uint32_t)value)
            return member->name;
    return NULL;
}
