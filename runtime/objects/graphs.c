/* The library's call has already succeeded, so running out of memory here cannot refuse it. An
 * object that cannot be noted is held for good instead. */
#include "graphs.h"

#include "../base/hooks.h"
#include "../base/process.h"
#include "../loading/driver.h"
#include "allocations.h"
#include "ownership.h"
#include "shortcuts.h"

#include <string.h>

enum { RECENT_USES = 8 };

/* Addresses that a thread has dealt with for one bundle. A capture names the same few again and
 * again, and to find that one lies in no allocation takes dozens of look-ups. */
struct recent_uses {
    uint64_t bundle, edition;
    size_t count, next;
    struct span {
        uint64_t base, size;
    } spans[RECENT_USES];
};

atomic_bool csm_work_matters, csm_any_graph_memory;

CSM_PER_THREAD(struct recent_uses, own_recent_uses)
CSM_PER_THREAD(uint64_t, ending_capture)
CSM_PER_THREAD(bool, has_captured_free)

void csm_work_begin_captured(cushim_work *work, cushim_driver *driver, uint64_t stream,
                             const struct capture_state *capture)
{
    *work = (cushim_work){.driver = driver,
                          .target = INTO_CAPTURE,
                          .graph = capture->graph,
                          .stream = stream,
                          .capture = capture->id,
                          .is_open = capture->is_open,
                          .bundle = csm_bundle_id_of_capture(capture->id)};
}

bool csm_work_in_capture(cushim_work *work, cushim_driver *driver, uint64_t stream)
{
    struct capture_state capture;
    csm_capture_state(driver, stream, &capture);
    csm_work_begin_captured(work, driver, stream, &capture);
    return capture.graph != 0;
}

static uint64_t handle_of(cushim_ref ref)
{
    struct cushim_record *record = csm_record_lock(ref);
    uint64_t handle = record ? record->value : 0;
    if (record)
        csm_record_unlock(record);
    return handle;
}

void csm_work_in_node(cushim_work *work, cushim_driver *driver, enum work_target target,
                      uint64_t graph, uint64_t node)
{
    *work = (cushim_work){.driver = driver,
                          .target = target,
                          .graph = graph,
                          .node = node,
                          .bundle = csm_bundle_new_id()};
    csm_holders_lock();
    work->carrier = csm_whole_of(target == INTO_NODE ? node : graph);
    if (target == INTO_GRAPH)
        csm_part_add(node, 0, work->carrier);
    csm_holders_unlock();
    if (target != INTO_GRAPH && !work->carrier)
        work->target = INTO_UNKNOWN;
    else if (target == INTO_NODE)
        work->graph = handle_of(work->carrier);
}

/* All that is held for good shares one, so that setting a node again and again takes no memory. */
static uint64_t bundle_id_for(const cushim_work *work)
{
    static uint64_t lasting; /* guarded by the holders' lock */
    if (work->target != INTO_UNKNOWN)
        return work->bundle;
    return lasting = lasting ? lasting : csm_bundle_new_id();
}

struct bundle *csm_work_bundle(cushim_work *work)
{
    uint64_t id = bundle_id_for(work);
    struct bundle *bundle = csm_bundle_find(id);
    if (!bundle && (bundle = csm_bundle_new(id)))
        work->is_first = true;
    if (bundle && bundle->unattached) {
        bundle->unattached = false;
        work->is_first = true;
    }
    return bundle;
}

void csm_work_hold(cushim_work *work, cushim_ref ref)
{
    struct view view;
    const struct bundle *known = csm_bundle_find(bundle_id_for(work));
    if (!ref || ref == work->carrier || (known && csm_map_find(&known->contents, ref)) ||
        !csm_hold_if_owned(ref, &view))
        return;
    struct bundle *bundle = csm_work_bundle(work);
    if (bundle && csm_map_add(&bundle->contents, ref))
        bundle->holds_objects = true;
}

static struct recent_uses *recent_uses_of(const cushim_work *work)
{
    struct recent_uses *recent = own_recent_uses();
    uint64_t edition = csm_edition();
    if (recent->bundle != work->bundle || recent->edition != edition) {
        recent->bundle = work->bundle;
        recent->edition = edition;
        recent->count = recent->next = 0;
    }
    return recent;
}

/* A hold on a dead one delays nothing. */
CSM_COLD static void hold_claimants(cushim_work *work, uint64_t address)
{
    uint64_t cursor = 0;
    for (cushim_ref ref; (ref = csm_next_claimant(address, &cursor));)
        csm_work_hold(work, ref);
}

