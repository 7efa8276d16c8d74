typedef enum { DEMO_OK, DEMO_FAILED } demoStatus;
typedef struct demoDevice *demoDevice;
demoStatus demoOpen(demoDevice *device);
