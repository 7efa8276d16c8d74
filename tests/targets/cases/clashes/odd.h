/* Names that Rust, Go, Julia or their templates have a use for, and types that they lack. */
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdarg.h>
#include <wchar.h>
#include <time.h>
#define ODD_BIG 0xFFFFFFFFFFFFFFFFull
#define ODD_NEG (-5)
#define ODD_CHAR 'a'
#define ODD_HIGH ((char)200)
#define ODD_EXP 1e300
#define ODD_FEXP 1e10f
#define ODD_WHOLE 3.0
#define ODD_NZ (-0.0)
#define ODD_UTF "h\xc3\xa9 \xff %d"
#define ODD_EMPTY ""
#define ODD_TRUE ((bool)1)
#define ODD_SIZE ((size_t)-1)
typedef enum { ODD_OK, ODD_FAIL = -1 } oddStatus;
#define ODD_DEFAULT ((oddStatus)-1)
typedef void (*oddHook)(void *);
#define ODD_NO_HOOK ((oddHook)0)
#define ODD_ONE_HOOK ((oddHook)1)
enum oddWords { value, record, Ok, Err, Vec, Result, String, nothing, missing, Int, Type, iota, len, string, name, fmt, runtime, box, closure, argument, unnamed, T, E, init, main_, self_, data, function, f, arguments, cause, status, _under, __two };
typedef int u8, i32, usize, Self, any, byte, int32, Cint, Tuple, Symbol, Copy, Clone, Debug;
typedef struct oddNode { struct oddNode *next; struct oddOther *other; int self, type, end, func, _, String, string, Default; } oddNode;
struct oddOther { oddNode *nodes[2]; oddNode inner; int (*grid)[3]; int cube[2][3][4]; void (*hooks[2])(struct oddOther *); };
struct oddEmpty {};
struct oddZero { int n; int none[0]; };
union oddOne { char c; };
struct oddBits { unsigned type : 3, x : 2, set_x : 2, default_ : 1; oddStatus s : 2; uint64_t wide : 64; int clone : 2; };
struct oddFn { void (*cb)(struct oddFn); };
struct oddVolatile { volatile int a; const int b; _Atomic int c; wchar_t w; FILE *file; struct timespec when; __int128 huge; };
typedef int oddVector __attribute__((vector_size(16)));
struct oddHasVector { char c; oddVector v; };
typedef int oddTriple[3];
typedef void oddVoid;
typedef const void *oddConst;
typedef struct { float x, y; } oddPoint;
typedef struct { double x; char c; } oddPair;
typedef struct oddThing *oddHandle;
typedef oddHandle oddHandle2;
typedef oddPoint (*oddMap)(oddPoint, void *data, bool flag, double d);
oddStatus oddNames(int self, int type, int end, int func, int _, int C, int len, int unsafe, int a0, int status, int err, int value, int Ok, int oddNames, int int32, int u8);
oddStatus oddUnnamed(int, float, const char *);
oddStatus oddArrays(oddTriple t, int m[2][3], const char *const *argv, oddVoid *v, oddConst c);
oddPoint oddSwap(oddPoint p);
oddPair oddPairOf(double x, char c);
bool oddNot(bool b);
double oddHalf(float f);
signed char oddSmall(short s);
const char *oddText(void);
void oddNothing(void);
oddVoid oddNothing2(void);
oddHook oddGetHook(void);
oddHandle2 oddGetHandle(oddHandle2 h);
oddStatus oddLog(const char *format, va_list list);
oddStatus oddPrint(FILE *file, const char *format, ...);
oddStatus oddEach(oddMap map, void *data);
oddStatus oddVec(oddVector v);
oddStatus oddWide(__int128 v);
oddStatus oddComplex(float _Complex z);
oddStatus oddEmptyArg(struct oddEmpty e, int after);
oddStatus oddcase(void); oddStatus Oddcase(void);
oddStatus match(void); oddStatus drop(void); oddStatus load(int x); oddStatus eval(int x); oddStatus include(int x); oddStatus new(int x);
