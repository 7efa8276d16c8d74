/* Random specs, saved in random ways. The loop index is the seed. */
#include "tests.h"

#include "random.h"

#include <iconv.h>
#include <string.h>

enum { SEEDS = 8, ROUNDS = 25 };

static const char *const texts[] = {"plain",   "é",      "日本語", "\xf0\x9f\x9a\x80",
                                    "a\"b\\c", "// /* #"};

static json_t *random_spec(uint64_t *random)
{
    json_t *spec = json_loads("{" BASICS ", \"functions\": {}, \"search\": []}", 0, NULL);
    for (size_t i = random_below(random, 12); i > 0; i--) {
        json_t *entry = json_object();
        if (random_below(random, 2))
            json_object_set(entry, "optional", json_boolean(random_below(random, 2)));
        if (random_below(random, 2))
            json_object_set(entry, "since", json_integer((json_int_t)random_below(random, 99999)));
        if (random_below(random, 2))
            json_object_set(entry, "skip", json_string(PICK(random, texts)));
        json_object_set(json_object_get(spec, "functions"),
                        arena_printf(&arena, "f%zu", random_below(random, 20)), entry);
        json_array_append(json_object_get(spec, "search"), json_string(PICK(random, texts)));
    }
    return spec;
}

static void add_token(struct text *out, uint64_t *random, const char *token)
{
    static const char *const spaces[] = {"", "", " ", "\t", "\n", "\r\n", "\r", "\n\n    "};
    text_add(out, PICK(random, spaces));
    text_add(out, token);
}

static void add_value(struct text *out, uint64_t *random, const json_t *value);

/* In a random order, with a note among them now and then. */
static void add_members(struct text *out, uint64_t *random, json_t *left)
{
    if (random_below(random, 3) == 0)
        json_object_set(left, "note", json_string(PICK(random, texts)));
    while (json_object_size(left) > 0) {
        void *member = json_object_iter(left);
        for (size_t skip = random_below(random, json_object_size(left)); skip > 0; skip--)
            member = json_object_iter_next(left, member);
        add_value(out, random, json_string(json_object_iter_key(member)));
        add_token(out, random, ":");
        add_value(out, random, json_object_iter_value(member));
        json_object_del(left, json_object_iter_key(member));
        add_token(out, random, json_object_size(left) > 0 ? "," : "");
    }
}

static void add_value(struct text *out, uint64_t *random, const json_t *value)
{
    if (json_is_object(value)) {
        add_token(out, random, "{");
        add_members(out, random, json_deep_copy(value));
        add_token(out, random, "}");
    } else if (json_is_array(value)) {
        add_token(out, random, "[");
        for (size_t i = 0; i < json_array_size(value); i++) {
            add_token(out, random, i > 0 ? "," : "");
            add_value(out, random, json_array_get(value, i));
        }
        add_token(out, random, "]");
    } else {
        size_t escapes = random_below(random, 2) ? JSON_ENSURE_ASCII | JSON_ESCAPE_SLASH : 0;
        add_token(out, random, json_dumps(value, JSON_ENCODE_ANY | escapes));
    }
}

static struct text encoded(struct text text, const char *encoding)
{
    size_t capacity = 2 * text.length + 1;
    size_t room = capacity;
    char *data = arena_alloc(&arena, capacity);
    char *end = data;
    iconv_t converter = iconv_open(encoding, "UTF-8");
    EXPECT_MSG(converter != (iconv_t)-1, "iconv lacks %s", encoding);
    EXPECT_EQ(iconv(converter, &text.data, &text.length, &end, &room), 0);
    iconv_close(converter);
    return (struct text){.data = data, .length = capacity - room};
}

TEST(how_a_spec_is_saved_never_shows, .repeat = SEEDS)
{
    static const char *const encodings[] = {"UTF-8", "UTF-16LE", "UTF-16BE"};
    uint64_t random = (uint64_t)_i;
    for (int round = 0; round < ROUNDS; round++) {
        const json_t *meant = random_spec(&random);
        struct text text = {.arena = &arena};
        text_add(&text, random_below(&random, 2) ? "\xef\xbb\xbf" : "");
        add_value(&text, &random, meant);
        add_token(&text, &random, "");
        text = encoded(text, PICK(&random, encodings));

        const struct spec *spec = spec_load_text(&arena, &diag, "x", text.data, text.length);
        EXPECT_STR(diag_string(&diag), "");
        EXPECT_STR(json_dumps(spec->root, 0), json_dumps(meant, JSON_SORT_KEYS));
    }
}

/* Turns `from` into `to` by the rules of "extends". */
static json_t *patch_between(json_t *from, json_t *to)
{
    json_t *patch = json_object();
    const char *key;
    json_t *value;
    json_object_foreach (from, key, value)
        if (!json_object_get(to, key))
            json_object_set(patch, key, json_null());
    json_object_foreach (to, key, value) {
        json_t *old = json_object_get(from, key);
        if (!json_equal(old, value))
            json_object_set(patch, key, json_is_object(old) ? patch_between(old, value) : value);
    }
    return patch;
}

TEST(extends_can_turn_any_spec_into_any_other, .repeat = SEEDS)
{
    enter_scratch();
    uint64_t random = (uint64_t)_i;
    for (int round = 0; round < ROUNDS; round++) {
        json_t *base = random_spec(&random);
        json_t *meant = random_spec(&random);
        json_t *top = patch_between(base, meant);
        json_object_set(top, "extends", json_string("base.json"));
        write_file("base.json", json_dumps(base, 0));
        write_file("top.json", json_dumps(top, 0));

        const struct spec *spec = spec_load(&arena, &diag, "top.json");
        EXPECT_STR(diag_string(&diag), "");
        EXPECT_STR(json_dumps(spec->root, 0), json_dumps(meant, JSON_SORT_KEYS));
    }
}
