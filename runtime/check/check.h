/* Check mode, for the rest of the runtime. Nothing here but csm_checking runs while it is off. */
#ifndef CUSHIM_CHECK_H
#define CUSHIM_CHECK_H

#include "../base/errors.h"
#include "../base/process.h"
#include "../objects/records.h"

CSM_PRIVATE_BEGIN

void csm_check_read_environment(void);
void csm_check_start(void);

/* Sets this thread's explanation and library status, and tells the handler or stderr unless it is
 * a repeat. `call` is the function that was being called. */
void csm_report(int64_t code, const char *call, const struct message *report);
/* For a caller that knows it to be news. */
void csm_report_unfolded(int64_t code, const struct message *report);
void csm_reports_start(void);
uint64_t csm_reports_folded(void);

/* "made by cuX on thread N", or that it was made outside cushim. */
void csm_say_origin(struct message *message, const char *creator, uint32_t thread);

/* The remembered dead. One is added before the call that frees it, and forgotten if that fails. */
struct dead {
    const cushim_kind *kind;
    uint64_t value, size, context_id;
    const char *creator, *destroyer;
    const char *through; /* the function behind that, or NULL */
    uint32_t creator_thread, destroyer_thread;
};

void csm_dead_start(void);
CSM_COLD void csm_dead_add(struct dead dead);
CSM_COLD void csm_dead_add_record(const struct cushim_record *record, const char *destroyer,
                                  const char *through);
/* A size of 0 forgets one value. */
CSM_COLD void csm_dead_forget(const cushim_kind *kind, uint64_t value, uint64_t size);
/* With `interior`, any address within an allocation of the kind's family. A NULL kind means any
 * memory then, and otherwise any stream. */
bool csm_dead_find(const cushim_kind *kind, uint64_t value, bool interior, struct dead *dead);
void csm_say_dead(struct message *message, const struct dead *dead, uint64_t value);

/* Keeps the runtime's own questions away from a stream or graph that the call will be refused for.
 */
CSM_COLD bool csm_check_is_dead_stream(uint64_t stream);
CSM_COLD bool csm_check_refuses_graph(const char *call, const cushim_kind *kind, uint64_t graph);

/* True, with a report, for a second destroy or one of the wrong family. */
CSM_COLD bool csm_check_refuses_destroy(const cushim_destroy *destroy);
/* After a create that failed: reports a live range that the caller's own overlaps. */
CSM_COLD void csm_check_overlap(const cushim_create *create, int64_t status);

/* The summary of what is still live, if anything is. */
void csm_report_leaks(void);

void csm_faults_start(void);
bool csm_is_fault(const cushim_library *library, int64_t status);
/* A call that still has its launch is the one that was waited for. */
void csm_report_fault(const cushim_call *call, int64_t status);

CSM_PRIVATE_END

#endif