CSM_APART static void use_address(cushim_work *work, struct recent_uses *recent, uint64_t value)
{
    struct view view;
    struct span span = {value, 1};
    csm_holders_lock();
    enum finding finding =
        csm_may_be_owned_memory(value) ? csm_find_holder(NULL, value, &view) : FOUND_NOTHING;
    if (finding == FOUND_LIKELIEST)
        hold_claimants(work, value);
    if (finding == FOUND_FOR_CERTAIN) {
        span = (struct span){view.value, view.size};
        csm_work_hold(work, view.ref);
    } else {
        cushim_ref whole = csm_whole_of(value);
        csm_work_hold(work, whole ? whole : csm_whole_around(value));
    }
    csm_holders_unlock();
    recent->spans[recent->next++ % RECENT_USES] = span;
    recent->count += recent->count < RECENT_USES;
}

CSM_APART static void use_small_handle(cushim_work *work, uint64_t value)
{
    struct view view;
    if (!csm_registry_find_handle(value, work->context_id, &view))
        return;
    csm_holders_lock();
    csm_work_hold(work, view.ref);
    csm_holders_unlock();
}

static bool is_recent(const struct recent_uses *recent, uint64_t value)
{
    for (size_t i = 0; i < recent->count; i++)
        if (value - recent->spans[i].base < recent->spans[i].size)
            return true;
    return false;
}

static void use_words(cushim_work *work, struct recent_uses *recent, const void *data, size_t size,
                      bool may_be_small)
{
    for (size_t at = 0; data && at + sizeof(uint64_t) <= size; at += sizeof(uint64_t)) {
        uint64_t word;
        memcpy(&word, (const char *)data + at, sizeof word);
        if (word < SMALLEST_ADDRESS) {
            if (may_be_small && word && work->context_id)
                use_small_handle(work, word);
        } else if (word <= LARGEST_ADDRESS && !is_recent(recent, word)) {
            use_address(work, recent, word);
        }
    }
}

CSM_APART void csm_work_use(cushim_work *work, const void *data, size_t size, bool may_be_small)
{
    use_words(work, recent_uses_of(work), data, size, may_be_small);
}

void csm_work_use_arguments(cushim_work *work, const struct signature *signature,
                            const void *const *arguments)
{
    struct recent_uses *recent = recent_uses_of(work);
    for (uint32_t i = 0; i < signature->total; i++)
        use_words(work, recent, arguments[i], signature->slots[i].size, true);
}

void csm_work_note_memory(cushim_work *work, const cushim_kind *kind, uint64_t address,
                          uint64_t size)
{
    static uint64_t notes; /* guarded by the holders' lock */
    csm_watch_work();
    csm_any_graph_memory = true;
    *has_captured_free() = !size && work->target == INTO_CAPTURE;
    csm_holders_lock();
    struct bundle *bundle = address ? csm_work_bundle(work) : NULL;
    struct map_entry *entry = bundle ? csm_map_add(&bundle->memory, address) : NULL;
    if (entry) {
        entry->value = size;
        bundle->memory_kind = kind;
        bundle->memory_order = ++notes;
        bundle->changes_memory = true;
        struct holder *carrier = csm_holder_find(csm_whole_of(work->graph));
        if (carrier)
            carrier->allocates = true;
    }
    csm_holders_unlock();
}

bool csm_free_was_captured(void)
{
    bool was = *has_captured_free();
    *has_captured_free() = false;
    return was;
}

static struct context *context_of_exec(cushim_ref exec)
{
    struct cushim_record *record = csm_record_lock(exec);
    if (!record)
        return NULL;
    struct context *context = record->listed ? csm_context_get(record->context) : NULL;
    csm_record_unlock(record);
    return context;
}

/* The node's earlier bundle, if it was made for this very graph, leaves it. One of a child graph
 * may be another node's, which had the same handle and went with that child. */
static struct bundle replaced_by(const cushim_work *work, const struct holder *carrier)
{
    const struct map_entry *entry =
        work->target == INTO_NODE && carrier ? csm_map_find(&carrier->bundles, work->node) : NULL;
    const struct bundle *earlier = entry ? csm_bundle_find(entry->value) : NULL;
    return earlier && !earlier->let_go_by_driver && earlier->graph == work->graph
               ? *earlier
               : (struct bundle){0};
}

/* For want of memory, nothing may have got into it. */
static void discard_if_empty(cushim_work *work)
{
    dead_bundles dead = NULL;
    csm_holders_lock();
    struct bundle *bundle = csm_bundle_find(work->bundle);
    if (!bundle->contents.count && !bundle->memory.count) {
        work->is_first = false;
        bundle->stranded = true;
        csm_bundle_unclaim(bundle, &dead);
    }
    csm_holders_unlock();
    csm_bundles_bury(dead);
}

