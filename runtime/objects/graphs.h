/* Filling bundles, and following them from graph to graph. */
#ifndef CUSHIM_GRAPHS_H
#define CUSHIM_GRAPHS_H

#include "../loading/driver.h"
#include "bundles.h"
#include "kernels.h"

CSM_PRIVATE_BEGIN

/* The last is a node or an exec that only other code has handled. Nothing will tell of its end, so
 * what it uses is held for good. */
enum work_target { INTO_CAPTURE, INTO_GRAPH, INTO_NODE, INTO_EXEC, INTO_UNKNOWN };

/* Set once anything is owned, or a graph allocates. Until then work needs no attention. */
extern atomic_bool csm_work_matters;

static inline void csm_watch_work(void)
{
    if (!csm_work_matters)
        csm_work_matters = true;
}

/* Begins work that the stream's capture takes. False if it has no valid one. */
bool csm_work_in_capture(cushim_work *work, cushim_driver *driver, uint64_t stream);
/* For a caller that has asked the driver already. */
void csm_work_begin_captured(cushim_work *work, cushim_driver *driver, uint64_t stream,
                             const struct capture_state *capture);
/* The same for a node; `graph` is the exec, for INTO_EXEC. */
void csm_work_in_node(cushim_work *work, cushim_driver *driver, enum work_target target,
                      uint64_t graph, uint64_t node);

/* These need the holders' lock. The bundle is made at the first need; NULL if out of memory. */
struct bundle *csm_work_bundle(cushim_work *work);
void csm_work_hold(cushim_work *work, cushim_ref ref);

/* These take it themselves, and seldom. They hold whichever owned object each aligned word is, or
 * lies in. A small number counts only if `may_be_small`, and always in a kernel's arguments. */
void csm_work_use(cushim_work *work, const void *data, size_t size, bool may_be_small);
void csm_work_use_arguments(cushim_work *work, const struct signature *signature,
                            const void *const *arguments);

/* Memory that each launch allocates, or with a size of 0 frees. The flag is set at the first. */
void csm_work_note_memory(cushim_work *work, const cushim_kind *kind, uint64_t address,
                          uint64_t size);
extern atomic_bool csm_any_graph_memory;
/* Whether this thread's latest free has only gone into a graph. It tells that once. */
bool csm_free_was_captured(void);

/* Returns the driver's status. `*user_object` is set if this work made one. */
int csm_work_finish(cushim_work *work, uint64_t *user_object);

/* Before and after the call that ends a capture which began outside cushim. */
CSM_COLD void csm_foreign_capture_ends(cushim_driver *driver, cushim_stream stream);
CSM_COLD uint64_t csm_foreign_capture_id(void);

/* The graph that a capture has yielded becomes the carrier of that capture's bundle. */
void csm_graph_captured(uint64_t graph, uint64_t capture_id);

CSM_PRIVATE_END

#endif
