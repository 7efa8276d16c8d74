/* Prints what no assertion can see: the bits of each bit-field, and the places of the fields of
 * records without a name. The header under test is included from the command line. */
#include <stddef.h>
#include <string.h>

#define BITS(type, field)                                  \
    do {                                                   \
        static type object;                                \
        object.field--;                                    \
        printf(#type "." #field);                          \
        for (size_t i = 0; i < sizeof object; i++)         \
            printf(" %02x", ((unsigned char *)&object)[i]); \
        putchar('\n');                                     \
    } while (0)
#define PLACE(type, field) printf(#type "." #field " %zu\n", offsetof(type, field))

int main(void)
{
    BITS(struct awkwardBits, a);
    BITS(struct awkwardBits, b);
    BITS(struct awkwardBits, c);
    BITS(struct awkwardBits, d);
    BITS(struct awkwardBits, e);
    BITS(struct awkwardPacked, a);
    BITS(struct awkwardPacked, b);
    BITS(awkwardMixed, rest);
    PLACE(awkwardOldName, nested[1].payload[1][2]);
    PLACE(struct awkwardKeywords, new.inside);

    awkwardMixed mixed = {.from = {1, 2}};
    mixed.to = mixed.from;
    struct awkwardOnePacked in_order = {1, 2, 3, 4};
    printf("%d %d %g\n", mixed.to.y, in_order.third, in_order.fourth);
    return 0;
}
