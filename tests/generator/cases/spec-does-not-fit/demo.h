#define DEMO_VERSION 12090
#define DEMO_TEXT "text"
typedef enum { DEMO_OK } demoResult;

#define demoAlloc demoAlloc_v2
demoResult demoAlloc(void);
void demoFree(void);
