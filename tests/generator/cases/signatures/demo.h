#include <stdbool.h>
#include <stddef.h>

#ifdef __cplusplus
#define DEFAULT(value) = value
#else
#define DEFAULT(value)
#endif

typedef struct { char bytes[128]; } demoId;
typedef float demoVector[4];
typedef void demoVisitor(int (*compare)(const void *a, const void *b), void done(int), ...);
typedef int demoPrototype(int from_typedef);

int demoNoPrototype();
void demoUnnamed(int, const char *, int arg0);
void demoKeywords(int class, int new, int new_, bool template);
void demoArrays(const float *const rows[], int fixed[3], double grid[][4], int (*row)[2], demoVector v);
void demoQualified(const volatile int *restrict in, char *const *const out);
demoId demoByValue(demoId id, double _Complex z);
const char *demoText(size_t size DEFAULT(0));
int (*demoRow(void))[2];
__attribute__((deprecated("use another"))) bool demoOld(void);
demoPrototype demoFromTypedef;
int demoTwice(int first_name);
int demoTwice(int second_name);
