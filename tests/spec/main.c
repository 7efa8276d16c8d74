#include "tests.h"

void add_tests(TCase *tests)
{
    add_loading_tests(tests);
    add_limit_tests(tests);
    add_property_tests(tests);
    add_schema_tests(tests);
}