int csm_work_finish(cushim_work *work, uint64_t *user_object)
{
    if (work->target == INTO_UNKNOWN)
        return 0;
    if (work->is_first)
        discard_if_empty(work);
    if (!work->is_first && (work->target == INTO_CAPTURE || work->target == INTO_GRAPH))
        return 0;
    int status = 0;
    if (work->is_first && work->target != INTO_EXEC)
        status = csm_bundle_attach(work->driver, work->bundle, work->graph, user_object);

    dead_bundles dead = NULL;
    csm_holders_lock();
    struct bundle *bundle = work->is_first ? csm_bundle_find(work->bundle) : NULL;
    if (work->target == INTO_CAPTURE)
        work->carrier = csm_whole_of(work->graph);
    struct holder *carrier =
        bundle ? csm_holder_get(work->carrier) : csm_holder_find(work->carrier);
    if (bundle && work->target == INTO_EXEC) {
        bundle->stranded = true;
        struct context *context = context_of_exec(work->carrier);
        csm_bundle_runs_in(bundle, context);
        csm_context_put(context);
    }
    const struct bundle replaced = replaced_by(work, carrier);
    if (carrier)
        csm_bundle_carry(carrier, work->node ? work->node : work->bundle, bundle, &dead);
    if (bundle)
        csm_bundle_unclaim(bundle, &dead);
    csm_holders_unlock();

    if (replaced.user_object)
        csm_detach_from_graph(work->driver, replaced.graph, replaced.user_object);
    csm_bundles_bury(dead);
    return status;
}

void csm_foreign_capture_ends(cushim_driver *driver, cushim_stream stream)
{
    struct capture_state capture;
    csm_capture_state(driver, csm_stream_handle(driver, stream), &capture);
    *ending_capture() = capture.id;
}

uint64_t csm_foreign_capture_id(void)
{
    return *ending_capture();
}

void csm_graph_captured(uint64_t graph, uint64_t capture_id)
{
    dead_bundles dead = NULL;
    csm_holders_lock();
    struct bundle *bundle = csm_bundle_find(csm_bundle_id_of_capture(capture_id));
    struct holder *carrier = bundle ? csm_holder_get(csm_whole_of(graph)) : NULL;
    if (carrier)
        csm_bundle_carry(carrier, bundle->id, bundle, &dead);
    csm_holders_unlock();
}

static bool is_exec(cushim_ref ref)
{
    struct cushim_record *record = csm_record_lock(ref);
    if (!record)
        return false;
    bool dies_with_a_context = record->kind->fate == CUSHIM_CONTEXT_DIES;
    csm_record_unlock(record);
    return dies_with_a_context;
}

static void include_graph(cushim_work *work, uint64_t graph)
{
    const struct holder *child = csm_holder_find(csm_whole_of(graph));
    if (!child)
        return;
    CSM_EACH_ENTRY (entry, &child->dependencies)
        csm_work_hold(work, entry->key);
    CSM_EACH_ENTRY (entry, &child->bundles) {
        /* A graph may be given a copy of one of its own child graphs, and cycles must not arise. */
        struct bundle *inner = entry->value != work->bundle ? csm_bundle_find(entry->value) : NULL;
        struct bundle *bundle = inner ? csm_work_bundle(work) : NULL;
        if (!inner || (bundle && csm_map_find(&bundle->contents, inner->id)))
            continue;
        inner->claims++;
        if (bundle && csm_map_add(&bundle->contents, inner->id)) {
            bundle->holds_objects |= inner->holds_objects;
            bundle->changes_memory |= inner->changes_memory;
        }
    }
}

void cushim_work_includes(cushim_work *work, uint64_t graph)
{
    csm_holders_lock();
    include_graph(work, graph);
    csm_holders_unlock();
}

void cushim_graph_copied(cushim_library *library, uint64_t copy, uint64_t graph)
{
    csm_set_up();
    dead_bundles dead = NULL;
    csm_holders_lock();
    const struct holder *from = csm_holder_find(csm_whole_of(graph));
    /* The driver's copy lacks dependencies, and what a child graph's parent keeps on its behalf. */
    bool needs_more = from && (from->dependencies.count || from->handle != graph);
    cushim_ref ref = csm_whole_of(copy);
    struct holder *to = from && from->bundles.count ? csm_holder_get(ref) : csm_holder_find(ref);
    if (to && to != from) {
        /* The new ones first, since they may be the same. */
        struct holder before = {.bundles = to->bundles};
        to->bundles = (struct map){0};
        to->allocates = false;
        to->is_exec = is_exec(ref);
        struct context *context = to->is_exec ? context_of_exec(ref) : NULL;
        for (struct map_entry *each = NULL; from && (each = csm_map_next(&from->bundles, each));) {
            struct bundle *bundle = csm_bundle_find(each->value);
            csm_bundle_carry(to, each->value, bundle, &dead);
            csm_bundle_runs_in(bundle, context);
        }
        csm_context_put(context);
        csm_bundles_drop_all(&before, false, &dead);
    }
    csm_holders_unlock();

    if (csm_checking() && is_exec(ref))
        csm_hooks.exec_made(library, ref, graph);
    cushim_driver *driver = needs_more && ref ? csm_driver_of(library) : NULL;
    if (driver) {
        cushim_work work;
        csm_work_in_node(&work, driver, is_exec(ref) ? INTO_EXEC : INTO_GRAPH, copy, 0);
        cushim_work_includes(&work, graph);
        csm_work_finish(&work, &(uint64_t){0});
    }
    csm_bundles_bury(dead);
}
