/* How much a test has allocated. */
#ifndef TESTING_HEAP_H
#define TESTING_HEAP_H

#include <malloc.h>
#include <stdlib.h>

/* In bytes. Always 0 if the C library does not tell, or a sanitizer replaces its malloc. */
#ifdef _WIN32
size_t malloc_in_use(void);
#else
static inline size_t malloc_in_use(void)
{
#if !defined(__GLIBC__)
    return 0;
#elif __GLIBC_PREREQ(2, 33)
    struct mallinfo2 heap = mallinfo2();
    return heap.uordblks + heap.hblkhd;
#else
    struct mallinfo heap = mallinfo();
    return (size_t)heap.uordblks + (size_t)heap.hblkhd;
#endif
}
#endif

#endif
