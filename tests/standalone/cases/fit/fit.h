#ifndef FIT_H
#define FIT_H

#define FIT_MAJOR 2
#define FIT_VERSION (FIT_MAJOR * 100 + 1)

typedef int fitDevice;
typedef struct fitMember_st { int first; } fitMember;
typedef struct {
    int left, right;
    short narrow;
    long last;
    union { fitMember member; char pad[32]; };
    struct { int x, y; } inner;
    int reserved[2];
} fitOptions;
struct fitAligned { __attribute__((aligned(16))) char bytes[32]; };

int fitRun(fitDevice device, const fitOptions *options, unsigned flags);

#endif
