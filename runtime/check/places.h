/* Where in the program a call was made, with CUSHIM_STACKS.
 *
 * Records, graves and launches already keep the name of the call that made them. To sign a name is
 * to swap it for an equal string that has the caller's stack stored in front of it, so none of them
 * needs a field for that. */
#ifndef CUSHIM_CHECK_PLACES_H
#define CUSHIM_CHECK_PLACES_H

#include "../base/errors.h"

CSM_PRIVATE_BEGIN

/* Written once, by the runtime's set-up. */
extern bool csm_keeps_stacks;

void csm_places_start(void);

/* The result lasts for ever, and is one pointer for one place. Needs no lock to be held. */
CSM_COLD const char *csm_sign_here(const char *call);

static inline const char *csm_sign(const char *call)
{
    return csm_keeps_stacks ? csm_sign_here(call) : call;
}

bool csm_is_signed(const char *call);

/* Adds the lines of a stack under "VERB at", unless the call is unsigned or NULL. */
void csm_say_place(struct message *message, int indent, const char *verb, const char *call);
/* The same in one line, for lists. */
void csm_say_place_briefly(struct message *message, int indent, const char *verb, const char *call);

/* names.c. A symbol, demangled and shortened if the process has a demangler. */
void csm_say_symbol(struct message *message, const char *symbol);

/* python.c. Up to two lines, each of which ends with a newline. */
void csm_say_python_frames(struct message *message);

CSM_PRIVATE_END

#endif
