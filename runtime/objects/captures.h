/* The stream captures that began through cushim and have not ended. Each keeps a barrier up
 * against the releases in its context that would invalidate it. */
#ifndef CUSHIM_CAPTURES_H
#define CUSHIM_CAPTURES_H

#include "../contexts/contexts.h"

CSM_PRIVATE_BEGIN

void csm_captures_start(void);

/* Around a call that may draw a stream into a capture. `capture_id` is 0 if it is in none then. */
void csm_capture_before_join(cushim_driver *driver, uint64_t stream);
CSM_COLD void csm_capture_after_join(cushim_driver *driver, uint64_t stream, uint64_t capture_id);

/* Makes a closure end with the stream's capture. False if that has ended already. */
CSM_COLD bool csm_capture_adopt(cushim_driver *driver, cushim_stream stream, cushim_ref closure);

/* Before a call that ends the stream's capture, if it has one: it leaves the list, so that a new
 * capture on the same stream cannot be taken for it. */
CSM_COLD struct cushim_capture *csm_capture_take(cushim_driver *driver, cushim_stream stream);

/* After that call: the first if it gave a graph, and otherwise the second. */
struct captured_graph {
    bool was_supplied;
    uint64_t capture_id, context_id; /* 0 if that is not known */
};

CSM_COLD struct captured_graph csm_capture_complete(struct cushim_capture *capture);
CSM_COLD void csm_capture_settle(struct cushim_capture *capture, bool call_succeeded);

/* The driver ends the captures of a context that ends, and of a thread's per-thread streams. */
void csm_captures_forget_context(struct context *context);
void csm_captures_forget_thread(uint32_t id);

/* A stream that is released during its own capture is kept, since its handle may still be used to
 * end that. But usually nobody will. So the capture counts as abandoned, and the stream's destroy
 * ends it, once it is ruined or another release waits for it. */
enum capture_verdict {
    CAPTURE_FOREIGN, /* the stream has only joined it, or it began outside cushim */
    CAPTURE_KEPT,
    CAPTURE_ABANDONED
};

/* For the release of a stream that is capturing. `context` is the stream's, or NULL. */
CSM_COLD enum capture_verdict csm_capture_judge(cushim_driver *driver, uint64_t stream,
                                                const struct context *context);
/* Some other release has to wait for a capture. */
CSM_COLD void csm_captures_note_waiting(void);
/* A context's release has begun to wait for its children, which may include such a stream. */
CSM_COLD void csm_captures_judge_again(void);

CSM_PRIVATE_END

#endif
