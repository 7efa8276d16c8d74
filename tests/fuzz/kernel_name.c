/* Shortens the input as the demangled name of a kernel. */
#include "target.h"

#include "check/names.c" /* NOLINT: the rest of the runtime is played here */

#include <stdarg.h>

static char *demangle_as_it_is(const char *symbol, char *buffer, size_t *size, int *status)
{
    EXPECT(!buffer && !size);
    *status = 0;
    return strdup(symbol + strlen("_Z"));
}

cushim_fn csm_demangler(void)
{
    return (cushim_fn)demangle_as_it_is;
}

void csm_say(struct message *message, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    message->length += (size_t)vsnprintf(message->text + message->length,
                                         sizeof message->text - message->length, format, arguments);
    va_end(arguments);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct arena arena = {0};
    struct message said = {0};
    const char *name = input_text(&arena, data, size);
    csm_say_symbol(&said, arena_printf(&arena, "_Z%s", name));

    EXPECT_LE(said.length, LONGEST_NAME + strlen("..."));
    if (!strpbrk(name, "( ") && strlen(name) <= LONGEST_NAME)
        EXPECT_STR(said.text, name);
    /* It only leaves things out. */
    for (size_t i = 0; i < said.length && i < LONGEST_NAME; i++) {
        EXPECT(name = strchr(name, said.text[i]));
        name++;
    }
    arena_free(&arena);
    return 0;
}
