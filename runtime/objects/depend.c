#include "depend.h"

#include "../base/errors.h"
#include "../base/thread.h"
#include "../closures/closures.h"
#include "bundles.h"
#include "ownership.h"
#include "teardown.h"

#include <stdlib.h>

static void let_go_of_dependencies(struct holder *holder)
{
    CSM_EACH_ENTRY (entry, &holder->dependencies)
        csm_unhold(entry->key);
    csm_map_free(&holder->dependencies);
    free(holder);
}

static void drop_and_let_go(void *retired)
{
    struct holder *holder = retired;
    holder->drop(holder->data);
    let_go_of_dependencies(holder);
}

/* A binding's own data is destroyed by its drop, which is still to come, and may be queued. */
static bool hand_to_drop(struct holder *holder)
{
    struct closure *closure = csm_closure_lock(holder->own_data);
    if (!closure)
        return false;
    bool is_to_come = closure->drop && !closure->dropped;
    if (is_to_come) {
        holder->drop = closure->drop;
        holder->data = closure->data;
        closure->drop = drop_and_let_go;
        closure->data = holder;
    }
    csm_closure_unlock(closure);
    return is_to_come;
}

void csm_holder_retire(cushim_ref ref, bool destroyed)
{
    dead_bundles dead = NULL;
    csm_holders_lock();
    struct holder *holder = csm_holder_take(ref);
    if (holder)
        csm_bundles_drop_all(holder, holder->is_exec && !destroyed, &dead);
    csm_holders_unlock();
    if (holder && !hand_to_drop(holder))
        let_go_of_dependencies(holder);
    csm_bundles_bury(dead);
}

void csm_abandon_data_of(cushim_ref user)
{
    struct map dependencies = {0};
    csm_holders_lock();
    struct holder *holder = csm_holder_find(user);
    if (holder) {
        dependencies = holder->dependencies;
        holder->dependencies = (struct map){0};
    }
    csm_holders_unlock();
    CSM_EACH_ENTRY (entry, &dependencies) {
        struct cushim_record *used = csm_record_lock(entry->key);
        if (!used)
            continue;
        cushim_ref data = used->inert && used->kind->role == CUSHIM_ROLE_HANDLE ? used->closure : 0;
        csm_record_unlock(used);
        csm_closure_abandon(data);
        csm_unhold(entry->key);
    }
    csm_map_free(&dependencies);
}

/* A walk over all that something keeps alive. */
struct reach_search {
    struct view wanted;
    struct map seen;
    uint64_t *stack;
    size_t depth, room;
    bool found, out_of_memory;
};

static void reach(struct reach_search *search, uint64_t id)
{
    if (!id || csm_map_find(&search->seen, id))
        return;
    if (search->depth == search->room) {
        uint64_t *larger = realloc(search->stack, (2 * search->room + 8) * sizeof *larger);
        search->out_of_memory |= !larger;
        if (!larger)
            return;
        search->stack = larger;
        search->room = 2 * search->room + 8;
    }
    search->out_of_memory |= !csm_map_add(&search->seen, id);
    search->stack[search->depth++] = id;
}

/* A context's release waits for its owned objects, as if each held it. */
static bool keeps_context(const struct cushim_record *record, const struct view *context)
{
    return csm_is_context(context->kind) && !csm_is_context(record->kind) &&
           record->ownership != UNOWNED && record->context &&
           record->context->handle == context->context_handle;
}

static void reach_what_it_holds(struct reach_search *search, uint64_t id)
{
    const struct bundle *bundle = csm_bundle_find(id);
    const struct holder *holder = csm_holder_find(id);
    for (struct map_entry *each = NULL; bundle && (each = csm_map_next(&bundle->contents, each));)
        reach(search, each->key);
    for (struct map_entry *each = NULL;
         holder && (each = csm_map_next(&holder->dependencies, each));)
        reach(search, each->key);
    for (struct map_entry *each = NULL; holder && (each = csm_map_next(&holder->bundles, each));)
        reach(search, each->value);

    struct cushim_record *record = csm_record_lock(id);
    if (!record)
        return;
    cushim_ref parent = record->ownership != UNOWNED ? record->parent : 0;
    search->found |= id == search->wanted.ref || keeps_context(record, &search->wanted);
    csm_record_unlock(record);
    reach(search, parent);
}

/* No walk can find what nothing but the caller holds. That keeps a growing chain linear. */
static bool may_be_reached(const struct view *user)
{
    struct cushim_record *record = csm_record_lock(user->ref);
    if (!record)
        return true;
    bool is_held = record->holds > 1;
    csm_record_unlock(record);
    return is_held || csm_is_context(user->kind);
}

/* With the lock. Returns why not, or NULL. */
static const char *add_dependency(const struct view *user, cushim_ref used, bool *is_new)
{
    struct holder *holder = csm_holder_get(user->ref);
    if (!holder)
        return "out of memory, or the user has just been destroyed";
    if (csm_map_find(&holder->dependencies, used))
        return NULL;

    struct reach_search search = {.wanted = *user};
    if (may_be_reached(user))
        reach(&search, used);
    while (search.depth && !search.found && !search.out_of_memory)
        reach_what_it_holds(&search, search.stack[--search.depth]);
    csm_map_free(&search.seen);
    free(search.stack);
    if (search.found)
        return "that would make a cycle: what is to be used already keeps its user alive";
    *is_new = !search.out_of_memory && csm_map_add(&holder->dependencies, used);
    return *is_new ? NULL : "out of memory";
}

cushim_status cushim_depend(cushim_ref user, cushim_ref used)
{
    struct view of_user, of_used;
    if (csm_ref_in(POOL_CLOSURES, user) || csm_ref_in(POOL_CLOSURES, used))
        return csm_fail(0, "cushim_depend: a ref is a closure's, not an object's");
    if (!csm_hold_until_swept(user, &of_user))
        return csm_explain_gone(user);
    if (!csm_hold_owned(used, &of_used)) {
        csm_unhold(user);
        return csm_explain_gone(used);
    }

    bool is_new = false;
    csm_holders_lock();
    const char *why_not = add_dependency(&of_user, used, &is_new);
    csm_holders_unlock();
    if (!is_new)
        csm_unhold(used);
    csm_unhold(user);
    return why_not ? csm_fail(0, "cushim_depend: %s", why_not) : CUSHIM_OK;
}
