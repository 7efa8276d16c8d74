/* How each system exports the generated entry points. */
#ifndef SIM_EXPORTS_H
#define SIM_EXPORTS_H

#include <stdint.h> /* for __GLIBC__ */

#ifdef _WIN32
#define INTERNAL
#else
#define INTERNAL __attribute__((visibility("hidden")))
#endif

#if defined(__clang__)
#define UNINSTRUMENTED \
    __attribute__((disable_sanitizer_instrumentation, no_sanitize("address", "undefined")))
#else
#define UNINSTRUMENTED __attribute__((no_sanitize("address", "thread", "undefined")))
#endif

/* Exports entry_NAME as NAME; the label gets round cuda.h's macros and prototypes. glibc asks an
 * indirect function's resolver at every dlsym, which is what lets a test hide it. */
#if defined(__GLIBC__) && !defined(NOTHING_IS_HIDDEN)
#define EXPORT(name)                                                                           \
    UNINSTRUMENTED __attribute__((used)) static __typeof__(&entry_##name) resolve_##name(void) \
    {                                                                                          \
        return symbol_hidden[SYMBOL_##name] ? NULL : entry_##name;                             \
    }                                                                                          \
    __typeof__(entry_##name) export_##name __asm__(#name)                                      \
        __attribute__((ifunc("resolve_" #name), visibility("default")))
#elif defined(_WIN32)
#define EXPORT(name)                                      \
    __typeof__(entry_##name) export_##name __asm__(#name) \
        __attribute__((alias("entry_" #name), dllexport))
#else
#define EXPORT(name)                                      \
    __typeof__(entry_##name) export_##name __asm__(#name) \
        __attribute__((alias("entry_" #name), visibility("default")))
#endif

#endif
