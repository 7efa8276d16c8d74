#include "calls/shim.h"

#include <stdlib.h>
#include <string.h>

/* Read on first use, so a program may still set the variable after its imports. */
bool uses_per_thread_stream(struct library *library)
{
    int state = atomic_load(&library->per_thread);
    if (!state) {
        const char *value = library->per_thread_switch ? getenv(library->per_thread_switch) : NULL;
        int read = value && *value && strcmp(value, "0") != 0 ? 2 : 1;
        if (atomic_compare_exchange_strong(&library->per_thread, &state, read))
            state = read;
    }
    return state == 2;
}

any_function call_shim(struct library *library, const struct form *form)
{
    return form->shims[form->shims[1] && uses_per_thread_stream(library)];
}
