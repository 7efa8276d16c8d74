/* The published schema and the model must not drift apart. */
#include "scratch.h"

#include "spec/schema.h"
#include "support/value.h"

#define SCHEMA "specs/model.schema.json"

static struct schemas schemas;

static json_t *resolved(json_t *rules)
{
    const char *reference = get_string(rules, "$ref");
    return reference ? schemas_resolve(&schemas, SCHEMA, reference).rules : rules;
}

/* Returns how many members it has seen. */
static size_t expect_stable(json_t *value, json_t *rules, const char *path)
{
    size_t i = 0, seen = 0;
    const char *key = NULL;
    json_t *inner = NULL;
    rules = resolved(rules);
    json_array_foreach (value, i, inner)
        seen += expect_stable(inner, json_object_get(rules, "items"), path);
    json_object_foreach (value, key, inner) {
        json_t *known = json_object_get(json_object_get(rules, "properties"), key);
        if (!known)
            EXPECT_MSG(known, "the schema lacks \"%s\" within \"%s\"", key, path);
        seen += 1 + expect_stable(inner, known, key);
    }
    return seen;
}

TEST(all_that_is_exported_is_in_the_schema)
{
    run(0, "cushim generate cuda -I \"$CUDA_INCLUDE\" -o out");
    const char *text = read_file("out/cushim_cuda.json");
    arena_hold_json(&scratch_arena);
    schemas = (struct schemas){.arena = &scratch_arena};
    json_t *root = schemas_resolve(&schemas, SCHEMA, "#").rules;
    EXPECT_GT(expect_stable(json_loads(text, 0, NULL), root, "the model"), 10000);
}

TEST(the_built_in_targets_use_no_other_name)
{
    /* Templates are checked before the spec is used, so the only error must be the missing spec. */
    run(0, "for folder in \"$PROJECT\"/templates/*/; do"
           "  target=$(basename \"$folder\"); [ $target = parts ] && continue;"
           "  cushim generate absent.json --strict --target $target -o out 2>errors;"
           "  grep -q absent.json errors && ! grep 'model has no' errors || exit 1;"
           "done");
}

TEST(target_c_exports_the_same_facts_with_a_users_templates)
{
    write_file("templates/c/extra.txt.mustache", "{{! companions too }}");
    run(0, "cushim generate cuda -I \"$CUDA_INCLUDE\" -o plain");
    run(0, "cushim generate cuda -I \"$CUDA_INCLUDE\" -o users --templates templates");
    run(0, "rm users/extra.txt && diff -r plain users");
    run(0, "grep -q '\"direction\":\"out\",\"length\":{\"parameter\":\"ByteCount\"}' plain/*.json");
}
