/* libclang's first parse also pays for registering its targets and paging in its code. A parse of
 * nothing has that done on the other core while the spec, which names the headers, is being read.
 */
#ifndef CUSHIM_HEADER_WARM_UP_H
#define CUSHIM_HEADER_WARM_UP_H

#include <pthread.h>
#include <stdbool.h>

struct warm_up {
    bool started;
    pthread_t thread;
};

struct warm_up warm_up_start(void);
/* Until then, nothing else may use libclang or change the environment. */
void warm_up_finish(const struct warm_up *warm_up);

#endif
