/* Each case is a folder with `template`, partials by their names, and the `error` text. */
#include "render/mustache.h"

#include "fixture.h"
#include "random.h"

#include <string.h>

static const char data[] =
    "{\"s\": \"<a&b>\", \"empty\": \"\", \"zero\": 0, \"big\": -9007199254740993, \"real\": 0.1,"
    " \"third\": 0.3333333333333333, \"yes\": true, \"no\": false, \"null\": null, \"none\": [],"
    " \"list\": [1, 2, 3], \"grid\": [[1, 2], [3]], \"lines\": \"a\\nb\", \"tag\": \"{{s}}\","
    " \"o\": {\"s\": \"inner\", \"p\": {\"q\": 7}, \"yes\": null}, \"hollow\": {},"
    " \"items\": [{\"n\": \"x\"}, {\"n\": \"y\", \"last\": false}],"
    " \"tree\": [{\"n\": \"a\", \"tree\": [{\"n\": \"b\", \"tree\": []}]}]}";

static const struct {
    const char *template, *output, *partial;
} examples[] = {
    /* variables */
    {"", "", NULL},
    {"{ } }} {{s}}{{{s}}}{{&s}}{{ s }}{{& s }}", "{ } }} <a&b><a&b><a&b><a&b><a&b>", NULL},
    {"[{{missing}}{{null}}{{empty}}]", "[]", NULL},
    {"{{zero}} {{big}} {{yes}} {{no}}", "0 -9007199254740993 true false", NULL},
    {"{{real}} {{third}}", "0.1 0.33333333333333331", NULL},
    {"{{tag}}", "{{s}}", NULL},
    {"{{o.p.q}}[{{o.x.q}}{{s.x}}{{o.zero}}]", "7[]", NULL},
    {"  {{empty}}\n", "  \n", NULL},
    /* sections */
    {"{{#no}}1{{/no}}{{#null}}2{{/null}}{{#none}}3{{/none}}{{#empty}}4{{/empty}}{{#x}}5{{/x}}", "",
     NULL},
    {"{{^no}}1{{/no}}{{^null}}2{{/null}}{{^none}}3{{/none}}{{^empty}}4{{/empty}}{{^x}}5{{/x}}",
     "12345", NULL},
    {"{{#zero}}{{.}}{{/zero}}{{#hollow}}h{{/hollow}}{{^zero}}z{{/zero}}{{^list}}l{{/list}}", "0h",
     NULL},
    {"{{#o}}{{s}} {{zero}}[{{yes}}]{{/o}}{{s}}", "inner 0[]<a&b>", NULL},
    {"{{#o.p}}{{q}}{{/o.p}}", "7", NULL},
    {"{{#grid}}({{#.}}{{.}}{{/.}}){{/grid}}", "(12)(3)", NULL},
    /* first and last */
    {"{{#list}}{{#first}}>{{/first}}{{.}}{{^last}}, {{/last}}{{/list}}", ">1, 2, 3", NULL},
    {"{{#grid}}{{#.}}{{.}}{{^last}},{{/last}}{{/.}}{{^last}};{{/last}}{{/grid}}", "1,2;3", NULL},
    {"{{#list}}{{#o}}{{last}} {{/o}}{{/list}}[{{last}}]", "false false true []", NULL},
    {"{{#items}}{{last}} {{/items}}", "false false ", NULL},
    /* standalone lines */
    {"a\n \t{{#yes}} \nb\n{{/yes}}\nc", "a\nb\nc", NULL},
    {"  {{#yes}}\nb\n  {{/yes}}", "b\n", NULL},
    {"a\n  {{! two\nlines }}\nb {{!c}}\n", "a\nb \n", NULL},
    {" {{#yes}}{{/yes}}\n", " \n", NULL},
    {"{{#yes}}a\n{{/yes}} b\n", "a\n b\n", NULL},
    {"\xef\xbb\xbf{{#yes}}\r\na\rb\r\n{{/yes}}\r\n", "a\rb\n", NULL},
    /* delimiters */
    {"{{=<% %>=}}\n{{s}}<%s%><%{s}%><%= | | =%>|#yes|y|/yes|", "{{s}}<a&b><a&b>y", NULL},
    {"{{=[ ]=}}[>p][zero]", "00", "{{zero}}{{=| |=}}"},
    /* partials */
    {"[{{#o}}{{> p }}{{/o}}]", "[inner]", "{{s}}"},
    {"  {{>p}}\nend", "  a\n\n  a\nb\nend", "a\n\n{{lines}}\n"},
    {"  x{{>p}}\n", "  xa\nb\n", "a\nb"},
    {"\t{{>p}}", "\ta\n\t  b\n", "{{#tree}}\n{{n}}\n  {{>p}}\n{{/tree}}\n"},
};

static bool find_only_partial(void *text, const char *name, struct mustache_source *found)
{
    *found = (struct mustache_source){name, text, strlen(text)};
    return true;
}

static bool find_file(void *unused, const char *name, struct mustache_source *found)
{
    (void)unused;
    found->file = name;
    found->data = file_read(&arena, name, 1 << 20, &found->size);
    return found->data != NULL;
}

/* NULL after an error. */
static const char *render_with(struct mustache *engine, const char *source)
{
    const struct mustache_template *template =
        mustache_parse(engine, (struct mustache_source){"template", source, strlen(source)});
    struct text out = {.arena = &arena};
    bool done =
        template && mustache_render(engine->diag, template, json_loads(data, 0, NULL), &out);
    return done ? text_string(&out) : NULL;
}

