/* Marks: events of the runtime's own, each behind the work that one stream had at some moment.
 *
 * cushim can mark a stream that it made whenever it likes. Any other may be gone a moment later, or
 * be another thread's, or would make other streams wait. Such a stream is marked right after each
 * call that gives it work, and the context lists its latest mark. So it does for a stream that is
 * about to be destroyed or captured. */
#ifndef CUSHIM_MARKS_H
#define CUSHIM_MARKS_H

#include "visit.h"

CSM_PRIVATE_BEGIN

struct mark {
    uint64_t stream_id, event; /* immutable once it is recorded or listed */

    /* Guarded by the lock in marks.c, once it has been listed. */
    struct link by_stream;
    struct member of_context;
    uint32_t users;     /* the list, fences, and threads that are recording it */
    uint32_t recorders; /* while there are any, it cannot be asked */
    bool sealed;        /* somebody waits for it, so later work gets another */
    bool follows_frees; /* of pool memory, which the driver has not been made to notice */
};

/* Starts as {0}. */
struct marks {
    struct mark **at;
    size_t count;
};

void csm_marks_start(void);

/* An unlisted mark that the caller is to record, or NULL. */
struct mark *csm_mark_blank(cushim_driver *driver, const struct context *context,
                            uint64_t stream_id);
/* An unlisted mark behind the stream's work, or NULL. */
struct mark *csm_mark_new(cushim_driver *driver, const struct context *context, uint64_t stream,
                          uint64_t stream_id);

/* Lists a mark behind the work of a stream that the caller knows to be alive and not capturing. If
 * that cannot be done, the context counts as having unmarked work. */
void csm_mark_latest(cushim_driver *driver, uint64_t stream);
/* The same after freeing pool memory there. Only a synchronize behind such a free lets other
 * allocations have the memory, and it also trims the pool. So the mark stays listed until a prune
 * or a visit that drains pools has done that; the latter synchronizes on every passed mark. */
void csm_mark_frees(cushim_driver *driver, uint64_t stream);

/* Adds the listed marks, sealed. False if out of memory. */
bool csm_marks_take(struct context *context, struct marks *marks);

/* Makes a stream of the runtime's own wait for it. False if that cannot be done yet. */
bool csm_mark_delays(const struct visit *visit, const struct mark *mark, uint64_t stream);

/* Puts a mark for a caller that cannot visit the context. The next prune destroys its event. */
void csm_mark_abandon(struct context *context, struct mark *mark);

/* The next three need a visit, or NULL once that is futile. A mark is passed when the work before
 * it is done. If the driver will not say, the context counts as having unmarked work. */
bool csm_mark_is_passed(const struct visit *visit, struct mark *mark);
void csm_mark_put(const struct visit *visit, struct mark *mark);
/* Unlists the marks that are of no more use. Returns whether any are left. */
bool csm_marks_prune(const struct visit *visit, struct context *context);

CSM_PRIVATE_END

#endif
