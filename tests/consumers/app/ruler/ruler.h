#ifndef RULER_H
#define RULER_H

typedef enum { RULER_OK, RULER_INVALID, RULER_NO_MEMORY, RULER_ABSENT } ruler_status;

ruler_status ruler_measure(const char *text, int *length);

#endif
