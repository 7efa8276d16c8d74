/* Check mode, for the rest of the runtime. Nothing here but csm_checking runs while it is off. */
#ifndef CUSHIM_CHECK_H
#define CUSHIM_CHECK_H

#include "../base/errors.h"
#include "../base/process.h"
#include "../objects/records.h"
#include "places.h"

CSM_PRIVATE_BEGIN

/* The creator of a graph's own memory. */
#define CSM_GRAPH_LAUNCH "a graph's launch"

/* Written once, by the set-up. */
extern struct check_options {
    bool is_quiet;        /* a correct program hears next to nothing */
    bool reads_arguments; /* of every launch, even if that takes a question which fails */
    char report_file[MESSAGE_SIZE];
} csm_check_options;

void csm_check_read_environment(void);
void csm_check_read_options(void); /* after that */
void csm_check_start(void);

/* Sets this thread's explanation and library status, and tells the handler or stderr unless it is
 * a repeat. `call` is the function that was being called. */
void csm_report(int64_t code, const char *call, const struct message *report);
/* For a caller that knows it to be news. */
void csm_report_unfolded(int64_t code, const struct message *report);
/* For a failure that a correct program may meet. In quiet mode only the first is told, as `brief`.
 */
void csm_report_setback(int64_t code, const char *call, const struct message *report,
                        const struct message *brief);
/* Tells of what is no mistake, and leaves this thread's explanation alone. */
void csm_note(const struct message *note);
void csm_reports_start(void);
uint64_t csm_reports_folded(void);

/* A list stops short of a message's end, which leaves room for its last item and for advice. */
enum { ROOM_FOR_LISTS = MESSAGE_SIZE - 1000 };

static inline bool csm_has_room(const struct message *message)
{
    return message->length < ROOM_FOR_LISTS;
}

/* "made by cuX on thread N", or that it was made outside cushim. */
void csm_say_origin(struct message *message, const char *creator, uint32_t thread);

/* The remembered dead. One is added before the call that frees it, and forgotten if that fails. */
struct dead {
    const cushim_kind *kind;
    uint64_t value, size, context_id;
    const char *creator, *destroyer;
    const char *through; /* the function behind that, or NULL */
    uint32_t creator_thread, destroyer_thread;
    uint64_t launches; /* the serial of the latest before the burial */
};

/* Grows whenever any memory ends, or an object that may have had parts. */
uint64_t csm_burials(void);

void csm_dead_start(void);
CSM_COLD void csm_dead_add(struct dead dead);
CSM_COLD void csm_dead_add_record(const struct cushim_record *record, const char *destroyer,
                                  const char *through);
/* After the call that freed it. Until then a graph's memory does not count as dead, since its free
 * may only be captured. */
void csm_dead_confirm(const struct cushim_record *record);
/* A size of 0 forgets one value. */
CSM_COLD void csm_dead_forget(const cushim_kind *kind, uint64_t value, uint64_t size);
/* The range is a graph's now, though it gets no record until the launch. */
CSM_COLD void csm_dead_yield_to_graph(const cushim_kind *kind, uint64_t address, uint64_t size);
/* After a context's children have been buried. */
CSM_COLD void csm_dead_swept(void);
/* With `interior`, any address within an allocation of the kind's family. A NULL kind means any
 * memory then, and otherwise any stream. */
bool csm_dead_find(const cushim_kind *kind, uint64_t value, bool interior, struct dead *dead);
void csm_say_dead(struct message *message, const struct dead *dead, uint64_t value);
void csm_say_places_of_dead(struct message *message, int indent, const struct dead *dead);
/* False proves that csm_dead_find would find nothing. Takes no lock. */
bool csm_may_be_dead(uint64_t value, bool interior);
/* As csm_dead_find, but only if nothing has taken its place. */
bool csm_is_dead(const cushim_kind *kind, uint64_t value, bool interior, struct dead *dead);

/* Keeps the runtime's own questions away from a stream or graph that the call will be refused for.
 */
CSM_COLD bool csm_check_is_dead_stream(uint64_t stream);
CSM_COLD bool csm_check_refuses_graph(const char *call, const cushim_kind *kind, uint64_t graph);

/* True, with a report, for a second destroy or one of the wrong family. */
CSM_COLD bool csm_check_refuses_destroy(const cushim_destroy *destroy);
/* Whether that was last asked for this call, on this thread. */
bool csm_is_destroying(const char *call);

/* Explains it, if the cause is a live range that the caller's own overlaps, or a lack of memory. */
CSM_COLD void csm_check_failed_create(const cushim_create *create, int64_t status);
void csm_check_shortage(const cushim_create *create, int64_t status);

void csm_execs_start(void);
/* An exec now does what a graph does; or one of its nodes launches another kernel. The last comes
 * before the second, and for a change of any kind. The second is not cold, so that a stack through
 * it still names cushim_work_launches. */
CSM_COLD void csm_exec_made(cushim_library *library, cushim_ref exec, uint64_t graph);
CSM_APART void csm_exec_node_launches(const cushim_work *work, uint64_t kernel,
                                      const void *parameters, const void *extra,
                                      uint64_t (*function_of)(uint64_t));
CSM_COLD void csm_exec_node_changes(uint64_t exec, uint64_t node);

/* The summary of what is still live, if anything is. */
void csm_report_leaks(void);

void csm_faults_start(void);
bool csm_is_fault(const cushim_library *library, int64_t status);
/* A call that still has its launch is the one that was waited for. */
void csm_report_fault(const cushim_call *call, int64_t status);

CSM_PRIVATE_END

#endif
