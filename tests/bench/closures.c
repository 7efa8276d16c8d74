/* What a closure's registration, call and drop add to a host function, on the null driver. */
#include "bench.h"

#include <pthread.h>
#include <stdio.h>

static char the_stream;
static cushim_client *client;
static size_t calls, drops;

static void count(void *counter)
{
    (void)counter;
    calls++;
}

static void drop(void *counter)
{
    (void)counter;
    drops++;
}

static double raw(size_t times)
{
    double start = seconds_now();
    for (size_t i = 0; i < times; i++)
        MUST(cuLaunchHostFunc((CUstream)&the_stream, count, NULL));
    return seconds_now() - start;
}

static double closure(size_t times)
{
    cushim_ref ref;
    size_t before = drops;
    double start = seconds_now();
    for (size_t i = 0; i < times; i++)
        MUST(cushim_cuLaunchHostFunc_closure((CUstream)&the_stream, count, NULL, client, drop,
                                             &ref));
    MUST(drops - before != times);
    return seconds_now() - start;
}

/* On a second thread, since libc skips its atomic instructions while there is only one. */
static void *measure(void *unused)
{
    client = cushim_client_open(CUSHIM_DIRECT);
    struct pair pair = best_of(20, 100000, raw, closure);
    report("closure: added by register, call and drop", "", pair.cushim - pair.baseline, " ns",
           AT_MOST, 100);

    char detail[64];
    size_t before = resident_bytes();
    closure(10000000);
    size_t after = resident_bytes();
    snprintf(detail, sizeof detail, "%zu vs %zu KiB", after / 1024, before / 1024);
    report("closure: memory after ten million registrations", detail,
           (double)after / (double)before, "x", AT_MOST, 1.05);
    return unused;
}

int main(void)
{
    MUST(cushim_cuda_load("libbench_null_driver.so")); /* linked, so already loaded */
    pthread_t thread;
    resident_bytes(); /* its first call maps what it needs */
    MUST(pthread_create(&thread, NULL, measure, NULL));
    return pthread_join(thread, NULL);
}
