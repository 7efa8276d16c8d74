#pragma once

#define OTHER_CONSTANT 2
typedef enum { OTHER_INNER } otherInner;
typedef struct { otherInner inner; } otherReached;
typedef struct { int unused; } otherUnreached;
int otherFunction(otherUnreached *unreached);
