#include "cushim_lib.h"

#include <assert.h>
#include <string.h>

int main(void)
{
    json_t *value = cushim_json_loads("[\"a\", 42]", 0, NULL);
    assert(strcmp(cushim_json_string_value(cushim_json_array_get(value, 0)), "a") == 0);
    assert(cushim_json_integer_value(cushim_json_array_get(value, 1)) == 42);
    cushim_json_delete(value);
    return 0;
}
