/* Invariants: a context that is not dead is in both tables. Unless it is `created`, it is also in
 * the list of its primary context if that lives, and else in `may_be_reset`. */
#include "living.h"

static struct {
    csm_lock lock; /* guards the rest, and the links of each context */
    struct table by_id, by_handle;
    struct link *only_id, *only_handle;
    struct member *may_be_reset, *with_pools;
} living;

void csm_living_start(void)
{
    csm_lock_init(&living.lock);
    csm_table_init(&living.by_id, &living.only_id);
    csm_table_init(&living.by_handle, &living.only_handle);
    living.may_be_reset = living.with_pools = NULL;
}

static uint64_t hash_of_context_id(const struct link *link)
{
    return csm_hash(CSM_CONTAINER(link, struct context, by_id)->id);
}

static uint64_t hash_of_context_handle(const struct link *link)
{
    return csm_hash(CSM_CONTAINER(link, struct context, by_handle)->handle);
}

static struct context *find_id(uint64_t id)
{
    for (struct link *link = *csm_table_chain(&living.by_id, csm_hash(id)); link; link = link->next)
        if (CSM_CONTAINER(link, struct context, by_id)->id == id)
            return CSM_CONTAINER(link, struct context, by_id);
    return NULL;
}

static struct context *unlock_with(struct context *context)
{
    csm_context_get(context);
    csm_unlock(&living.lock);
    return context;
}

struct context *csm_living_add(struct context *fresh, struct context *primary)
{
    csm_acquire(&living.lock);
    struct context *known = find_id(fresh->id);
    if (known)
        return unlock_with(known);
    fresh->primary = csm_context_get(primary);
    csm_table_insert(&living.by_id, &fresh->by_id, csm_hash(fresh->id), hash_of_context_id);
    csm_table_insert(&living.by_handle, &fresh->by_handle, csm_hash(fresh->handle),
                     hash_of_context_handle);
    if (!fresh->created)
        csm_list_add(primary && !primary->dead ? &primary->greens : &living.may_be_reset,
                     &fresh->sibling);
    return unlock_with(fresh);
}

bool csm_living_remove(struct context *context)
{
    csm_acquire(&living.lock);
    bool lived = find_id(context->id) == context; /* else it died, or is a parent process's */
    if (lived) {
        context->dead = true;
        csm_table_remove(&living.by_id, &context->by_id, csm_hash(context->id), hash_of_context_id);
        csm_table_remove(&living.by_handle, &context->by_handle, csm_hash(context->handle),
                         hash_of_context_handle);
        csm_list_remove(&context->sibling);
        csm_list_remove(&context->with_pools);
        for (struct member *green; (green = csm_list_take(&context->greens));)
            csm_list_add(&living.may_be_reset, green);
    }
    csm_unlock(&living.lock);
    return lived;
}

CSM_APART struct context *csm_living_with_id(uint64_t id)
{
    csm_acquire(&living.lock);
    return unlock_with(find_id(id));
}

struct context *csm_living_with_handle(uint64_t handle, uint64_t newest)
{
    struct context *found = NULL;
    csm_acquire(&living.lock);
    for (struct link *link = *csm_table_chain(&living.by_handle, csm_hash(handle)); link;
         link = link->next) {
        struct context *each = CSM_CONTAINER(link, struct context, by_handle);
        if (each->handle == handle && each->id <= newest && (!found || each->id > found->id))
            found = each;
    }
    return unlock_with(found);
}

void csm_living_note_pools(struct context *context)
{
    csm_acquire(&living.lock);
    if (!context->dead && !context->with_pools.place)
        csm_list_add(&living.with_pools, &context->with_pools);
    csm_unlock(&living.lock);
}

struct context *csm_living_with_pools(const struct context *previous)
{
    csm_acquire(&living.lock);
    struct member *next =
        previous && !previous->dead ? previous->with_pools.next : living.with_pools;
    return unlock_with(next ? CSM_CONTAINER(next, struct context, with_pools) : NULL);
}

struct context *csm_living_after(const struct context *previous)
{
    csm_acquire(&living.lock);
    struct member *next =
        previous && !previous->dead ? previous->sibling.next : living.may_be_reset;
    return unlock_with(next ? CSM_CONTAINER(next, struct context, sibling) : NULL);
}
