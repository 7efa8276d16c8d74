/* PRIVATE REMARK, which no output may repeat. */
#pragma once

#define AWKWARD_VERSION 3

#include "shared.h"

#include <stdarg.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/stat.h>
#include <time.h>

struct awkwardOpaque;
typedef struct awkwardOpaque *awkwardHandle;
typedef struct { int behind_a_pointer; } *awkwardPointer;
typedef struct { int value; } awkwardNameless, *awkwardNamelessPointer, awkwardNamelessPair[2];
typedef const struct { int value; } awkwardConstant;

typedef struct {
    char kind;
    union {
        int32_t id;
        struct { uint16_t low, high; };
        struct { unsigned flag : 1, rest : 9; };
        double weight;
    };
    const struct { char tag; uint64_t payload[2][3]; } nested[2];
    struct { short x, y; } from, to;
    struct awkwardInner { long held; } inner;
    enum { AWKWARD_INNER = 3 } choice;
} awkwardMixed;

struct awkwardBits { unsigned a : 3; unsigned : 2; int b : 7; unsigned : 0; uint8_t c : 1; uint64_t d : 61; bool e : 1; };
struct __attribute__((packed)) awkwardPacked { char first; int32_t second; unsigned a : 5, b : 30; struct { char c; int i; } plain; };
struct awkwardOnePacked { char first; int32_t second __attribute__((packed)); char third; double fourth; };
struct __attribute__((packed, aligned(4))) awkwardPackedAligned { char first; double second; };
#pragma pack(push, 2)
struct awkwardPackedByTwo { char first; union { double second; char other; }; };
#pragma pack(pop)
struct awkwardAlignedField { char first; __attribute__((aligned(64))) char second; };
struct awkwardAlignedFirst { __attribute__((aligned(128))) uint64_t words[4]; };
struct __attribute__((aligned(16))) awkwardAligned { float x; };
struct __attribute__((packed)) awkwardSqueezed { char first; struct awkwardAligned second; };
typedef struct { char byte; } awkwardRaised __attribute__((aligned(32)));
typedef int awkwardWideInt __attribute__((aligned(16)));
typedef long long awkwardLooseLong __attribute__((aligned(4)));
struct awkwardTypedefs { char first; awkwardLooseLong second; awkwardWideInt third; awkwardRaised fourth; };
typedef float awkwardVector __attribute__((vector_size(16)));

typedef struct awkwardList awkwardList;
typedef void (*awkwardVisit)(awkwardList *list, struct awkwardOpaque *owner);
struct awkwardList { awkwardList *next; struct awkwardLater *later; awkwardVisit visit; int tail[]; };
struct awkwardLater { struct awkwardAligned held; awkwardVector vector; };
typedef int awkwardFunction(const char *format, ...);
union awkwardValue { float real; void (*(*choose)(int code))(struct awkwardLater later); int (*rows)[4]; };
struct awkwardKeywords { int class; struct { int inside; } new; _Bool truth; };

typedef __builtin_va_list awkwardArguments;
struct awkwardSystem { FILE *file; va_list list; awkwardArguments more; struct tm when; struct stat status; size_t size; };

enum awkwardWide { AWKWARD_LOW = 1, AWKWARD_HIGH = 0xffffffffu };
enum awkwardHuge { AWKWARD_GREATEST = 0xffffffffffffffffull };
enum __attribute__((packed)) awkwardSmall { AWKWARD_TINY = 200 };
typedef enum { AWKWARD_LEAST = -2147483647 - 1, AWKWARD_NEXT } awkwardSigned;
enum { AWKWARD_FREE = 7 };

#define awkwardOldName awkwardMixed
#define AWKWARD_NEXT AWKWARD_NEXT
#define AWKWARD_ALIAS (AWKWARD_NEXT)
#define AWKWARD_HANDLE ((awkwardHandle)0x2)
#define AWKWARD_ALL_ONES ((void *)-1)
#define AWKWARD_NEGATIVE ((short)-1)
#define AWKWARD_MASK (1u << 31)
#define AWKWARD_SIZE sizeof(awkwardMixed)
#define AWKWARD_LONGEST UINT64_MAX
#define AWKWARD_SHORTEST INT64_MIN
#define AWKWARD_FLOAT 0.1f
#define AWKWARD_DOUBLE (-1.0 / 3)
#define AWKWARD_WHOLE 2.0
#define AWKWARD_TEXT "a \"b\"\n" "*/"
static const short AWKWARD_STATIC = 7;

int awkwardLog(FILE *stream, const char *format, va_list arguments);
sharedPoint awkwardPass(awkwardMixed mixed, struct awkwardPacked packed, sharedPoint point);
int awkwardWalk(struct awkwardOpaque *owner, const int (*rows)[4], bool deep);
