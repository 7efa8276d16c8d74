/* A plugin that does whatever the test wants from inside its constructor. */
#include "fake.h"

__attribute__((constructor)) static void announce(void)
{
    on_plugin_load();
}
