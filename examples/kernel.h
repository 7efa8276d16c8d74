/* The kernel that the examples launch:
 *
 *     scale(uint32_t *values, uint32_t count, uint32_t offset)
 *
 * turns each value into value * KERNEL_FACTOR + offset. */
#ifndef KERNEL_H
#define KERNEL_H

#include <stdbool.h>

#define KERNEL_NAME "scale"
enum { KERNEL_FACTOR = 3 };

extern const char kernel_ptx[];

/* Whether the driver that the process has loaded is cushim's simulator. */
bool kernel_is_simulated(void);

/* The simulator runs no PTX, so there this gives the kernel a stand-in written in C, and says so.
 * On a GPU it does nothing. Call it after cuInit. */
void kernel_prepare(void);

#endif
