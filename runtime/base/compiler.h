/* Everything that the runtime asks of a compiler beyond C11. */
#ifndef CUSHIM_COMPILER_H
#define CUSHIM_COMPILER_H

#include <stdint.h>

/* Around the declarations of each private header. A DLL exports only what it is told to. */
#ifdef __ELF__
#define CSM_PRIVATE_BEGIN _Pragma("GCC visibility push(hidden)")
#define CSM_PRIVATE_END _Pragma("GCC visibility pop")
#else
#define CSM_PRIVATE_BEGIN
#define CSM_PRIVATE_END
#endif

/* Enough for any type that a library passes. MSVC has no max_align_t. */
#define CSM_ANY_ALIGNMENT 16

#ifdef __GNUC__

#if defined(__MINGW32__) && !defined(__clang__)
#define CSM_PRINTF(string, first) __attribute__((format(gnu_printf, string, first)))
#else
#define CSM_PRINTF(string, first) __attribute__((format(printf, string, first)))
#endif
/* With link-time optimisation a hot entry point becomes one function, up to the callees that are
 * cold or kept apart. That takes four times as long to compile, so the build has to ask for it. */
#ifdef CUSHIM_FLATTEN
#define CSM_HOT __attribute__((flatten))
#else
#define CSM_HOT
#endif
#define CSM_APART CSM_HOT __attribute__((noinline))
#define CSM_COLD __attribute__((cold, noinline))
#define CSM_NOINLINE __attribute__((noinline))
#define CSM_CONST __attribute__((const))

/* Each opens the definition of a function that runs as the runtime's file is loaded, or after every
 * exit handler. On Windows the loader's lock is held meanwhile. */
#define CSM_AT_LOAD(name) __attribute__((constructor(101))) static void name(void)
#define CSM_AT_UNLOAD(name) __attribute__((destructor(101))) static void name(void)

/* Windows calls these in the order of their sections. This comes after the destructors of C++. */
#define CSM_TLS_CALLBACK(type, name) \
    __attribute__((used, section(".CRT$XLCZ"))) static const type name##_entry = name

#define csm_prefetch_to_write(address) __builtin_prefetch(address, 1)

/* Not for 0. */
static inline unsigned csm_bit_width(uint64_t value)
{
    return 64 - __builtin_clzll(value);
}

#else

#include <intrin.h>
#include <stdlib.h>

#define CSM_PRINTF(string, first)
#define CSM_HOT
#define CSM_APART __declspec(noinline)
#define CSM_COLD __declspec(noinline)
#define CSM_NOINLINE __declspec(noinline)
#define CSM_CONST

/* The C library calls what this section points to. Whole-program optimisation would drop a pointer
 * that the linker was not told to include. */
#pragma section(".CRT$XCT", read)
#define CSM_AT_LOAD(name)                                                                        \
    static void name(void);                                                                      \
    __pragma(comment(linker, "/include:csm_run_" #name)) __declspec(allocate(".CRT$XCT")) void ( \
        *csm_run_##name)(void) = name;                                                           \
    static void name(void)
#define CSM_AT_UNLOAD(name)  \
    static void name(void);  \
    CSM_AT_LOAD(plan_##name) \
    {                        \
        atexit(name);        \
    }                        \
    static void name(void)

#pragma section(".CRT$XLY", read)
#define CSM_TLS_CALLBACK(type, name)                                                         \
    __pragma(comment(linker, "/include:_tls_used /include:csm_" #name "_entry")) __declspec( \
        allocate(".CRT$XLY")) type const csm_##name##_entry = name

#define csm_prefetch_to_write(address) ((void)(address))

static inline unsigned csm_bit_width(uint64_t value)
{
    unsigned long highest;
    _BitScanReverse64(&highest, value);
    return highest + 1;
}

#endif

#endif
