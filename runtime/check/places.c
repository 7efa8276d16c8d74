/* Places are written once into one block and never move, so a pointer shows whether it leads to
 * one. Once the block is full, calls from new places go unsigned. */
#include "places.h"

#include "../base/process.h"
#include "../base/table.h"
#include "../loading/forwarder.h"

#include <inttypes.h>
#include <stdlib.h>

enum { PLACES_SIZE = 32 << 20, KEPT_FRAMES = 24, SHOWN_FRAMES = 8, SHOWN_UNDER_LANGUAGE = 4 };

struct place {
    struct link link;
    uint64_t hash;
    size_t frame_count, text_size;
    void *frames[KEPT_FRAMES];
    char text[]; /* two strings: the call's name, and the lines of the caller's language */
};

bool csm_keeps_stacks;

static struct {
    char *block;   /* set once, by the runtime's set-up */
    csm_lock lock; /* guards the rest */
    size_t used;
    struct table table;
    struct link *only_bucket;
} places;

struct given_frame {
    const char *file, *function;
    int line;
};

CSM_PER_THREAD(struct given_frame, given_frame)

void csm_places_start(void)
{
    csm_lock_init(&places.lock);
    csm_table_init(&places.table, &places.only_bucket);
    if (csm_keeps_stacks && !places.block)
        places.block = malloc(PLACES_SIZE);
}

int cushim_wants_frames(void)
{
    csm_set_up();
    const struct csm_forwarder *forwarder = csm_find_forwarder();
    return forwarder ? forwarder->wants_frames() : csm_keeps_stacks;
}

void cushim_set_frame(const char *file, int line, const char *function)
{
    const struct csm_forwarder *forwarder = csm_forwarder;
    if (forwarder)
        forwarder->set_frame(file, line, function);
    given_frame()->file = file;
    given_frame()->line = line;
    given_frame()->function = function;
}

static uint64_t hash_of_place(const struct link *link)
{
    return CSM_CONTAINER(link, struct place, link)->hash;
}

/* With the lock. NULL if it is new, and there is no room. */
static const struct place *intern_place(const struct place *head, const char *text)
{
    for (struct link *link = *csm_table_chain(&places.table, head->hash); link; link = link->next) {
        const struct place *known = CSM_CONTAINER(link, struct place, link);
        if (known->hash == head->hash && known->text_size == head->text_size &&
            memcmp(known->frames, head->frames, sizeof head->frames) == 0 &&
            memcmp(known->text, text, head->text_size) == 0)
            return known;
    }
    size_t size = (sizeof *head + head->text_size + 7) / 8 * 8;
    if (!places.block || size > PLACES_SIZE - places.used)
        return NULL;
    struct place *place = (void *)(places.block + places.used);
    places.used += size;
    *place = *head;
    memcpy(place->text, text, head->text_size);
    csm_table_insert(&places.table, &place->link, place->hash, hash_of_place);
    return place;
}

const char *csm_sign_here(const char *call)
{
    struct message text = {0};
    csm_say(&text, "%.200s%c", call, '\0');
    if (given_frame()->file)
        csm_say(&text, "%.400s:%d%s%.100s\n", given_frame()->file, given_frame()->line,
                given_frame()->function ? " in " : "",
                given_frame()->function ? given_frame()->function : "");
    else
        csm_say_python_frames(&text);

    struct place head = {.text_size = text.length + 1};
    head.frame_count = csm_native_frames(head.frames, KEPT_FRAMES);
    for (size_t i = 0; i < head.frame_count; i++)
        head.hash = csm_hash(head.hash + (uintptr_t)head.frames[i]);
    for (size_t i = 0; i < text.length; i++)
        head.hash = csm_hash(head.hash + (unsigned char)text.text[i]);

    csm_acquire(&places.lock);
    const struct place *place = intern_place(&head, text.text);
    csm_unlock(&places.lock);
    return place ? place->text : call;
}

bool csm_is_signed(const char *call)
{
    return places.block && (uintptr_t)call - (uintptr_t)places.block < PLACES_SIZE;
}

/* The runtime, shims, or the driver's stand-in that `cushim run` has. */
static bool is_own_code(const struct code_address *code)
{
    static const char *const starts[] = {"libcushim", "cushim", "libcuda.so", "nvcuda"};
    const char *name = code->file + strlen(code->file);
    while (name > code->file && name[-1] != '/' && name[-1] != '\\')
        name--;
    for (size_t i = 0; !code->is_program && i < sizeof starts / sizeof *starts; i++)
        if (strncmp(name, starts[i], strlen(starts[i])) == 0)
            return true;
    return false;
}

/* A sanitizer's wrapper may come before cushim's own. */
static size_t first_frame_of_caller(const struct place *place)
{
    size_t first = 0;
    struct code_address code;
    for (size_t i = 0; i < place->frame_count && (i <= first || i == 1); i++)
        if (csm_describe_address((const char *)place->frames[i] - 1, &code) && is_own_code(&code))
            first = i + 1;
    return first;
}

static void say_native_frames(struct message *message, const struct place *place, int indent,
                              size_t most)
{
    size_t first = first_frame_of_caller(place);
    for (size_t i = first; i < place->frame_count && i - first < most; i++) {
        /* A return address may belong to the line after the call. */
        const char *address = (const char *)place->frames[i] - 1;
        struct code_address code;
        bool is_loaded = csm_describe_address(address, &code);
        csm_say(message, "%s%*s", most > 1 ? "\n" : "", indent, "");
        if (is_loaded)
            csm_say(message, "%s+0x%" PRIx64, code.file, code.offset);
        else
            csm_say(message, "0x%" PRIx64, (uint64_t)(uintptr_t)address);
        if (is_loaded && code.symbol) {
            csm_say(message, " in ");
            csm_say_symbol(message, code.symbol);
        }
    }
}

/* NULL if it has nothing to tell. */
static const struct place *place_of_call(const char *call, const char **lines)
{
    if (!csm_is_signed(call))
        return NULL;
    const struct place *place = CSM_CONTAINER(call, struct place, text);
    *lines = call + strlen(call) + 1;
    return place->frame_count || **lines ? place : NULL;
}

void csm_say_place(struct message *message, int indent, const char *verb, const char *call)
{
    const char *lines;
    const struct place *place = place_of_call(call, &lines);
    if (!place)
        return;
    csm_say(message, "\n%*s%s at", indent, "", verb);
    size_t most = *lines ? SHOWN_UNDER_LANGUAGE : SHOWN_FRAMES;
    for (const char *end; (end = strchr(lines, '\n')); lines = end + 1)
        csm_say(message, "\n%*s%.*s", indent + 2, "", (int)(end - lines), lines);
    say_native_frames(message, place, indent + 2, most);
}

void csm_say_place_briefly(struct message *message, int indent, const char *verb, const char *call)
{
    const char *lines;
    const struct place *place = place_of_call(call, &lines);
    if (!place)
        return;
    csm_say(message, "\n%*s%s at ", indent, "", verb);
    if (*lines)
        csm_say(message, "%.*s", (int)strcspn(lines, "\n"), lines);
    else
        say_native_frames(message, place, 0, 1);
}
