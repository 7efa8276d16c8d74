#include <stdint.h>

struct demoOpaque;
typedef struct demoOpaque *demoHandle;
typedef struct { int unnamed_behind_a_pointer; } *demoPointer;

typedef struct {
    char kind;
    union {
        int32_t id;
        struct { uint16_t low, high; };
        double weight;
    };
    struct { char tag; uint64_t payload[2][3]; } nested;
    enum { DEMO_INNER } inner;
} demoMixed;

struct demoAligned { _Alignas(128) uint64_t words[4]; };
typedef struct { char byte; } demoRaised __attribute__((aligned(32)));
struct __attribute__((packed)) demoPacked { char first; int32_t second; };
struct demoBits { unsigned a : 3; unsigned : 2; int b : 7; unsigned : 0; uint8_t c : 1; };
struct demoList { struct demoList *next; struct demoLater *later; int tail[]; };
struct demoLater { struct demoAligned held; };
union demoValue { float real; void (*call)(int code, const char *text); };

enum demoWide { DEMO_LOW = 1, DEMO_HIGH = 0xffffffffu };
typedef enum { DEMO_NEGATIVE = -2, DEMO_NEXT } demoSigned;

int demoUse(demoMixed mixed, demoHandle handle);
