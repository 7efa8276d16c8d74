/* A correct program hears no error from the driver's log.
 *
 * Every scenario runs with a log callback of the raw driver. The log runs on the thread whose call
 * failed, so the stack tells who made that call. One that the test made, directly or through a
 * shim, gives it a status to judge. One that the runtime made fails the test as its process exits.
 * The exception is the one with which it counts the parameters of a kernel that is put in a graph.
 * A driver before 12.9 has no log, and then nothing is heard. */
#ifndef SCENARIOS_LISTENER_H
#define SCENARIOS_LISTENER_H

#include "testing_cuda.h"

/* For a test that makes the runtime's calls fail on purpose: from now on they may give this. */
void allow_in_log(CUresult status);

/* How many log callbacks the listener has: 1 or 0. */
int log_listeners(void);

/* For a program that is no test. It must make no call fail, so every message counts. */
void listen_to_whole_program(void);

#endif
