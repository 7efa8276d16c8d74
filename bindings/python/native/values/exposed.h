/* The records whose address others may know. */
#ifndef CUSHIM_PYTHON_EXPOSED_H
#define CUSHIM_PYTHON_EXPOSED_H

#include "values/pins.h"

/* Before the address of a record, or of a view of one, is given out. */
bool exposed_add(struct record *record);
/* For an owner whose memory is about to be freed. Sets no error. */
void exposed_remove(struct record *owner);
/* A new reference to the owner of the memory at that address, or NULL. Sets no error. */
struct record *exposed_find(char *address);

#endif
