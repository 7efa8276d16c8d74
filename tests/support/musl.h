/* For the few tests in which musl's dynamic loader differs. It has no macro of its own. */
#ifndef TESTING_MUSL_H
#define TESTING_MUSL_H

#include <stdlib.h>

#if defined(__linux__) && !defined(__GLIBC__)
#define ON_MUSL 1
#else
#define ON_MUSL 0
#endif

#endif
