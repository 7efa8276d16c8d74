/* Most changes of a byte only make a syntax error. So half of the mutations put one of the input's
 * own words in place of another, which often leaves it well formed and makes it say something new.
 */
#include "target.h"

#include "random.h"

#include <ctype.h>

struct word {
    size_t start, length;
};

static bool is_in_word(uint8_t byte)
{
    return isalnum(byte) || byte == '_';
}

/* The word at that place, or else the next one. */
static struct word word_at(const uint8_t *data, size_t size, size_t at)
{
    while (at < size && !is_in_word(data[at]))
        at++;
    size_t end = at;
    while (end < size && is_in_word(data[end]))
        end++;
    while (at > 0 && is_in_word(data[at - 1]))
        at--;
    return (struct word){at, end - at};
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t room, unsigned seed)
{
    uint64_t random = seed;
    uint8_t copy[64];
    struct word old = word_at(data, size, random_below(&random, size + 1));
    struct word new = word_at(data, size, random_below(&random, size + 1));
    size_t new_size = size - old.length + new.length, end = old.start + old.length;
    if (random_below(&random, 2) || !new.length || new.length > sizeof copy || new_size > room)
        return LLVMFuzzerMutate(data, size, room);
    memcpy(copy, data + new.start, new.length);
    memmove(data + old.start + new.length, data + end, size - end);
    memcpy(data + old.start, copy, new.length);
    return new_size;
}
