/* A small library with a handle and a callback. It is as frozen as its shims. */
#ifndef TALLY_H
#define TALLY_H

typedef enum { TALLY_OK, TALLY_INVALID, TALLY_NO_MEMORY, TALLY_ABSENT } tally_status;
typedef struct tally *tally_handle;
typedef void (*tally_listener)(void *data, int total);

tally_status tally_create(tally_handle *tally);
tally_status tally_destroy(tally_handle tally);
tally_status tally_add(tally_handle tally, int amount);
tally_status tally_listen(tally_handle tally, tally_listener listener, void *data);
tally_status tally_live(int *count);

/* Declared, and missing from the library. */
tally_status tally_future(void);

#endif
