#ifndef DEMO_EXTRA_H
#define DEMO_EXTRA_H
#include "demo.h"
#  include <window/system.h> /* which nobody has,
                                and this comment goes on */
#define DEMO_PLANES 3
typedef enum { DEMO_LEFT = -1, DEMO_RIGHT } demoSide;
typedef struct demoFrame_st {
    WindowId planes[DEMO_PLANES];
} demoFrame;
typedef struct {
    int size;
} demoOptions;
typedef struct demoLink *demoLink;
typedef unsigned short demoDepth;
typedef void (*demoDone)(demoSide side, const demoFrame *frame);

demoStatus demoShow(demoDevice device, WindowId window, demoFrame frame, const demoSide side);
demoStatus demoTune(const demoOptions *options, const demoDepth depths[2], demoDone done);
demoLink demoConnect(const demoLink other);
#ifdef BY_VALUE
demoStatus demoApply(demoOptions options);
#endif
#ifdef BROKEN
demoStatus demoClose(WindowManager manager);
#endif
#endif
