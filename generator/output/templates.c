#include "model/model.h"
#include "output/output.h"
#include "output/runtime.h"
#include "output/wrap.h"
#include "render/vocabulary.h"
#include "spec/spec.h"
#include "support/embedded.h"
#include "support/match.h"
#include "support/parallel.h"

#include <errno.h>
#include <string.h>

#define BUNDLED "templates/"
#define PARTS "parts/"
#define SUFFIX ".mustache"
#define LANGUAGE_FILE "language.json"
#define MODEL_FILE "cushim_NAME.json"
#define DROP_IN_FILE "cushim_NAME_dropin.c"

enum { LARGEST_TEMPLATE = 16 << 20 };

/* `path` is relative to the target's folder. A later source replaces an earlier one. */
static void add_source(struct templates *templates, const char *path, struct mustache_source source)
{
    struct arena *arena = templates->engine.arena;
    const char *name = arena_strndup(arena, path, strlen(path) - strlen(SUFFIX));
    if (!strchr(name, '/') && !table_get_name(&templates->sources, name))
        strings_add(arena, &templates->names, name);
    struct mustache_source *kept = arena_alloc(arena, sizeof *kept);
    *kept = source;
    table_put_name(arena, &templates->sources, name, kept);
}

static void add_embedded(struct templates *templates, const char *root, const char *below)
{
    const char *prefix = arena_printf(templates->engine.arena, "%s%s", root, below);
    for (const struct embedded_file *file = embedded_files; file->path; file++)
        if (text_starts_with(file->path, prefix) && text_ends_with(file->path, SUFFIX))
            add_source(templates, file->path + strlen(root),
                       (struct mustache_source){file->path, file->data, file->size});
}

/* The partials in templates/parts serve every target, the user's too. */
static void add_bundled(struct templates *templates)
{
    add_embedded(templates, BUNDLED, PARTS);
    add_embedded(templates, arena_printf(templates->engine.arena, BUNDLED "%s/", templates->target),
                 "");
}

static void add_folder(struct templates *templates, const char *root, const char *below)
{
    struct arena *arena = templates->engine.arena;
    const char *folder = path_join(arena, root, below);
    if (!folder_exists(folder))
        return;
    /* A folder changes when a template is added to it. */
    strings_add(arena, &templates->inputs, folder);
    struct strings names = folder_list(arena, folder);
    for (size_t i = 0; i < names.count; i++) {
        if (!text_ends_with(names.items[i], SUFFIX))
            continue;
        struct mustache_source source = {.file = path_join(arena, folder, names.items[i])};
        source.data = file_read(arena, source.file, LARGEST_TEMPLATE, &source.size);
        if (!source.data) {
            diag_error(templates->engine.diag, (struct location){.file = source.file},
                       "cannot read this template: %s", strerror(errno));
            continue;
        }
        strings_add(arena, &templates->inputs, source.file);
        templates->users_own++;
        templates->users_files |= !*below;
        templates->says_companion |=
            strstr(source.data, "companion") || strstr(source.data, "COMPANION");
        add_source(templates, arena_printf(arena, "%s%s", below, names.items[i]), source);
    }
}

/* Templates directly in the user's folder serve whichever target is chosen. */
static void add_users(struct templates *templates, const char *folder)
{
    const char *roots[] = {folder, path_join(templates->engine.arena, folder, templates->target)};
    for (size_t i = 0; i < sizeof roots / sizeof *roots; i++) {
        add_folder(templates, roots[i], "");
        add_folder(templates, roots[i], PARTS);
    }
}

static struct strings list_targets(struct arena *arena, const char *folder)
{
    struct strings targets = {0};
    for (const struct embedded_file *file = embedded_files; file->path; file++) {
        if (!text_starts_with(file->path, BUNDLED) || text_starts_with(file->path, BUNDLED PARTS))
            continue;
        const char *rest = file->path + strlen(BUNDLED);
        const char *target = arena_strndup(arena, rest, strcspn(rest, "/"));
        if (strchr(rest, '/') && !strings_contain(&targets, target))
            strings_add(arena, &targets, target);
    }
    struct strings found = folder ? path_expand(arena, folder, "*/*" SUFFIX) : (struct strings){0};
    for (size_t i = 0; i < found.count; i++) {
        const char *target = path_name(path_folder(arena, found.items[i]));
        if (strcmp(target, "parts") != 0 && !strings_contain(&targets, target))
            strings_add(arena, &targets, target);
    }
    return targets;
}

static void report_no_target(struct arena *arena, struct diag *diag, const char *target,
                             const char *folder)
{
    struct strings targets = list_targets(arena, folder);
    struct suggestion suggestion = {.wanted = target};
    for (size_t i = 0; i < targets.count; i++)
        suggestion_offer(&suggestion, targets.items[i]);
    diag_error(diag, NOWHERE, "there is no target \"%s\"", target);
    diag_suggest(diag, suggestion.best);
    diag_mend(diag, "choose one of: %s; or add DIR/%s/FILE" SUFFIX " with --templates DIR",
              strings_join(arena, &targets, ", "), target);
}

static bool find_partial(void *context, const char *name, struct mustache_source *found)
{
    const struct templates *templates = context;
    const struct mustache_source *source = table_get_name(
        &templates->sources, arena_printf(templates->engine.arena, PARTS "%s", name));
    if (source)
        *found = *source;
    return source != NULL;
}

