/* Usage: bench_growth [WORD [N]]
 * Runs each operation, or those whose name has the word, in two ways: on N things and on 10 N, and
 * beside each population at its size and at ten times that. The figure is how much dearer one
 * operation becomes: 1 is linear, and 10 is quadratic.
 *
 * N is small unless it is given, so that 10 N things still fit the caches. The populations do not.
 * Time is the CPU time of all threads, and the least of some rounds. Each measurement has a process
 * of its own, so that it inherits no table that an earlier one has grown. */
#include "growth.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum { MOST_OPERATIONS = 128, MOST_POPULATIONS = 32, MOST_SCRATCH = 8 };
enum { FACTOR = 10, ROUNDS = 5, PAIRS = 5, COUNT_BESIDE = 100, PATIENCE_S = 120 };
#define DOUBTFUL 1.7
#define TARGET 2.5

bool direct;

static struct operation operations[MOST_OPERATIONS];
static struct population populations[MOST_POPULATIONS];
static size_t operation_count, population_count;
static const char *word = "";
static size_t usual_count = 200;

void add_operation(struct operation operation)
{
    MUST(operation_count == MOST_OPERATIONS);
    if (!operation.count)
        operation.count = usual_count;
    if (strstr(operation.name, word))
        operations[operation_count++] = operation;
}

void add_population(struct population population)
{
    MUST(population_count == MOST_POPULATIONS);
    populations[population_count++] = population;
}

static double elapsed;

static double cpu_nanoseconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &now);
    return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

/* Reading the clock adds up the times of all threads, so its own cost is taken off. */
void start_clock(void)
{
    double now = cpu_nanoseconds(), cost = INFINITY;
    for (int i = 0; i < 4; i++) {
        double before = now;
        now = cpu_nanoseconds();
        cost = now - before < cost ? now - before : cost;
    }
    elapsed = -now - cost;
}

void stop_clock(void)
{
    elapsed += cpu_nanoseconds();
}

static void *blocks[MOST_SCRATCH];
static size_t block_count;

void *scratch(size_t count, size_t size)
{
    MUST(block_count == MOST_SCRATCH || !(blocks[block_count] = calloc(count, size)));
    return blocks[block_count++];
}

size_t scattered(size_t index, size_t count)
{
    enum { PRIME = 1000003 };
    return (index * PRIME + count / 2) % count;
}

/* Nanoseconds for one thing. */
static double time_operation(const struct operation *operation, size_t count)
{
    double best = 0;
    for (int round = 0; round < ROUNDS; round++) {
        operation->run(count, operation->argument);
        while (block_count)
            free(blocks[--block_count]);
        if (elapsed > 0 && (best == 0 || elapsed < best))
            best = elapsed;
    }
    return best / (double)count;
}

struct trial {
    const struct operation *operation;
    const struct population *population; /* NULL if the operation's own count grows */
    bool direct;
};

static double run_trial(struct trial trial, size_t scale)
{
    CUcontext primary;
    direct = trial.direct;
    DRIVER(cuInit, 0);
    DRIVER(cuDevicePrimaryCtxRetain, &primary, 0);
    if (trial.population) {
        push_new_context();
        trial.population->make(trial.population->count * scale);
        block_count = 0; /* its scratch stays */
    }
    push_new_context();
    size_t count = trial.operation->count;
    return time_operation(trial.operation, !trial.population      ? count * scale
                                           : count < COUNT_BESIDE ? count
                                                                  : COUNT_BESIDE);
}

