/* Linked into a copy of an example. */
#include "listener.h"

__attribute__((constructor)) static void start(void)
{
    listen_to_whole_program();
    if (!log_listeners())
        skip("the driver has no log, or the C library no backtrace");
}
