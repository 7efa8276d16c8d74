#include "support/words.h"

#include <ctype.h>
#include <string.h>

static bool starts_word(const unsigned char *at)
{
    return isupper(at[0]) && (!isupper(at[-1]) || islower(at[1]));
}

struct strings words_of(struct arena *arena, const char *name)
{
    struct strings words = {0};
    for (const unsigned char *at = (const unsigned char *)name; *at;) {
        if (!isalnum(*at)) {
            at++;
            continue;
        }
        size_t length = 1;
        while (isalnum(at[length]) && !starts_word(at + length))
            length++;
        char *word = arena_alloc(arena, length + 1);
        for (size_t i = 0; i < length; i++)
            word[i] = (char)tolower(*at++);
        strings_add(arena, &words, word);
    }
    return words;
}

int word_rank(const char *word, const char *choices)
{
    for (int rank = 0; *choices; rank++) {
        size_t length = (size_t)(strchrnul(choices, ' ') - choices);
        if (*choices == *word && strncmp(choices, word, length) == 0 && !word[length])
            return rank;
        choices += length + (choices[length] == ' ');
    }
    return -1;
}

int name_rank(struct arena *arena, const char *name, const char *choices)
{
    struct strings words = words_of(arena, name);
    int best = -1;
    for (size_t i = 0; i < words.count; i++) {
        int rank = word_rank(words.items[i], choices);
        if (rank >= 0 && (best < 0 || rank < best))
            best = rank;
    }
    return best;
}