static double run_in_child(struct trial trial, size_t scale)
{
    double *result =
        mmap(NULL, sizeof *result, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    MUST(result == MAP_FAILED);
    pid_t child = fork();
    MUST(child < 0);
    if (child == 0) {
        alarm(PATIENCE_S); /* a limit on CPU time would make that clock coarse */
        *result = run_trial(trial, scale);
        _exit(0);
    }
    int status;
    MUST(waitpid(child, &status, 0) != child);
    if (status != 0) {
        fprintf(stderr, "\"%s\" beside %s failed, or took over %d s\n", trial.operation->name,
                trial.population ? trial.population->name : "nothing", PATIENCE_S);
        exit(2);
    }
    double time = *result;
    munmap(result, sizeof *result);
    return time;
}

struct growth {
    double small, large, ratio;
};

static struct growth measure_once(struct trial trial)
{
    double small = run_in_child(trial, 1), large = run_in_child(trial, FACTOR);
    return (struct growth){small, large, large / small};
}

static int by_ratio(const void *left, const void *right)
{
    double a = ((const struct growth *)left)->ratio, b = ((const struct growth *)right)->ratio;
    return (a > b) - (a < b);
}

/* A machine's speed drifts, so what looks too dear is measured again at both sizes, in turns. */
static struct growth measure(struct trial trial)
{
    struct growth pairs[PAIRS] = {measure_once(trial)};
    if (pairs[0].ratio <= DOUBTFUL)
        return pairs[0];
    for (int i = 0; i < PAIRS; i++)
        pairs[i] = measure_once(trial);
    qsort(pairs, PAIRS, sizeof *pairs, by_ratio);
    return pairs[PAIRS / 2];
}

static void print(const char *label, struct trial trial, struct growth growth)
{
    char detail[80];
    int length = snprintf(detail, sizeof detail, "%7.0f to %7.0f ns", growth.small, growth.large);
    trial.direct = true;
    if (trial.operation->traits & NO_DRIVER) {
        snprintf(detail + length, sizeof detail - (size_t)length, "%32s", "");
    } else {
        struct growth alone = measure(trial);
        snprintf(detail + length, sizeof detail - (size_t)length, ", simulator %7.0f to %7.0f  ",
                 alone.small, alone.large);
    }
    report(label, detail, growth.ratio, "x", AT_MOST, TARGET);
}

/* Prints each miss, or else the operation that grew most. Returns the number of misses. */
static size_t measure_beside(const struct population *population)
{
    struct trial worst = {0};
    struct growth most = {0};
    size_t misses = 0;
    printf("\nBeside %zu and %zu %s:\n", population->count, population->count * FACTOR,
           population->name);
    fflush(stdout);
    for (size_t i = 0; i < operation_count; i++) {
        if (operations[i].traits & population->excludes)
            continue;
        struct trial trial = {&operations[i], population, false};
        struct growth growth = measure(trial);
        if (growth.ratio > TARGET) {
            print(operations[i].name, trial, growth);
            misses++;
        } else if (growth.ratio > most.ratio) {
            worst = trial;
            most = growth;
        }
    }
    if (!misses && worst.operation)
        print(worst.operation->name, worst, most);
    return misses;
}

int main(int argc, char **argv)
{
    word = argc > 1 ? argv[1] : "";
    if (argc > 3 || (argc > 2 && !(usual_count = strtoul(argv[2], NULL, 10)))) {
        fprintf(stderr, "usage: bench_growth [WORD [N]]\n");
        return 2;
    }
    add_objects();
    add_closures();
    add_captures();
    add_holds();
    add_threads();
    if (!operation_count) {
        fprintf(stderr, "no operation has \"%s\" in its name\n", word);
        return 2;
    }

    size_t misses = 0;
    for (size_t i = 0; i < operation_count; i++) {
        char label[96];
        struct trial trial = {&operations[i], NULL, false};
        struct growth growth = measure(trial);
        snprintf(label, sizeof label, "%s, N = %zu", operations[i].name, operations[i].count);
        print(label, trial, growth);
        misses += growth.ratio > TARGET;
    }
    for (size_t i = 0; i < population_count; i++)
        misses += measure_beside(&populations[i]);
    printf("\n%zu operations and %zu populations: %zu missed\n", operation_count, population_count,
           misses);
    return 0;
}
