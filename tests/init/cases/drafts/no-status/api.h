/* Whatever a C header may throw at a shim, and no status type. */
#ifndef ODD_H
#define ODD_H

#include <stdarg.h>

typedef struct odd_list odd_list;
typedef struct {
    double x, y;
} odd_point;

odd_list *odd_list_new(int length);
void odd_list_free(odd_list *list);
int odd_list_sum(const odd_list *);
void odd_list_each(odd_list *list, void (*visit)(int item, void *data), void *data);
odd_point odd_mirror(odd_point point);
odd_point odd_absent(void);
int odd_live_lists(void);
int odd_pick(int new, int class, int);
int odd_vsum(int count, va_list items);
int odd_sum(int count, ...);
extern int odd_counter;

#define odd_twice(x) (2 * (x))
static inline int odd_thrice(int x)
{
    return 3 * x;
}

#endif
