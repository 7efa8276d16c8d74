#define DEMO_VERSION 5000
int demoOpen(int flags);
