#include "core/core.h"

#include <stdlib.h>
#include <string.h>

void list_add(struct list *list, void *item)
{
    if (list->count == list->capacity) {
        list->capacity = list->capacity ? 2 * list->capacity : 4;
        list->items = resize(list->items, list->capacity, sizeof *list->items);
    }
    list->items[list->count++] = item;
}

bool list_has(const struct list *list, const void *item)
{
    for (size_t i = 0; i < list->count; i++)
        if (list->items[i] == item)
            return true;
    return false;
}

bool list_remove(struct list *list, const void *item)
{
    for (size_t i = list->count; i-- > 0;) {
        if (list->items[i] == item) {
            list->count--;
            memmove(&list->items[i], &list->items[i + 1], (list->count - i) * sizeof item);
            return true;
        }
    }
    return false;
}

void list_merge(struct list *list, const struct list *other)
{
    for (size_t i = 0; i < other->count; i++)
        if (!list_has(list, other->items[i]))
            list_add(list, other->items[i]);
}

void list_clear(struct list *list)
{
    free(list->items);
    *list = (struct list){0};
}
