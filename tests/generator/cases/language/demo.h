#include <stddef.h>
#include <stdint.h>

#define DEMO_TEXT "a \"$\"\n"
#define DEMO_HALF 0.5
#define DEMO_WHOLE 2.0f
#define DEMO_END ((void *)-1)
#define DEMO_LONG 1.0L

typedef enum demoStatus { DEMO_OK, DEMO_BAD, DEMO_WORSE = 1 } demoStatus;
#define DEMO_OK DEMO_OK
typedef struct demoThing *demoHandle;
typedef void demoCallback(void *data, const char *text);
typedef int (*demoPrinter)(const char *format, ...);
typedef long double demoWide;

/* A tag, a typedef and a function that all want one name. */
struct demoStat { int type, Type; };
typedef float demoStat;
typedef struct demoNode *demoLink;
struct demoNode { demoLink next; struct demoStat *stats[2]; char rest[]; };

typedef struct {
    char kind;
    union {
        int32_t id;
        struct { uint16_t low, high; };
        double weight;
    };
    union { char letter; uint16_t code[3]; } named;
    demoWide wide;
    demoCallback *callback;
    demoPrinter print;
} demoMixed;

struct demoAligned { _Alignas(64) uint64_t words[2]; };
struct demoHolder { char first; struct demoAligned held; };
struct __attribute__((packed)) demoPacked { char first; int32_t second; char third; };
struct demoBits { char before; unsigned a : 3; unsigned : 2; int b : 7; _Bool c : 1; int after; };

demoStatus demoCreate(demoHandle *handle, int ref);
demoStatus demoDestroy(demoHandle handle);
demoStatus demoListen(demoHandle handle, demoCallback *func, void *data);
demoStatus demoRead(const int range[], size_t count, float *values, int *type, void *raw);
demoStatus demoScatter(uint64_t *targets, const size_t *sizes, size_t count);
typedef union { float real; double wide; } demoNumber;
demoStatus demoPassNumber(demoNumber number);
demoStatus demoPassPacked(struct demoPacked packed);
demoStatus demoPassBits(struct demoBits bits);
demoStatus demoRound(demoWide value);
demoStatus demoRoundInPlace(demoWide *value);
