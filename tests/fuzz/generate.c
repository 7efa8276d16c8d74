/* Runs the whole generator. The parts are a spec, its demo.h, a typedefs.h with older versions, and
 * a language table for the Rust templates. Whatever the generator accepts has to compile. */
#include "target.h"

#include "model/model.h"
#include "output/output.h"
#include "spec/spec.h"

static const char *const files[MAX_PARTS] = {"spec.json", "demo.h", "typedefs.h",
                                             "rust/language.json"};

/* Returns whether the target was rendered, into `outputs`. */
static bool generate(struct arena *arena, const char *folder, const char *target,
                     struct outputs *outputs)
{
    struct diag diag = {.arena = arena};
    const struct spec *spec = spec_load(arena, &diag, path_join(arena, folder, files[0]));
    struct templates *templates = spec ? templates_load(arena, &diag, target, folder) : NULL;
    struct model_options options = {.target = target, .standalone = strcmp(target, "python") != 0};
    strings_add(arena, &options.folders, folder);
    options.language = templates ? templates->language : NULL;
    options.described = options.language != NULL;
    struct model model;
    bool done = templates && model_build(arena, &diag, spec, &options, &model) &&
                templates_render(templates, model.root, path_join(arena, folder, "out"), outputs);
    EXPECT_MSG(done == (diag.errors == 0), "%s: %s", target, diag_string(&diag));
    return done;
}

static void write_files(struct arena *arena, const struct outputs *outputs)
{
    struct diag diag = {.arena = arena};
    EXPECT_MSG(outputs_write(arena, &diag, outputs), "%s", diag_string(&diag));
}

static void run(const char *command)
{
    EXPECT_MSG(system(command) == 0, "%s failed", command); /* NOLINT: no input is in it */
}

static void try_targets(struct arena *arena, const char *folder, uint64_t choice)
{
    static const char *const others[] = {"rust", "go", "julia", "python"};
    struct outputs outputs = {0};
    if (!generate(arena, folder, "c", &outputs))
        return;
    write_files(arena, &outputs);
    run(arena_printf(arena, COMPILER " -std=c11 -w -fsyntax-only '%s'/out/cushim_*.c", folder));
    generate(arena, folder, others[choice % LENGTH(others)], &(struct outputs){0});
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct arena arena = {0};
    arena_hold_json(&arena);
    struct part parts[MAX_PARTS];
    split_input(&arena, data, size, parts);

    /* Only a spec that loads is worth a folder: the target "spec" has the others. */
    struct diag diag = {.arena = &arena};
    if (spec_load_text(&arena, &diag, files[0], parts[0].data, parts[0].size)) {
        char *folder = arena_strdup(&arena, P_tmpdir "/cushim-fuzz-XXXXXX");
        EXPECT(mkdtemp(folder));
        struct outputs inputs = {0};
        for (size_t i = 0; i < MAX_PARTS; i++)
            if (parts[i].size)
                outputs_add(&arena, &inputs, path_join(&arena, folder, files[i]), parts[i].data,
                            parts[i].size);
        write_files(&arena, &inputs);
        try_targets(&arena, folder, parts[MAX_PARTS - 1].size ? 0 : size);
        run(arena_printf(&arena, "rm -r '%s'", folder));
    }
    arena_free(&arena);
    return 0;
}
