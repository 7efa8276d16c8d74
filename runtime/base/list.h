/* An intrusive list whose members can leave without knowing its head. Guarded by its user. */
#ifndef CUSHIM_LIST_H
#define CUSHIM_LIST_H

#include <stddef.h>

struct member {
    struct member *next;
    struct member **place; /* what points here; NULL outside a list */
};

static inline void csm_list_add(struct member **head, struct member *member)
{
    member->next = *head;
    member->place = head;
    if (*head)
        (*head)->place = &member->next;
    *head = member;
}

/* Does nothing to one that is in no list. */
static inline void csm_list_remove(struct member *member)
{
    if (!member->place)
        return;
    *member->place = member->next;
    if (member->next)
        member->next->place = member->place;
    member->place = NULL;
}

/* Removes the first member and returns it, or NULL. */
static inline struct member *csm_list_take(struct member **head)
{
    struct member *first = *head;
    if (!first)
        return NULL;
    *head = first->next;
    if (first->next)
        first->next->place = head;
    first->place = NULL;
    return first;
}

#endif
