#include "tally.h"

#include <stdatomic.h>
#include <stdlib.h>

struct tally {
    int total;
    tally_listener listener;
    void *data;
};

static atomic_int live;

tally_status tally_create(tally_handle *tally)
{
    *tally = calloc(1, sizeof **tally);
    live += *tally != NULL;
    return *tally ? TALLY_OK : TALLY_NO_MEMORY;
}

tally_status tally_destroy(tally_handle tally)
{
    free(tally);
    live--;
    return TALLY_OK;
}

tally_status tally_add(tally_handle tally, int amount)
{
    tally->total += amount;
    if (tally->listener)
        tally->listener(tally->data, tally->total);
    return TALLY_OK;
}

tally_status tally_listen(tally_handle tally, tally_listener listener, void *data)
{
    tally->listener = listener;
    tally->data = data;
    return TALLY_OK;
}

tally_status tally_live(int *count)
{
    *count = live;
    return TALLY_OK;
}
