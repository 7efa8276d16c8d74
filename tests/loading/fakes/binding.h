/* A small language binding, loaded as a plugin. Each build exports only one function. */
#ifndef BINDING_H
#define BINDING_H

#include <cushim.h>

struct binding {
    /* Allocates device memory in the primary context, and returns 0 if anything fails. */
    cushim_ref (*allocate)(uint64_t *address);
    cushim_status (*release_later)(cushim_ref ref);
    cushim_status (*flush)(int timeout_ms);
    cushim_status (*find_allocation)(uint64_t address, cushim_allocation *allocation);
    const char *(*last_error)(void);
};

const struct binding *binding(void);

#endif
