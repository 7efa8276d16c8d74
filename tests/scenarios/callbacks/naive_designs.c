/* The designs that bindings reach for, run through the races that cushim must survive. That they
 * fail shows that those tests can.
 *
 * Both keep records in a table by the driver's handle, and erase after the driver's unregister.
 * One has a lock. Records are marked and never freed, and the table's head is atomic, so that a
 * failure is a verdict and not undefined behaviour. */
#include "races.h"

#include <signal.h>

struct record {
    struct record *next;
    void *handle;
    struct probe *probe;
    bool erased;
};

typedef void log_callback(void *data, int level, char *message, size_t length);
static CUresult (*driver_register)(log_callback *callback, void *data, void **handle);
static CUresult (*driver_unregister)(void *handle);

static struct record records[2];
static atomic_int records_used;
static _Atomic(struct record *) table;
static pthread_mutex_t table_lock = PTHREAD_MUTEX_INITIALIZER;
static bool has_lock;

/* The schedule that no lock forbids: this many threads read the head before one writes it. */
static int overlapping_inserts;
static atomic_int heads_read;

static void lock(void)
{
    if (has_lock)
        pthread_mutex_lock(&table_lock);
}

static void unlock(void)
{
    if (has_lock)
        pthread_mutex_unlock(&table_lock);
}

static void trampoline(void *data, int level, char *message, size_t length)
{
    (void)level;
    (void)message;
    (void)length;
    struct record *record = data;
    if (!record->erased)
        probe_call(record->probe);
}

static CUresult subscribe(struct probe *probe)
{
    struct record *record = &records[records_used++];
    record->probe = probe;
    CUresult status = driver_register(trampoline, record, &record->handle);
    probe->handle = record->handle;

    lock();
    record->next = table;
    heads_read++;
    AWAIT(heads_read, overlapping_inserts);
    table = record;
    unlock();
    return status;
}

static CUresult unsubscribe(void *handle)
{
    CUresult status = driver_unregister(handle);

    lock();
    struct record *record = table;
    while (record && (record->erased || record->handle != handle))
        record = record->next;
    if (record)
        record->erased = true;
    unlock();

    if (record)
        probe_drop(record->probe);
    return status;
}

static const struct subscription *naive_design(bool locked)
{
    static struct subscription design;
    design = logs;
    design.subscribe = subscribe;
    design.unsubscribe = unsubscribe;
    has_lock = locked;
    driver_register = (__typeof__(driver_register))driver_function(logs.registers);
    driver_unregister = (__typeof__(driver_unregister))driver_function(logs.unregisters);
    return &design;
}

BEFORE_EACH
{
    need_logs();
    need_simulator("would crash a real driver");
}

TEST(no_lock_loses_a_simultaneous_registration)
{
    overlapping_inserts = 2;
    EXPECT(!survives_simultaneous_registration(naive_design(false)));
    EXPECT_EQ(records[0].erased + records[1].erased, 1);
}

TEST(no_lock_frees_the_next_owner_of_a_handle)
{
    EXPECT(!survives_handle_reuse(naive_design(false)));
}

TEST(a_lock_cures_simultaneous_registration)
{
    EXPECT(survives_simultaneous_registration(naive_design(true)));
}

TEST(a_lock_still_frees_the_next_owner_of_a_handle)
{
    EXPECT(!survives_handle_reuse(naive_design(true)));
    EXPECT(records[0].handle == records[1].handle);
}

TEST(a_lock_still_crashes_on_a_second_unregister, .signal = SIGABRT)
{
    const struct subscription *design = naive_design(true);
    struct probe probe = {0};
    OK(design->subscribe(&probe));
    OK(design->unsubscribe(probe.handle));
    design->unsubscribe(probe.handle);
}
