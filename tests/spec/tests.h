#ifndef CUSHIM_TESTS_SPEC_TESTS_H
#define CUSHIM_TESTS_SPEC_TESTS_H

#include "harness.h"
#include "spec/spec.h"

/* The keys that every spec needs. */
#define BASICS "\"format\": 1, \"name\": \"a\", \"headers\": [\"a.h\"], \"library\": \"liba.so.1\""

void add_loading_tests(TCase *tests);
void add_limit_tests(TCase *tests);
void add_property_tests(TCase *tests);
void add_schema_tests(TCase *tests);

#endif
