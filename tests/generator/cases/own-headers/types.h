#define DEMO_SHARED 3
#define UNRELATED 4
typedef int demoShared;
typedef int unrelated;
