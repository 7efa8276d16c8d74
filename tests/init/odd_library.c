#include "cases/drafts/no-status/api.h"

#include <stdlib.h>

/* The numbers from 1 to `length`. */
struct odd_list {
    int length;
};

static int live_lists;

odd_list *odd_list_new(int length)
{
    odd_list *list = malloc(sizeof *list);
    if (list) {
        list->length = length;
        live_lists++;
    }
    return list;
}

void odd_list_free(odd_list *list)
{
    live_lists--;
    free(list);
}

int odd_live_lists(void)
{
    return live_lists;
}

int odd_list_sum(const odd_list *list)
{
    return list->length * (list->length + 1) / 2;
}

void odd_list_each(odd_list *list, void (*visit)(int item, void *data), void *data)
{
    for (int item = 1; item <= list->length; item++)
        visit(item, data);
}

odd_point odd_mirror(odd_point point)
{
    return (odd_point){point.y, point.x};
}

int odd_pick(int new, int class, int last)
{
    return 100 * new + 10 * class + last;
}
