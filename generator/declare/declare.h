/* Writes a library's types and constants as C again, from the model, and lists the layouts that a
 * header must have to fit it.
 *
 *   declare.c    puts the declarations in an order that C accepts
 *   records.c    spells a record, with the records that are nested in it
 *   packing.c    finds the packing and alignment that give a record its layout
 *   literals.c   spells a constant
 *   systems.c    tells which layouts are not the same on Windows
 *   fit.c        lists the sizes and offsets to assert
 */
#ifndef CUSHIM_DECLARE_DECLARE_H
#define CUSHIM_DECLARE_DECLARE_H

#include "model/pass.h"
#include "support/text.h"

/* Beneath the pointers and arrays that are written out, rather than named by a typedef. */
const json_t *written_base(const json_t *type);

/* records.c */
/* Gives "nested" to each record without a name that only one field uses. */
void find_nested_records(struct pass *pass);
/* What parts/record.mustache needs. */
json_t *spell_record(struct pass *pass, const json_t *record);
/* "struct X" for a record or enum, with its made-up name if it has no other; or its typedef. */
const char *type_name(struct pass *pass, const json_t *entity);

/* packing.c */
struct field_packing {
    json_int_t from, to; /* bits to fill before the field */
    json_int_t align;    /* to ask for, or 0 */
};

struct packing {
    json_int_t pack;  /* for #pragma pack, or 0 */
    json_int_t align; /* to ask for on the record, or 0 */
    struct field_packing *fields;
};

struct packing find_packing(struct arena *arena, const json_t *record);

/* systems.c */
bool type_varies(const struct pass *pass, const json_t *type, bool by_bit_fields);
bool record_varies(const struct pass *pass, const json_t *record, bool by_bit_fields);

/* literals.c */
const char *spell_integer(struct arena *arena, const json_t *value, const char *suffix);
const char *spell_constant(struct pass *pass, const json_t *constant);

#endif
