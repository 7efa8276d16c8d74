/* What a kernel's arguments lead to. The driver tells their sizes and not their types, so a word
 * counts as a pointer by where it points. */
#include "arguments.h"

#include "../objects/allocations.h"

#include <inttypes.h>

enum { SHOWN_POINTERS = 8, NATURAL_ALIGNMENT = 16 };

bool csm_next_word(const struct signature *signature, const unsigned char *bytes,
                   struct argument_word *word)
{
    for (; word->index < signature->count; word->index++) {
        struct argument_slot slot = signature->slots[word->index];
        uint32_t at = ((word->next > slot.offset ? word->next : slot.offset) + 7) / 8 * 8;
        if (at + sizeof word->value > slot.offset + slot.size)
            continue;
        memcpy(&word->value, bytes + at, sizeof word->value);
        word->offset = at - slot.offset;
        word->size = slot.size;
        word->next = at + sizeof word->value;
        return true;
    }
    return false;
}

void csm_say_word(struct message *message, const struct argument_word *word)
{
    csm_say(message, "argument %u", word->index);
    if (word->size != sizeof word->value)
        csm_say(message, ", byte %u", word->offset);
    csm_say(message, " = 0x%" PRIx64, word->value);
}

enum word_class { WORD_NUMBER, WORD_NULL, WORD_SOUND, WORD_ODD, WORD_FREED, WORD_STRAY };

struct pointee {
    enum word_class is;
    struct view live;
    struct dead dead;
};

/* Linux puts heaps, stacks and mappings here, and few numbers are of this size. */
static bool looks_like_address(uint64_t value)
{
    return value >> 44 && !(value >> 48);
}

static struct pointee follow_word(const struct argument_word *word)
{
    struct pointee found = {.is = WORD_NUMBER};
    bool in_range = word->value >= SMALLEST_ADDRESS && word->value <= LARGEST_ADDRESS;
    if (in_range && csm_find_holder(NULL, word->value, &found.live))
        found.is = word->value % NATURAL_ALIGNMENT ? WORD_ODD : WORD_SOUND;
    else if (in_range && csm_dead_find(NULL, word->value, true, &found.dead))
        found.is = WORD_FREED;
    else if (word->size == sizeof word->value && looks_like_address(word->value))
        found.is = WORD_STRAY;
    else if (word->size == sizeof word->value && !word->value)
        found.is = WORD_NULL;
    return found;
}

static void say_pointee(struct message *message, int indent, uint64_t value,
                        const struct pointee *found, uint64_t serial)
{
    const struct view *live = &found->live;
    if (found->is == WORD_NULL) {
        csm_say(message, "null, or zero");
    } else if (found->is == WORD_STRAY) {
        csm_say(message, "%s",
                csm_is_readable(value) ? "host memory that cushim did not see pinned"
                                       : "in no allocation that cushim saw");
    } else if (found->is == WORD_FREED) {
        csm_say_dead(message, &found->dead, value);
        if (found->dead.launches >= serial)
            csm_say(message, ", but only after this launch was made");
        csm_say_place_briefly(message, indent + 2, "created", found->dead.creator);
        csm_say_place_briefly(message, indent + 2, "destroyed", found->dead.destroyer);
    } else {
        csm_say(message, "at offset %" PRIu64 " in %s memory 0x%" PRIx64 " (%" PRIu64 " bytes), ",
                value - live->value, live->kind->name, live->value, live->size);
        csm_say_origin(message, live->creator, live->creator_thread);
        uint64_t alignment = value & (~value + 1);
        if (found->is == WORD_ODD)
            csm_say(message, "; oddly aligned, to %" PRIu64 " byte%s only", alignment,
                    alignment == 1 ? "" : "s");
        csm_say_place_briefly(message, indent + 2, "created", live->creator);
    }
}

void csm_say_arguments(struct message *message, int indent, const struct signature *signature,
                       const unsigned char *bytes, uint64_t serial, bool in_full)
{
    unsigned shown = 0, left_out = 0;
    struct argument_word first = {0};
    for (struct argument_word word = {0}; csm_next_word(signature, bytes, &word);) {
        if (!first.size && word.size == sizeof word.value)
            first = word;
        struct pointee found = follow_word(&word);
        bool looks_wrong = found.is == WORD_ODD || found.is == WORD_STRAY ||
                           (found.is == WORD_FREED && found.dead.launches < serial);
        if (found.is == WORD_NUMBER || !(in_full || looks_wrong))
            continue;
        if (shown >= (looks_wrong ? 2 : 1) * SHOWN_POINTERS || !csm_has_room(message)) {
            left_out++;
            continue;
        }
        shown++;
        csm_say(message, "\n%*s", indent, "");
        csm_say_word(message, &word);
        csm_say(message, ": ");
        say_pointee(message, indent, word.value, &found, serial);
    }
    if (left_out)
        csm_say(message, "\n%*sand %u more", indent, "", left_out);

    /* A kernel can hardly do without a pointer, so one of its numbers is probably a wild one. */
    if (in_full && !shown && !left_out && first.size) {
        csm_say(message, "\n%*s", indent, "");
        csm_say_word(message, &first);
        csm_say(message, ": unknown, and no argument leads to memory that cushim saw");
    }
}
