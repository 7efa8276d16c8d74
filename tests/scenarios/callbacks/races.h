/* Two races that any table of callbacks must survive. They return a verdict and assert nothing of
 * the design, so that they can judge cushim and the naive designs alike. */
#ifndef CALLBACKS_RACES_H
#define CALLBACKS_RACES_H

#include "subscriptions.h"

/* Two threads leave the driver's register together. Is each called, and then dropped? */
bool survives_simultaneous_registration(const struct subscription *design);

/* One thread is held just after the driver's unregister, while another registers and gets the same
 * handle. Does the second callback keep working? */
bool survives_handle_reuse(const struct subscription *design);

#endif
