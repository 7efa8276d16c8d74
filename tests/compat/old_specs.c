/* specs/0.1 holds the specs that 0.1.0 bundled. Users copied them, and wrote specs that extend them
 * and override or delete their keys. */
#include "scratch.h"
#include "spec/spec.h"

#include <glob.h>

#define OLD "\"$PROJECT\"/tests/compat/specs/0.1"
#define GENERATE "cushim generate -I \"$CUDA_INCLUDE\" "

static const char *path_in_old(const char *name)
{
    return arena_printf(&scratch_arena, "%s/tests/compat/specs/0.1/%s", test_variable("PROJECT"),
                        name);
}

static const json_t *load(const char *text)
{
    struct diag diag = {.arena = &scratch_arena};
    const struct spec *spec = spec_load_text(&scratch_arena, &diag, "a.json", text, strlen(text));
    EXPECT_MSG(spec, "%s: %s", text, diag_string(&diag));
    return spec->root;
}

static void expect_keys(json_t *old, const json_t *today, const char *place)
{
    const char *key;
    json_t *value;
    json_object_foreach (old, key, value) {
        if (strcmp(key, "note") == 0)
            continue;
        const char *inner = arena_printf(&scratch_arena, "%s > %s", place, key);
        EXPECT_MSG(json_object_get(today, key), "%s is gone, so a null for it is an error", inner);
        expect_keys(value, json_object_get(today, key), inner);
    }
}

TEST(each_copy_loads_and_each_of_its_keys_is_still_inherited)
{
    static const char extending[] = "{\"extends\": \"%s\", \"format\": 1, \"name\": \"a\", "
                                    "\"headers\": [\"a.h\"], \"library\": \"liba.so\"}";
    arena_hold_json(&scratch_arena);
    glob_t files;
    OK(glob(path_in_old("*.json"), 0, NULL, &files));
    OK(glob(path_in_old("parts/*.json"), GLOB_APPEND, NULL, &files));
    size_t folder = strlen(path_in_old(""));
    for (size_t i = 0; i < files.gl_pathc; i++) {
        const char *path = files.gl_pathv[i];
        const char *name =
            arena_strndup(&scratch_arena, path + folder, strlen(path) - folder - strlen(".json"));
        load(arena_printf(&scratch_arena, extending, path));
        json_t *old = json_load_file(path, 0, NULL);
        EXPECT(old);
        json_object_del(old, "extends");
        json_object_del(old, "$schema");
        expect_keys(old, load(arena_printf(&scratch_arena, extending, name)), name);
    }
    globfree(&files);
}

/* Prints the statements that hold a copy's geometry or a callback's length, each on one line. */
#define GEOMETRY(folder)                                                                       \
    "cat " folder "/cushim_cuda.c " folder "/cushim_cuda_python.c | tr -d ' \\n' | grep -oE '" \
    "cushim_range\\)[^;]*|structbox\\)[^}]*|parameters_CUlogsCallback\\[[^;]*' | sort -u"

static void generate(const char *spec, const char *folder)
{
    run(0, arena_printf(&scratch_arena, GENERATE "%s -o %s && " GENERATE "%s --target python -o %s",
                        spec, folder, spec, folder));
}

TEST(the_old_keys_and_the_shapes_give_the_same_geometry)
{
    run(0, "cp -r " OLD " own && sed -i 's|\"parts/\\([a-z-]*\\)\"|\"./parts/\\1.json\"|g' "
           "own/cuda.json");
    generate("own/cuda.json", "old");
    generate(OLD "/cuda.json", "mixed");
    generate("cuda", "today");
    run(0, GEOMETRY("old") " > old.txt && " GEOMETRY("mixed") " > mixed.txt");
    run(0, GEOMETRY("today") " > today.txt");
    EXPECT_CONTAINS(read_file("old.txt"), ".pitch=pCopy->srcPitch");
    EXPECT_CONTAINS(read_file("old.txt"), "structbox");
    EXPECT_STR(run(0, "comm -23 old.txt mixed.txt; comm -23 old.txt today.txt"), "");
}

/* templates/stored uses only what 0.1.0 called stable, and includes only the spec's headers. */
#define STORED "--templates \"$PROJECT\"/tests/compat/templates --target stored "

TEST(a_template_can_name_all_that_the_model_lists)
{
    run(0, GENERATE "cuda " STORED "-o out");
    run(0, "\"$CC\" -std=c11 -Werror -Wno-deprecated-declarations -fsyntax-only "
           "-I \"$CUDA_INCLUDE\" out/cuda.c");
}

TEST(a_template_gets_the_companions_by_mentioning_them)
{
    run(0, "mkdir -p t/c/parts t/aware && echo '/* Mine. */' > t/c/parts/banner.mustache");
    run(0,
        "echo '{{! companions too }}{{#functions}}{{name}} {{/functions}}' > t/aware/x.mustache");
    run(0, GENERATE "cuda --templates t -o out && " GENERATE
                    "cuda --templates t --target aware -o out");
    EXPECT_CONTAINS(read_file("out/x"), " cuGLGetDevices ");
    EXPECT_CONTAINS(read_file("out/cushim_cuda.json"), "\"companion\":\"cudaGL.h\"");
}

/* The merged rule of a spec that extends cuda with these members, as JSON. */
static const char *rule_after(const char *members, const char *key)
{
    arena_hold_json(&scratch_arena);
    const json_t *root = load(arena_printf(&scratch_arena, "{\"extends\": \"cuda\", %s}", members));
    const json_t *rule =
        json_object_get(json_object_get(json_object_get(root, "parameters"), "rules"), key);
    return rule ? json_dumps(rule, JSON_COMPACT) : NULL;
}

#define RULES(text) "\"parameters\": {\"rules\": {" text "}}"

TEST(a_box_can_be_changed_key_by_key_or_deleted)
{
    static const char key[] = "CUDA_MEMCPY2D.srcHost";
    EXPECT_STR(rule_after(RULES("\"CUDA_MEMCPY2D.srcHost\": "
                                "{\"box\": {\"x\": null, \"y\": \"dstY\"}, \"when\": null}"),
                          key),
               "{\"box\":{\"height\":\"Height\",\"pitch\":\"srcPitch\",\"width\":\"WidthInBytes\","
               "\"y\":\"dstY\"}}");
    EXPECT_STR(rule_after(RULES("\"CUDA_MEMCPY2D.srcHost\": null"), key), NULL);
    EXPECT_CONTAINS(rule_after("\"checks\": null", key), "srcPitch");
    EXPECT_CONTAINS(rule_after("\"checks\": {\"ranges\": []}", key), "srcPitch");
}

TEST(the_two_keys_for_the_length_of_a_log_message_can_be_changed_apart)
{
    static const char key[] = "CUlogsCallback.message";
    EXPECT_STR(rule_after(RULES("\"CUlogsCallback.message\": null"), key), NULL);
    EXPECT_CONTAINS(rule_after(RULES("\"CUlogsCallback.message\": {\"length\": 8}"), key),
                    "\"length\":8");
    EXPECT_CONTAINS(rule_after("\"callbacks\": {\"types\": null}", key), "\"length\":\"length\"");
}
