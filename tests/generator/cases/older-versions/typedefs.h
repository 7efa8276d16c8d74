typedef int (*PFN_demoOpen_v1000)(thing_t *thing, unsigned size);
#if SOMETHING_HIDDEN
  typedef int (*PFN_demoOpen_v2000)(thing_t *thing, undeclared size);
#endif
typedef int (*PFN_demoOpen_v3000)(thing_t *out, size_v2 bytes);
typedef int (*PFN_demoOpen_v5000)(thing_t *thing, size_v2 size, int flags);
typedef int (*PFN_demoClose_v1000)(thing_t thing);
typedef int (*PFN_demoClose_v5000)(thing_t thing, int how);
typedef int (*PFN_demoTime_v1000)(float *seconds);
typedef int (*PFN_demoTime_v4500)(float *seconds);
typedef int (*PFN_demoWait_v2500)(int stream);
typedef int (*PFN_demoWait_v2500_ptsz)(int stream);
typedef int (*PFN_demoWait_v3000)(int stream, int how);
typedef int (*PFN_demoWait_v3000_ptsz)(int stream, int how);
typedef int (*PFN_demoGone_v2500)(int how);
typedef int (*PFN_demoGone_v3000)(long how);
