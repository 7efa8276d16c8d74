/* The tables that are generated with a library's entry points. */
#ifndef SIM_ENTRY_TABLES_H
#define SIM_ENTRY_TABLES_H

#include <stdbool.h>

struct symbol {
    const char *name;
    const char *family;      /* the name without a version or stream suffix */
    const char *public_name; /* what the header lets users call it */
    int since;
    bool per_thread;
    void (*entry)(void);
};

struct status {
    const char *name;
    int value;
};

extern const struct symbol symbols[];
extern const struct status statuses[];

#endif