/* The user's table replaces the built-in one. */
static void load_language(struct templates *templates, const char *folder)
{
    struct arena *arena = templates->engine.arena;
    struct diag *diag = templates->engine.diag;
    const char *name = path_join(arena, templates->target, LANGUAGE_FILE);
    const struct embedded_file *file = embedded_find(arena_printf(arena, BUNDLED "%s", name));
    struct embedded_file users = {.path = folder ? path_join(arena, folder, name) : NULL};
    if (users.path && file_exists(users.path)) {
        users.data = file_read(arena, users.path, SPEC_MAX_SIZE, &users.size);
        strings_add(arena, &templates->inputs, users.path);
        file = &users;
    }
    if (file && !file->data)
        diag_error(diag, (struct location){.file = file->path}, "cannot read this table: %s",
                   strerror(errno));
    else if (file)
        templates->language = spec_load_language(arena, diag, file->path, file->data, file->size);
}

static void parse_all(struct templates *templates)
{
    struct arena *arena = templates->engine.arena;
    struct diag *diag = templates->engine.diag;
    size_t errors = diag->errors, count = templates->names.count;
    const struct mustache_template **parsed = arena_alloc(arena, (count + 1) * sizeof(void *));
    strings_sort(&templates->names);
    for (size_t i = 0; i < count; i++) {
        const char *name = templates->names.items[i];
        const struct mustache_source *source = table_get_name(&templates->sources, name);
        parsed[i] = mustache_parse(&templates->engine, *source);
        table_put_name(arena, &templates->parsed, name, (void *)parsed[i]);
    }
    /* The built-in templates alone are known to pass, so they are checked only on request. */
    bool parsed_well = diag->errors == errors;
    if (parsed_well && (templates->users_own || diag->strict))
        vocabulary_check(diag, parsed, count);
}

struct templates *templates_load(struct arena *arena, struct diag *diag, const char *target,
                                 const char *folder)
{
    size_t errors = diag->errors;
    struct templates *templates = arena_alloc(arena, sizeof *templates);
    templates->target = target;
    templates->engine = (struct mustache){
        .arena = arena, .diag = diag, .find_partial = find_partial, .context = templates};
    add_bundled(templates);
    if (folder && !folder_exists(folder))
        diag_error(diag, NOWHERE, "the templates folder %s does not exist", folder);
    else if (folder)
        add_users(templates, folder);
    if (templates->names.count == 0 && diag->errors == errors)
        report_no_target(arena, diag, target, folder);

    load_language(templates, folder);
    parse_all(templates);
    return diag->errors == errors ? templates : NULL;
}

/* A template's name has no slash or leading dot, and a spec's is an identifier: the path cannot
 * leave the folder. */
static const char *output_path(struct arena *arena, const char *folder, const char *name,
                               const json_t *model)
{
    struct text file = {.arena = arena};
    for (const char *mark; (mark = strstr(name, "NAME")); name = mark + strlen("NAME")) {
        text_append(&file, name, (size_t)(mark - name));
        text_add(&file, get_string(model, "name"));
    }
    text_add(&file, name);
    return path_join(arena, folder, text_string(&file));
}

/* The files to make, which only read the templates and the model, and so are made side by side. */
struct batch {
    const struct templates *templates;
    const json_t *model;
    struct strings names;   /* of their templates; NULL for the model's own file */
    struct output *outputs; /* one for each name */
};

static struct text render(const struct batch *batch, const char *name, struct diag *diag)
{
    const struct templates *templates = batch->templates;
    struct text text = {.arena = diag->arena};
    if (!mustache_render(diag, table_get_name(&templates->parsed, name), batch->model, &text))
        return text;
    /* What the user's own templates write is left exactly as it is. */
    const struct mustache_source *source = table_get_name(&templates->sources, name);
    const struct embedded_file *bundled = embedded_find(source->file);
    if (bundled && bundled->data == source->data &&
        (text_ends_with(name, ".c") || text_ends_with(name, ".h")))
        return wrap_c_source(&text);
    return text;
}

static void fill_output(void *context, size_t index, struct diag *diag)
{
    const struct batch *batch = context;
    struct output *output = &batch->outputs[index];
    if (batch->names.items[index]) {
        struct text text = render(batch, batch->names.items[index], diag);
        output->data = text_string(&text);
        output->size = text.length;
    } else {
        output->data = model_export(diag->arena, batch->model);
        output->size = strlen(output->data);
    }
}

bool templates_render(struct templates *templates, const json_t *model, const char *folder,
                      struct outputs *outputs)
{
    struct arena *arena = templates->engine.arena;
    struct diag *diag = templates->engine.diag;
    size_t errors = diag->errors;
    bool is_c = strcmp(templates->target, "c") == 0;
    /* A standalone folder is compiled whole, so it holds nothing that a build must leave out. */
    bool standalone = is_c && get_flag(model, "standalone");
    struct strings paths = {0};
    if (standalone) {
        size_t first = outputs->count;
        runtime_join(arena, folder, outputs);
        while (first < outputs->count)
            strings_add(arena, &paths, outputs->items[first++].path);
    }
    struct batch batch = {.templates = templates, .model = model};
    for (size_t i = 0; i < templates->names.count; i++) {
        const char *name = templates->names.items[i];
        if (standalone && strcmp(name, DROP_IN_FILE) == 0)
            continue;
        const char *path = output_path(arena, folder, name, model);
        if (strings_contain(&paths, path))
            diag_error(diag, NOWHERE, "two templates would write %s", path);
        strings_add(arena, &batch.names, name);
        outputs_add(arena, outputs, path, NULL, 0);
        strings_add(arena, &paths, path);
    }
    const char *path = output_path(arena, folder, MODEL_FILE, model);
    if (is_c && !standalone && !strings_contain(&paths, path)) {
        strings_add(arena, &batch.names, NULL);
        outputs_add(arena, outputs, path, NULL, 0);
    }
    batch.outputs = &outputs->items[outputs->count - batch.names.count];
    parallel_for(diag, batch.names.count, fill_output, &batch);
    return diag->errors == errors;
}
