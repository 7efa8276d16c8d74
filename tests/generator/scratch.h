/* Each test runs shell commands in a folder of its own, with the program that CUSHIM names on PATH
 * and no variable set that leads to a toolkit. PROJECT names the source tree, CASES the golden
 * cases, CC a compiler and CUDA_INCLUDE the folder of a real cuda.h. */
#ifndef CUSHIM_TESTS_GENERATOR_SCRATCH_H
#define CUSHIM_TESTS_GENERATOR_SCRATCH_H

#include "support/arena.h"
#include "testing.h"

extern struct arena scratch_arena;

/* Makes the folders above it too. */
void write_file(const char *path, const char *text);
const char *read_file(const char *path);

/* Returns the command's standard output and error together, and fails unless it exits as said. */
const char *run(int status, const char *command);

/* Writes spec.json, include/demo.h and templates/list/, whose target writes demo.txt with one
 * function on each line. */
void write_demo(void);
#define DEMO "spec.json --templates templates --target list"

#endif
