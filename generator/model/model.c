#include "model/model.h"

#include "header/header.h"
#include "header/toolkit.h"
#include "model/companions.h"
#include "model/older.h"
#include "model/steps.h"
#include "spec/spec.h"

#include <string.h>

/* Those without a target always run. */
static const struct {
    const char *target;
    void (*decorate)(struct pass *);
} passes[] = {
    {NULL, library_decorate},    {NULL, versions_decorate}, {NULL, selection_decorate},
    {NULL, companions_decorate}, {NULL, status_decorate},   {NULL, bind_decorate},
    {NULL, succession_decorate}, {NULL, clashes_decorate},  {NULL, meanings_decorate},
    {NULL, declare_decorate},    {"c", fit_decorate},       {"sim", sim_decorate},
    {"python", python_decorate}, {"run", run_decorate},
};

static struct strings strings_of(struct arena *arena, const json_t *spec, const char *key)
{
    const json_t *array = json_object_get(spec, key);
    struct strings strings = {0};
    for (size_t i = 0; i < json_array_size(array); i++)
        strings_add(arena, &strings, json_string_value(json_array_get(array, i)));
    return strings;
}

static struct header_request make_request(struct arena *arena, const json_t *spec,
                                          const struct model_options *options)
{
    struct header_request request = {.headers = strings_of(arena, spec, "headers"),
                                     .defines = strings_of(arena, spec, "defines"),
                                     .include = strings_of(arena, spec, "include"),
                                     .per_thread_macro = get_string(spec, "per_thread_macro")};
    for (size_t i = 0; i < options->defines.count; i++)
        strings_add(arena, &request.defines, options->defines.items[i]);
    request.standalone = options->standalone || options->language ||
                         (options->target && strcmp(options->target, "types") == 0);
    library_wanted(arena, spec, &request.wanted);
    status_wanted(arena, spec, &request.wanted);
    return request;
}

/* Each once, with its last value. The per-thread macro stays the choice of each source file. */
static json_t *list_defines(struct arena *arena, const struct header_request *request)
{
    json_t *defines = json_array();
    for (size_t i = 0; i < request->defines.count; i++) {
        const char *text = request->defines.items[i];
        size_t length = strcspn(text, "=");
        const char *name = arena_strndup(arena, text, length);
        if (request->per_thread_macro && strcmp(name, request->per_thread_macro) == 0)
            continue;
        if (!get_named(defines, name))
            json_array_append_new(defines, named_object(name));
        set_string(get_named(defines, name), "value", text[length] ? text + length + 1 : "1");
    }
    return defines;
}

static json_t *start_model(struct arena *arena, const json_t *spec,
                           const struct header_request *request, const struct header *header)
{
    const char *prefix = get_string(spec, "prefix");
    json_t *model = json_object();
    set_integer(model, "format", MODEL_FORMAT);
    set_string(model, "name", get_string(spec, "name"));
    set_string(model, "upper_name", text_upper(arena, get_string(spec, "name")));
    set_string(model, "prefix", prefix ? prefix : "cushim_");
    for (size_t i = 0; i < request->headers.count; i++)
        append_to(model, "headers", named_object(request->headers.items[i]));
    json_object_set_new(model, "defines", list_defines(arena, request));
    set_flag(model, "standalone", request->standalone);
    if (request->per_thread_macro)
        set_string(model, "per_thread_macro", request->per_thread_macro);
    json_object_set(model, "functions", header->functions);
    json_object_set(model, "skipped", header->skipped);
    json_object_set(model, "enums", header->enums);
    json_object_set(model, "typedefs", header->typedefs);
    json_object_set(model, "constants", header->constants);
    json_object_set(model, "records", header->records);
    return model;
}

static void index_header(struct pass *pass, const struct header *header)
{
    pass->origins = header->origins;
    pass->functions = index_by_name(header->functions);
    pass->skipped = index_by_name(header->skipped);
    pass->records = index_by_name(header->records);
    pass->enums = index_by_name(header->enums);
    pass->typedefs = index_by_name(header->typedefs);
    pass->constants = index_by_name(header->constants);
    for (size_t i = 0; i < json_array_size(header->enums); i++) {
        const json_t *values = json_object_get(json_array_get(header->enums, i), "values");
        json_object_update_missing(pass->constants, index_by_name(values));
    }
}

