#include "bench.h"

#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

void give_up(int status, const char *call)
{
    fprintf(stderr, "%s gave %d. %s\n", call, status, cushim_last_error());
    exit(2);
}

double seconds_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

size_t resident_bytes(void)
{
    char line[128], *rest;
    FILE *file = fopen("/proc/self/statm", "r");
    MUST(!file || !fgets(line, sizeof line, file));
    fclose(file);
    (void)strtoul(line, &rest, 10);
    return strtoul(rest, NULL, 10) * (size_t)sysconf(_SC_PAGESIZE);
}

static void keep_best(double *best, double seconds, size_t count)
{
    double each = seconds * 1e9 / (double)count;
    if (*best == 0 || each < *best)
        *best = each;
}

struct pair best_of(int rounds, size_t count, trial_fn *baseline, trial_fn *cushim)
{
    struct pair best = {0};
    for (int round = 0; round < rounds; round++) {
        keep_best(&best.baseline, baseline(count), count);
        keep_best(&best.cushim, cushim(count), count);
    }
    return best;
}

void report(const char *label, const char *detail, double figure, const char *unit,
            enum sense sense, double target)
{
    printf("%-58s %-24s %7.2f%-3s", label, detail, figure, unit);
    if (target != NO_TARGET)
        printf(" target %s %-4g %s", sense == AT_MOST ? "<=" : ">=", target,
               (sense == AT_MOST ? figure <= target : figure >= target) ? "met" : "MISSED");
    printf("\n");
    fflush(stdout);
}

void report_ratio(const char *label, struct pair pair, enum sense sense, double target)
{
    char detail[64];
    snprintf(detail, sizeof detail, "%.1f vs %.1f ns", pair.cushim, pair.baseline);
    report(label, detail,
           sense == AT_LEAST ? pair.baseline / pair.cushim : pair.cushim / pair.baseline, "x",
           sense, target);
}
