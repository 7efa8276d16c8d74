/* What cushim remembers of one object.
 *
 * A record is reserved by one thread, published into a shard of the registry, detached from it by
 * exactly one thread, and then restored or retired. From publication to retirement its shard's
 * lock guards every field that is not marked otherwise. It is retired when it is neither listed
 * nor claimed: not `taken` by the thread that detached it, and not `due` for a release. */
#ifndef CUSHIM_RECORDS_H
#define CUSHIM_RECORDS_H

#include "../base/refs.h"
#include "../base/table.h"
#include "../contexts/contexts.h"

CSM_PRIVATE_BEGIN

enum ownership {
    UNOWNED,
    OWNED,   /* its ref is out */
    RELEASED /* its ref is consumed, and its destroy is to come */
};

enum { MOST_COUNTS = INT32_MAX };

/* No handle that is a pointer, and no address, lies outside these. */
#define SMALLEST_ADDRESS (UINT64_C(1) << 16)
#define LARGEST_ADDRESS (UINT64_C(1) << 57)

/* The further contexts that an object dies with, each counted. */
struct other_contexts {
    struct other_contexts *next;
    struct context *context;
};

struct cushim_record {
    struct slot slot;
    struct link by_value;    /* once detached, chains the records that a thread has taken */
    const cushim_kind *kind; /* immutable */
    uint64_t value, size;    /* immutable, but see csm_registry_fill */
    struct context *context; /* kept unless UNOWNED, and fixed while `due` or detached */
    union {
        struct member sibling;
        uint64_t context_id; /* while detached: its context may be freed meanwhile */
    };

    union {
        struct link by_range; /* guarded by the range index */
        struct {
            uint32_t number, total;
        } follower; /* if it `follows` */
        /* These two only where csm_has_spare_word holds. */
        uint64_t captured_in;          /* of a graph: the id of its capture's context, or 0 */
        struct other_contexts *others; /* of a kind that spans contexts; NULL if UNOWNED */
    };
    struct task task;  /* its releaser's, while `due` */
    cushim_ref parent; /* held, unless UNOWNED */
    union {
        uint64_t stream;         /* of pool memory: a ref, see csm_pool_name_stream, or 0 */
        uint64_t context_handle; /* of a primary context; immutable */
        cushim_ref closure;      /* of a handle that owns one */
    };
    const char *creator;     /* immutable */
    uint32_t creator_thread; /* immutable; known in check mode, or if thread-bound */
    uint32_t holds;
    uint32_t counts : 31;    /* of a counted kind; otherwise 1 */
    uint32_t has_holder : 1; /* see holders.h */
    _Atomic uint16_t shard;  /* its number plus 1, or 0 if it cannot be reached by its ref */
    bool inert; /* immutable: a null or borrowed result, with a ref and nothing to destroy */
    uint8_t ownership : 2; /* on Windows, only fields whose types are of one size share a byte */
    bool listed : 1, taken : 1, due : 1;
    bool follows : 1;     /* while listed: another count of its key is the first; see counts.c */
    bool bound : 1;       /* cushim_object_bind has settled its context */
    bool had_context : 1; /* while detached: `context_id` is valid */
};

_Static_assert(sizeof(struct cushim_record) <= SLOT_SIZE, "a record must fit its slot");

/* A copy that stays valid with no lock held. */
struct view {
    cushim_ref ref; /* names the record even if nobody owns it */
    enum ownership ownership;
    const cushim_kind *kind;
    uint64_t value, size;
    cushim_driver *driver; /* NULL unless it has a living context */
    uint64_t context_handle, context_id;
    const char *creator;
    uint32_t creator_thread;
};

static inline bool csm_is_ranged(const cushim_kind *kind)
{
    return kind->role == CUSHIM_ROLE_MEMORY || kind->role == CUSHIM_ROLE_ADDRESS_RANGE;
}

/* Neither the range index nor the counts of a key need that word of its records. */
static inline bool csm_has_spare_word(const cushim_kind *kind)
{
    return kind->role == CUSHIM_ROLE_HANDLE && !kind->counted;
}

static inline struct other_contexts *csm_other_contexts(const struct cushim_record *record)
{
    const cushim_traits *traits = record->kind->traits;
    return traits && traits->spans_contexts ? record->others : NULL;
}

/* The context whose end would end the object, or NULL. */
static inline struct context *csm_fatal_context(const struct cushim_record *record)
{
    return record->kind->fate == CUSHIM_CONTEXT_DIES ? record->context : NULL;
}

/* A NULL space means any memory. */
static inline bool csm_record_holds(const struct cushim_record *record, const char *space,
                                    uint64_t address)
{
    return (address == record->value || address - record->value < record->size) &&
           (space ? csm_same_text(record->kind->space, space)
                  : record->kind->role == CUSHIM_ROLE_MEMORY);
}

/* With its shard locked: if its destroy has nothing more to wait for, makes it due and returns
 * true. The caller then runs its task or puts that off. */
static inline bool csm_record_falls_due(struct cushim_record *record)
{
    if (record->ownership != RELEASED || !record->listed || record->holds || record->due)
        return false;
    record->due = true;
    return true;
}

static inline struct cushim_record *csm_record_of(const struct link *by_value)
{
    return by_value ? CSM_CONTAINER(by_value, struct cushim_record, by_value) : NULL;
}

static inline void csm_chain(struct cushim_record **chain, struct cushim_record *record)
{
    record->by_value.next = *chain ? &(*chain)->by_value : NULL;
    *chain = record;
}

static inline struct cushim_record *csm_unchain(struct cushim_record **chain)
{
    struct cushim_record *record = *chain;
    if (record)
        *chain = csm_record_of(record->by_value.next);
    return record;
}

/* Runs with the record's shard locked. Returns true to end a search. */
typedef bool record_taker(struct cushim_record *record, void *state);

CSM_PRIVATE_END

#endif
