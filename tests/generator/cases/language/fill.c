/* What C stores in the records of tests/generator/cases/language, for layouts.rs to read back. */
#include "demo.h"

void fill(demoMixed *mixed, struct demoPacked *packed, struct demoBits *bits);
int has_other_bits(const struct demoBits *bits);

void fill(demoMixed *mixed, struct demoPacked *packed, struct demoBits *bits)
{
    *mixed = (demoMixed){.kind = 1, .low = 2, .high = 3, .named.code = {4, 5, 6}};
    *packed = (struct demoPacked){7, -8, 9};
    *bits = (struct demoBits){.before = 10, .a = 5, .b = -12, .c = 1, .after = 13};
}

int has_other_bits(const struct demoBits *bits)
{
    return bits->before == 10 && bits->a == 2 && bits->b == 63 && !bits->c && bits->after == 13;
}
