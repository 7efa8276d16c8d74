#ifndef DEMO_ALL_VERSIONS
#define demoCount demoCount_v3
#endif
int demoCount_v3(long *count);
#ifdef DEMO_ALL_VERSIONS
int demoCount_v2(int *count);
int demoCount(short *count);
#endif
