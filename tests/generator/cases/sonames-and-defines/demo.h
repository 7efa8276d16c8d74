#define DEMO_VERSION 13020
#define DEMO_MAJOR 9

#if FROM_SPEC && FLAG && REPLACED == 2
int demoDefined(void);
#endif
