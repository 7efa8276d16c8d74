#ifndef CUSHIM_TESTS_SPEC_TESTS_H
#define CUSHIM_TESTS_SPEC_TESTS_H

#include "fixture.h"
#include "spec/spec.h"

/* The keys that every spec needs. */
#define BASICS "\"format\": 1, \"name\": \"a\", \"headers\": [\"a.h\"], \"library\": \"liba.so.1\""

#endif