static const char *render(const char *source, const char *partial)
{
    return render_with(&(struct mustache){.arena = &arena,
                                          .diag = &diag,
                                          .find_partial = partial ? find_only_partial : NULL,
                                          .context = (void *)partial},
                       source);
}

static const char *repeated(const char *text, int times)
{
    struct text all = {.arena = &arena};
    while (times-- > 0)
        text_add(&all, text);
    return text_string(&all);
}

static const char *nested(const char *name, int depth, const char *inside)
{
    return arena_printf(&arena, "%s%s%s", repeated(arena_printf(&arena, "{{#%s}}", name), depth),
                        inside, repeated(arena_printf(&arena, "{{/%s}}", name), depth));
}

TEST(an_example_gives_its_output, .repeat = LENGTH(examples))
{
    EXPECT_STR(render(examples[_i].template, examples[_i].partial), examples[_i].output);
    EXPECT_STR(diag_string(&diag), "");
}

TEST(a_case_gives_its_errors, .count = case_count)
{
    enter_case(_i);
    struct mustache engine = {.arena = &arena, .diag = &diag, .find_partial = find_file};
    EXPECT_EQ(render_with(&engine, file_read(&arena, "template", 1 << 20, NULL)), NULL);
    expect_file("error", diag_string(&diag));
}

TEST(a_broken_partial_is_reported_once_and_fails_every_user)
{
    struct mustache engine = {
        .arena = &arena, .diag = &diag, .find_partial = find_only_partial, .context = "{{#a}}"};
    EXPECT_EQ(render_with(&engine, "{{>p}}{{>p}}"), NULL);
    EXPECT_EQ(render_with(&engine, "{{>p}}"), NULL);
    expect_one_error("p:1:1: error: section \"a\" is never closed");
}

TEST(utf16_is_refused_by_name)
{
    struct mustache engine = {.arena = &arena, .diag = &diag};
    EXPECT_EQ(mustache_parse(&engine, (struct mustache_source){"t", "\xff\xfex\0", 4}), NULL);
    expect_one_error("UTF-16");
}

TEST(nesting_is_limited)
{
    EXPECT_STR(render(nested("yes", MUSTACHE_MAX_NESTING, "x"), NULL), "x");
    EXPECT_EQ(render(nested("yes", MUSTACHE_MAX_NESTING + 1, "x"), NULL), NULL);
    expect_one_error("sections are nested more than 64 deep");
}

/* Each partial names the one whose name is a letter shorter. */
static bool find_shorter(void *unused, const char *name, struct mustache_source *found)
{
    return find_only_partial(name[1] ? arena_printf(&arena, "{{>%s}}", name + 1) : unused, name,
                             found);
}

TEST(a_chain_of_partials_is_limited, .repeat = 2)
{
    struct mustache engine = {
        .arena = &arena, .diag = &diag, .find_partial = find_shorter, .context = "end"};
    const char *name = repeated("p", MUSTACHE_MAX_PARTIAL_DEPTH + _i);
    const char *output = render_with(&engine, arena_printf(&arena, "{{>%s}}", name));
    EXPECT_STR(output, _i ? NULL : "end");
    if (_i)
        expect_one_error("partials are nested more than 64 deep");
}

TEST(output_is_limited)
{
    EXPECT_EQ(render(nested("list", 30, repeated("x", 4096)), NULL), NULL);
    expect_one_error("the output is larger than 64 MiB");
}

TEST(work_without_output_is_limited)
{
    EXPECT_EQ(render(nested("list", 60, ""), NULL), NULL);
    expect_one_error("rendering takes more than 50000000 steps");
}

/* Writes the same template twice: with {{ }}, and with <% %> and a tab before each line. */
static void add_random(uint64_t *random, int depth, struct text *plain, struct text *other)
{
    static const char *const sections[] = {"yes", "no", "list", "items", "o", "last", "first"};
    static const char *const variables[] = {"s", "n", "zero", "o.p.q", "last", "! comment"};
    for (size_t lines = 1 + random_below(random, 4); lines > 0; lines--) {
        if (depth > 0 && random_below(random, 2)) {
            const char *name = PICK(random, sections);
            char sigil = random_below(random, 3) ? '#' : '^';
            text_printf(plain, "{{%c%s}}\n", sigil, name);
            text_printf(other, "\t<%%%c%s%%>\n", sigil, name);
            add_random(random, depth - 1, plain, other);
            text_printf(plain, " {{/%s}}\n", name);
            text_printf(other, "\t <%%/%s%%>\n", name);
        } else {
            const char *name = PICK(random, variables);
            const char *tail = random_below(random, 2) ? ";" : "";
            text_printf(plain, "{{%s}}%s\n", name, tail);
            text_printf(other, "\t<%%%s%%>%s\n", name, tail);
        }
    }
}

TEST(an_indented_partial_acts_as_its_indented_source, .repeat = 4)
{
    uint64_t random = (uint64_t)_i;
    for (int round = 0; round < 50; round++) {
        struct text plain = {.arena = &arena};
        struct text other = {.arena = &arena};
        text_add(&other, "{{=<% %>=}}\n");
        add_random(&random, 3, &plain, &other);
        const char *expected = render(other.data, NULL);
        const char *actual = render("\t{{>p}}\n", plain.data);
        EXPECT_MSG(expected && actual && strcmp(expected, actual) == 0, "%s", plain.data);
    }
}
