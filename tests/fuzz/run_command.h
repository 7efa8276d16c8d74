/* Plays run/command/messages.c for a target that includes another file of that command. The real
 * one frees nothing, and exits at a failure. */
#ifndef CUSHIM_TESTS_FUZZ_RUN_COMMAND_H
#define CUSHIM_TESTS_FUZZ_RUN_COMMAND_H

#include "target.h"

#include "command/command.h"

#include <setjmp.h>

static struct arena command_arena;
static jmp_buf after_failure;

void fail(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    EXPECT(*arena_vprintf(&command_arena, format, arguments));
    va_end(arguments);
    longjmp(after_failure, 1);
}

const char *did_you_mean(const char *suggestion)
{
    return suggestion ? suggestion : "";
}

char *text_of(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = arena_vprintf(&command_arena, format, arguments);
    va_end(arguments);
    return text;
}

const char *variable(const char *name)
{
    (void)name;
    return NULL;
}

#endif
