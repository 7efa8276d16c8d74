/* Each case is a folder with spec.json, and either the `merged` spec or the `error` text. */
#include "tests.h"

#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

TEST(a_case_gives_its_spec_or_its_errors, .count = case_count)
{
    enter_case(_i);
    const struct spec *spec = spec_load(&arena, &diag, "spec.json");
    expect_file("error", diag_string(&diag));
    expect_file("merged",
                spec ? arena_printf(&arena, "%s\n", json_dumps(spec->root, JSON_INDENT(2))) : "");
    EXPECT((spec == NULL) == (diag.errors > 0));
}

static const char *shown(struct location at)
{
    return arena_printf(&arena, "%s:%d:%d", at.file, at.line, at.column);
}

TEST(nodes_keep_the_place_of_the_file_that_wrote_them)
{
    enter_scratch();
    EXPECT_EQ(mkdir("mes spécs", 0700), 0);
    write_file("mes spécs/base.json", "{" BASICS ",\n"
                                      "\"functions\": {\"f\": {\"since\": 1,\n"
                                      "                      \"optional\": true}}}");
    write_file("mes spécs/top.json", "{\"extends\": \"./base.json\",\r\n"
                                     "\t\"note\": \"é\", \"functions\": {\"f\": {\"since\": 2}}}");
    const struct spec *spec = spec_load(&arena, &diag, "mes spécs/top.json");
    EXPECT_STR(diag_string(&diag), "");

    json_t *f = json_object_get(json_object_get(spec->root, "functions"), "f");
    json_t *header = json_array_get(json_object_get(spec->root, "headers"), 0);
    EXPECT_STR(shown(spec_location(spec, header)), "mes spécs/base.json:1:40");
    EXPECT_STR(shown(spec_key_location(spec, f, "optional")), "mes spécs/base.json:3:23");
    EXPECT_STR(shown(spec_location(spec, json_object_get(f, "since"))), "mes spécs/top.json:2:44");
    EXPECT_STR(shown(spec_key_location(spec, f, "absent")), "mes spécs/top.json:2:34");
    EXPECT_STR(shown(spec_location(spec, NULL)), "mes spécs/top.json:0:0");

    EXPECT_EQ(spec->files.count, 2);
    EXPECT_STR(spec->files.items[0], "mes spécs/top.json");
    EXPECT_STR(spec->files.items[1], "mes spécs/base.json");
}

TEST(a_cycle_through_a_link_is_a_cycle)
{
    enter_scratch();
    write_file("a.json", "{" BASICS ", \"extends\": \"b.json\"}");
    EXPECT_EQ(symlink("a.json", "b.json"), 0);
    EXPECT_EQ(spec_load(&arena, &diag, "a.json"), NULL);
    expect_one_error("extends goes in a circle: a.json -> b.json");
}

TEST(a_folder_is_not_a_spec)
{
    enter_scratch();
    EXPECT_EQ(spec_load(&arena, &diag, "."), NULL);
    expect_one_error("cannot read the spec \".\": Is a directory");
}

#define BYTES(literal) literal, sizeof(literal) - 1

static const struct {
    const char *data;
    size_t size;
    const char *error;
} unreadable[] = {
    {BYTES(""), "x:1:1: error: expected the '{' that begins a spec, but the file ends"},
    {BYTES("\xff\xfe\0\0{\0\0\0}\0\0\0"), "is in UTF-32"},
    {BYTES("\0\0\xfe\xff\0\0\0{\0\0\0}"), "is in UTF-32"},
    {BYTES("{\0\0\0}\0\0\0"), "is in UTF-32"},
    {BYTES("\xff\xfe{\0}"), "begins as UTF-16, but is damaged"},
    {BYTES("\xff\xfe{\0\x01\xd8"), "begins as UTF-16, but is damaged"},
    {BYTES("\xfe\xff\0{\xdc\x01\xdc\x01"), "begins as UTF-16, but is damaged"},
    {BYTES("{" BASICS "}\0junk"), "holds a zero byte"},
    {BYTES("{" BASICS ",\n\"note\": \"caf\xe9\"}"), "x:2:9: error: this string is not valid UTF-8"},
    {BYTES("{" BASICS ",\r\r\"note\": \"\\u0000\"}"), "x:3:9: error: a string cannot hold \\u0000"},
    {BYTES("{\"note\": \"\\"), "x:1:10: error: this string is not closed"},
};

TEST(unreadable_text_is_refused_with_its_cause, .repeat = LENGTH(unreadable))
{
    EXPECT_EQ(spec_load_text(&arena, &diag, "x", unreadable[_i].data, unreadable[_i].size), NULL);
    expect_one_error(unreadable[_i].error);
}
