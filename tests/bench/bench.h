/* Measures two ways of doing one thing, in turns, and prints their ratio beside its target. */
#ifndef BENCH_H
#define BENCH_H

#include <cushim_cuda.h>

#include <stdbool.h>
#include <stddef.h>

_Noreturn void give_up(int status, const char *call);

static inline void must(int status, const char *call)
{
    if (status)
        give_up(status, call);
}

#define MUST(call) must((int)(call), #call)

double seconds_now(void);
size_t resident_bytes(void);

/* Does the thing `count` times, and returns the seconds that count. */
typedef double trial_fn(size_t count);

struct pair {
    double baseline, cushim; /* nanoseconds for one */
};

/* The best of `rounds` each: noise only ever adds time. */
struct pair best_of(int rounds, size_t count, trial_fn *baseline, trial_fn *cushim);

enum sense { AT_MOST, AT_LEAST };
#define NO_TARGET 0.0

void report(const char *label, const char *detail, double figure, const char *unit,
            enum sense sense, double target);
/* As a cost, cushim / baseline, or with AT_LEAST as a speed-up. */
void report_ratio(const char *label, struct pair pair, enum sense sense, double target);

#endif