/* The folder of the file that names the headers, unless that is a bundled one. */
static const char *spec_folder(struct arena *arena, const struct spec *spec)
{
    const char *file = spec_location(spec, json_object_get(spec->root, "headers")).file;
    return file && strings_contain(&spec->files, file) ? path_folder(arena, file) : NULL;
}

static void run_passes(struct pass *pass)
{
    const char *name = NULL;
    json_t *why = NULL;
    size_t errors = pass->diag->errors;
    for (size_t i = 0; i < sizeof passes / sizeof *passes; i++) {
        /* A target's pass may count on a model that the others have completed. */
        if (!passes[i].target ||
            (strcmp(passes[i].target, pass->target) == 0 && pass->diag->errors == errors))
            passes[i].decorate(pass);
    }
    json_object_foreach (pass->excused, name, why) {
        diag_warning(pass->diag, spec_location(pass->source, NULL), "the spec does not fit %s: %s",
                     name, json_string_value(why));
        if (!pass->diag->strict)
            diag_mend(pass->diag, "until it does, its shim passes calls straight through");
    }
}

/* What is common to the attempts to build a model. */
struct build {
    struct arena *arena;
    const struct spec *spec;
    const struct model_options *options;
    struct header_request request;
    struct toolkit toolkit;
    struct older_sources older;
    json_t *excused;
};

static bool attempt(struct build *build, struct diag *diag, struct model *model)
{
    struct arena *arena = build->arena;
    bool tolerant = build->options->tolerant;
    struct header header;
    if (!header_read(arena, diag, &build->request, &header) ||
        !toolkit_check_unmixed(arena, diag, &build->toolkit, &header.files) ||
        !older_read(arena, diag, build->spec, &build->request, &header, &build->older))
        return false;
    for (size_t i = 0; i < build->older.files.count; i++)
        strings_add(arena, &header.files, build->older.files.items[i]);

    struct diag unheard = {.arena = arena};
    struct pass pass = {.arena = arena,
                        .diag = tolerant ? &unheard : diag,
                        .spec = build->spec->root,
                        .model = start_model(arena, build->spec->root, &build->request, &header),
                        .target = build->options->target ? build->options->target : "c",
                        .older = &build->older,
                        .language = build->options->language,
                        .excused = tolerant ? json_object() : build->excused,
                        .undecided = tolerant ? json_array() : NULL,
                        .misfits = tolerant ? json_array() : NULL,
                        .source = build->spec};
    index_header(&pass, &header);
    run_passes(&pass);
    if (build->options->described && diag->errors == 0)
        describe_decorate(&pass);
    *model = (struct model){pass.model, header.files, pass.undecided, pass.misfits};
    return diag->errors == 0;
}

bool model_build(struct arena *arena, struct diag *diag, const struct spec *spec,
                 const struct model_options *options, struct model *model)
{
    struct build build = {.arena = arena,
                          .spec = spec,
                          .options = options,
                          .request = make_request(arena, spec->root, options),
                          .excused = json_object()};
    if (!toolkit_find(arena, diag, &build.request.headers, &options->folders,
                      spec_folder(arena, spec), options->notes, &build.toolkit))
        return false;
    build.request.folders = build.toolkit.folders;
    companions_find(arena, spec, options->own_companions && !build.request.standalone,
                    &build.toolkit, &build.request);
    size_t errors = diag->errors;
    older_prepare(arena, diag, spec, &build.toolkit,
                  options->target && strcmp(options->target, "sim") == 0, &build.request,
                  &build.older);

    /* The passes change what the header gave, so each attempt reads it anew. */
    for (;;) {
        struct diag trial = {.arena = arena, .strict = diag->strict};
        size_t excused = json_object_size(build.excused);
        bool built = attempt(&build, &trial, model);
        if (json_object_size(build.excused) == excused) {
            diag_append(diag, &trial);
            return built && diag->errors == errors;
        }
    }
}
