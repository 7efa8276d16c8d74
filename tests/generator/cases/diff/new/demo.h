#define DEMO_VERSION 2000
#define DEMO_LIMIT 16
typedef enum { DEMO_SAME, DEMO_INSERTED, DEMO_MOVED, DEMO_BECOMES_ENUMERATOR } demoMode;
typedef long long demoHandle;
typedef void (*demoCallback)(int code, void *data);

struct demoGrows { int first, second; };
struct demoReordered { int b, a; struct { unsigned short deep; } inner; };
struct demoReserved { int used; int taken; int reserved[2]; };
struct demoWrapped { union { int id; float other; }; };

int demoUnchanged(struct demoGrows *grows);
#define demoNewName demoRenamed
int demoNewName(void);
#define demoRenamedGently demoBetter
int demoBetter(void);
#define demoVersioned demoVersioned_v2
int demoVersioned(long long size);
int demoTypedefWidens(demoHandle handle);
int demoLosesConst(char *text);
int demoGainsConst(const char *text);
__attribute__((deprecated)) int demoAging(void);
int demoTurnsVariadic(int count, ...);
int demoAdded(void);
