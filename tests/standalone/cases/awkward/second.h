#ifndef SECOND_H
#define SECOND_H

#ifndef SHARED_POINT_DEFINED
#define SHARED_POINT_DEFINED
typedef struct sharedPoint_st { float x, y; } sharedPoint;
typedef sharedPoint sharedPlace;
#endif

int secondMove(sharedPlace *place);

#endif
