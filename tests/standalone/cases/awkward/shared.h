#ifndef SHARED_H
#define SHARED_H

#if !defined(SHARED_POINT_DEFINED)
typedef struct sharedPoint_st { float x, y; } sharedPoint;
typedef sharedPoint sharedPlace;
#define SHARED_POINT_DEFINED
#endif

typedef struct { int unused; } sharedOther;

#endif
