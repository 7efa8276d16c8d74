#define DEMO_VERSION 12090

int demoBroken(void);
int demoMended(void);
