#define DEMO_VERSION 5000
typedef struct thing *thing_t;
typedef unsigned long size_v2, demo_size;
#define demoOpen demoOpen_v4
#define demoTime demoTime_v2
#define demoGone demoGone_v2
#ifdef PER_THREAD
#define demoWait demoWait_v2_ptsz
#else
#define demoWait demoWait_v2
#endif
int demoOpen(thing_t *thing, demo_size size, int flags);
int demoClose(thing_t thing);
int demoClose_v2(thing_t thing, int how);
int demoTime(float *seconds);
int demoWait(int stream, int how);
int demoGone(long how);
