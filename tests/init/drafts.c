/* Each case is a folder with api.h, and either the `spec.json` drafted from it or the `error`. */
#include "fixture.h"
#include "init/init.h"
#include "model/model.h"
#include "spec/spec.h"
#include "support/value.h"

#include <string.h>
#include <sys/stat.h>

static void expect_model(const char *text, const struct strings *folders)
{
    const struct spec *spec = spec_load_text(&arena, &diag, "spec.json", text, strlen(text));
    struct model model;
    EXPECT_MSG(spec && model_build(&arena, &diag, spec,
                                   &(struct model_options){.folders = *folders}, &model),
               "%.3000s", diag_string(&diag));
}

TEST(a_header_gives_its_draft_or_its_errors, .count = case_count)
{
    enter_case(_i);
    struct init_request request = {.header = "api.h", .library = "libapi.so.1"};
    struct draft draft;
    bool drafted = init_draft(&arena, &diag, &request, &draft);
    expect_file("error", diag_string(&diag));
    expect_file("spec.json", drafted ? draft.text : "");
    if (!drafted)
        return;

    expect_model(draft.text, &draft.folders);
    json_t *confirmed = json_loads(draft.text, 0, NULL);
    json_object_update_recursive(confirmed, json_deep_copy(json_object_get(confirmed, "review")));
    expect_model(json_dumps(confirmed, 0), &draft.folders);
}

static const struct {
    const char *header, *folder;
    const char *include_name, *name, *folders;
} places[] = {
    {"my inc/acme/3D-api.h", NULL, "3D-api.h", "lib3d_api", "my inc/acme"},
    {"my inc/acme/3D-api.h", "my inc/", "acme/3D-api.h", "lib3d_api", "my inc/"},
    {"acme/3D-api.h", "my inc", "acme/3D-api.h", "lib3d_api", "my inc"},
    {"my inc/acme/3D-api.h", "my", "3D-api.h", "lib3d_api", "my inc/acme|my"},
};

TEST(a_path_is_parted_into_a_name_and_a_folder, .repeat = LENGTH(places))
{
    enter_scratch();
    EXPECT_EQ(mkdir("my", 0700) | mkdir("my inc", 0700) | mkdir("my inc/acme", 0700), 0);
    write_file("my inc/acme/3D-api.h", "int f(void);\n");
    write_file("my/3D-api.h", "#error a namesake\n");
    struct init_request request = {.header = places[_i].header, .library = "libacme.so.1"};
    if (places[_i].folder)
        strings_add(&arena, &request.folders, places[_i].folder);
    struct draft draft;
    EXPECT_MSG(init_draft(&arena, &diag, &request, &draft), "%s", diag_string(&diag));

    const json_t *spec = json_loads(draft.text, 0, NULL);
    EXPECT_STR(json_string_value(json_array_get(json_object_get(spec, "headers"), 0)),
               places[_i].include_name);
    EXPECT_STR(get_string(spec, "name"), places[_i].name);
    EXPECT_STR(strings_join(&arena, &draft.folders, "|"), places[_i].folders);
    expect_model(draft.text, &draft.folders);
}

TEST(a_header_that_names_its_folder_is_named_with_it)
{
    enter_scratch();
    EXPECT_EQ(mkdir("acme", 0700), 0);
    write_file("acme/api.h", "#include <acme/types.h>\nnumber f(void);\n");
    write_file("acme/types.h", "typedef int number;\n");
    struct init_request request = {.header = "acme/api.h", .library = "libacme.so.1"};
    struct draft draft;
    EXPECT_MSG(init_draft(&arena, &diag, &request, &draft), "%s", diag_string(&diag));
    EXPECT(strstr(draft.text, "[\"acme/api.h\"]"));
    expect_model(draft.text, &draft.folders);
}

TEST(defines_are_kept_in_the_draft)
{
    enter_scratch();
    write_file("api.h", "#if LEVEL == 2\nint f(void);\n#endif\n");
    struct init_request request = {.header = "api.h", .library = "libapi.so.1"};
    strings_add(&arena, &request.defines, "LEVEL=2");
    struct draft draft;
    EXPECT(init_draft(&arena, &diag, &request, &draft));
    expect_model(draft.text, &draft.folders);
}

static const struct {
    struct init_request request;
    const char *error;
} refusals[] = {
    {{.header = "api.h", .library = "l.so", .name = "../up"}, "name: expected a C identifier"},
    {{.header = "api.h", .library = "l\n.so"}, "library: expected a file's name or path"},
    {{.header = "api.h", .library = "l\xe9.so"}, "is not UTF-8"},
    {{.header = "a>b.h", .library = "l.so"}, "headers[0]: expected a header's name"},
    {{.header = "no-such-header.h", .library = "l.so"}, "cannot find no-such-header.h"},
};

TEST(words_that_cannot_go_into_a_spec_are_refused, .repeat = LENGTH(refusals))
{
    enter_scratch();
    write_file("api.h", "int f(void);\n");
    EXPECT(!init_draft(&arena, &diag, &refusals[_i].request, &(struct draft){0}));
    expect_one_error(refusals[_i].error);
}
