#include "cushim_lib.h"

#include <assert.h>
#include <string.h>

static void add(int item, void *total)
{
    *(int *)total += item;
}

int main(void)
{
    odd_list *list = cushim_odd_list_new(4);
    assert(cushim_odd_list_sum(list) == 10);
    int total = 0;
    cushim_odd_list_each(list, add, &total);
    assert(total == 10);
    cushim_odd_list_free(list);
    assert(cushim_odd_mirror((odd_point){1, 2}).x == 2);
    assert(cushim_odd_pick(1, 2, 3) == 123);

    /* Declared, but not in the library. */
    assert(cushim_odd_absent().y == 0);
    assert(strstr(cushim_last_error(), "odd_absent"));

#ifdef CONFIRMED
    cushim_ref ref;
    list = cushim_odd_list_new_owned(3, &ref);
    assert(cushim_odd_list_sum(list) == 6 && cushim_odd_live_lists() == 1);
    assert(cushim_release(ref) == CUSHIM_OK);
#endif
    assert(cushim_odd_live_lists() == 0);
    return 0;
}
