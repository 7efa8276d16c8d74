#define DEMO_VERSION 1000
#define DEMO_LIMIT 8
#define DEMO_BECOMES_ENUMERATOR 3
typedef enum { DEMO_SAME, DEMO_MOVED, DEMO_DROPPED } demoMode;
typedef int demoHandle;
typedef void (*demoCallback)(int code);

struct demoGrows { int first; };
struct demoReordered { int a, b; struct { short deep; } inner; };
struct demoReserved { int used; int reserved[3]; };
struct demoWrapped { int id; };

int demoUnchanged(struct demoGrows *grows);
int demoRemoved(void);
int demoRenamed(void);
int demoRenamedGently(void);
int demoVersioned(int size);
int demoTypedefWidens(demoHandle handle);
int demoLosesConst(const char *text);
int demoGainsConst(char *text);
int demoAging(void);
int demoTurnsVariadic(int count);
