/* The stream captures that began through cushim and have not ended. Each keeps a barrier up
 * against the releases that would invalidate it. */
#ifndef CUSHIM_CAPTURES_H
#define CUSHIM_CAPTURES_H

#include "../base/platform.h"

#pragma GCC visibility push(hidden)

void csm_captures_start(void);

/* Before a call that ends the stream's capture, if it has one: it leaves the list, so that a new
 * capture on the same stream cannot be taken for it. */
CSM_COLD struct cushim_capture *csm_capture_take(cushim_driver *driver, cushim_stream stream);

/* After that call. NULL is fine. Returns the graph that the caller had supplied, or 0. */
CSM_COLD uint64_t csm_capture_settle(struct cushim_capture *capture, bool call_succeeded);

void csm_captures_forget_context(uint64_t id);

#pragma GCC visibility pop

#endif
