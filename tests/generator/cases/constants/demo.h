#include <stdint.h>

typedef struct demoStream_st *demoStream;
typedef int demoDevice;
typedef enum { DEMO_FIRST = 4 } demoMode;

#define DEMO_PLAIN 42
#define DEMO_DERIVED (DEMO_PLAIN << 1 | 1) /* a comment; with a semicolon */
#define DEMO_STREAM ((demoStream)0x2)
#define DEMO_CPU ((demoDevice)-1)
#define DEMO_END ((void *)DEMO_PLAIN)
#define DEMO_MODE ((demoMode)5)
#define DEMO_ALIAS DEMO_FIRST
#define DEMO_SIZE sizeof(int32_t[3])
#define DEMO_HUGE UINT64_MAX
#define DEMO_LEAST INT64_MIN
#define DEMO_LETTER 'a'
#define DEMO_REAL 1.5f
#define DEMO_TEXT "a \"b\"\n" "é*/"
static const short DEMO_STATIC = 7;

#define DEMO_REDEFINED 1
#undef DEMO_REDEFINED
#define DEMO_REDEFINED 2

/* None of these is a constant, and none may hide those that follow. */
#define DEMO_EMPTY
#define DEMO_GONE 3
#undef DEMO_GONE
#define DEMO_TYPE unsigned int
#define DEMO_LIST 1, 2
#define DEMO_OPEN (
#define DEMO_OPEN_TOO DEMO_OPEN 1
#define DEMO_OPEN_CALL UINT64_C(
#define DEMO_BEGIN do {
#define DEMO_INITIALIZER {0}
#define DEMO_ATTRIBUTE __attribute__((unused))
#define DEMO_CALL demoUse()
#define DEMO_WHERE __FILE__
#define DEMO_WHEN DEMO_TEXT __TIME__
#define DEMO_CIRCLE DEMO_CIRCLE
#define DEMO_LAST 9

int demoUse(void);
