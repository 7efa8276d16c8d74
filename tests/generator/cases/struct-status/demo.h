typedef enum { DEMO_OK, DEMO_MISSING, DEMO_BAD } demoCode;
typedef struct demoError_st { demoCode code; int detail; } demoError;

demoError demoOpen(void);
struct demoError_st demoClose(void);
long demoCount(void);
long demoCountOwn(void);
void demoCountNothing(void);
const char *demoName(void);
