#include "init/init.h"

#include "header/toolkit.h"
#include "init/guess.h"
#include "spec/spec.h"

#include <ctype.h>
#include <string.h>

#define DRAFT_FILE "the drafted spec"

enum { LARGEST_HEADER = 64 << 20 };

/* The rest of `path` below `folder`, or NULL. */
static const char *path_below(struct arena *arena, const char *folder, const char *path)
{
    const char *start = path_join(arena, path_real(arena, folder), "");
    size_t length = strlen(start);
    return strncmp(path, start, length) == 0 ? path + length : NULL;
}

static const char *name_within(struct arena *arena, const struct strings *folders, const char *path)
{
    const char *name = NULL;
    for (size_t i = 0; !name && i < folders->count; i++)
        name = path_below(arena, folders->items[i], path);
    return name;
}

/* The name under which generating finds this very file without -I, or NULL. */
static const char *installed_name(struct arena *arena, const char *path)
{
    struct toolkits all = toolkit_candidates(arena);
    for (size_t i = 0; i < all.count; i++) {
        const char *name = name_within(arena, &all.items[i].folders, path);
        struct diag quiet = {.arena = arena};
        struct toolkit found;
        if (name &&
            toolkit_find(arena, &quiet, &(struct strings){.items = &name, .count = 1},
                         &(struct strings){0}, NULL, NULL, &found) &&
            strcmp(path_real(arena, toolkit_locate(arena, &found, name)), path_real(arena, path)) ==
                0)
            return name;
    }
    return NULL;
}

/* As acme/api.h does that includes <acme/types.h>. */
static bool names_own_folder(struct arena *arena, const char *path)
{
    const char *text = file_read(arena, path, LARGEST_HEADER, NULL);
    const char *folder = path_name(path_folder(arena, path));
    return text && (strstr(text, arena_printf(arena, "include <%s/", folder)) ||
                    strstr(text, arena_printf(arena, "include \"%s/", folder)));
}

/* A spec holds no path of one machine, so a path is parted into an include name and a folder.
 * The folder is added to `folders` unless generating would find the header without it. */
static const char *include_name(struct arena *arena, const char *header, struct strings *folders)
{
    if (!file_exists(header))
        return header;
    const char *folder = path_folder(arena, header);
    const char *path = path_join(arena, path_real(arena, folder), path_name(header));
    const char *name =
        folders->count ? name_within(arena, folders, path) : installed_name(arena, path);
    if (name)
        return name;
    if (names_own_folder(arena, path))
        folder = path_folder(arena, path_folder(arena, path));

    /* First, so that a header of the same name elsewhere cannot stand in for it. */
    struct strings others = *folders;
    *folders = (struct strings){0};
    strings_add(arena, folders, folder);
    for (size_t i = 0; i < others.count; i++)
        strings_add(arena, folders, others.items[i]);
    return path_below(arena, folder, path);
}

static const char *name_from_header(struct arena *arena, const char *header)
{
    const char *file = path_name(header);
    char *name = arena_printf(arena, "%s%.*s", isalpha((unsigned char)*file) ? "" : "lib",
                              (int)strcspn(file, "."), file);
    for (char *at = name; *at; at++)
        *at = isalnum((unsigned char)*at) ? (char)tolower((unsigned char)*at) : '_';
    return name;
}

static json_t *word_as_json(struct diag *diag, const char *word)
{
    json_t *string = json_string(word);
    if (!string)
        diag_error(diag, NOWHERE, "\"%s\" cannot go into a spec: it is not UTF-8", word);
    return string;
}

static json_t *start_spec(struct diag *diag, const struct init_request *request, const char *name,
                          const char *header)
{
    json_t *spec = json_object();
    set_integer(spec, "format", SPEC_FORMAT);
    json_object_set(spec, "name", word_as_json(diag, name));
    append_to(spec, "headers", word_as_json(diag, header));
    for (size_t i = 0; i < request->defines.count; i++)
        append_to(spec, "defines", word_as_json(diag, request->defines.items[i]));
    json_object_set(spec, "library", word_as_json(diag, request->library));
    json_t *dll = request->dll ? word_as_json(diag, request->dll) : NULL;
    if (dll)
        json_object_set_new(spec, "windows", json_pack("{sO}", "library", dll));
    return spec;
}

static const struct spec *load_draft(struct arena *arena, struct diag *diag, const char *text)
{
    return spec_load_text(arena, diag, DRAFT_FILE, text, strlen(text));
}

static json_t *as_json(const struct strings *strings)
{
    json_t *array = json_array();
    for (size_t i = 0; i < strings->count; i++)
        json_array_append_new(array, json_string(strings->items[i]));
    return array;
}

static bool check_scope(struct diag *diag, const struct scope *scope, const char *header)
{
    if (scope->exported == 0 && scope->defined > 0) {
        diag_error(diag, NOWHERE, "%s is header-only: it defines its %zu function%s itself", header,
                   scope->defined, scope->defined == 1 ? "" : "s");
        diag_mend(diag, "there is no library to load, so include it and call them directly; if a "
                        "macro makes it declare them only, define that with -D");
    }
    return scope->exported > 0 || scope->defined == 0;
}

/* Reads again, with the library's parts listed and other libraries' functions left out. */
static bool narrow(struct guess *guess, struct diag *diag, struct header_request *reading,
                   const struct scope *scope)
{
    struct arena *arena = guess->arena;
    if (!scope->exported || reading->include.count || !(scope->parts.count || scope->foreign.count))
        return true;
    size_t listed = reading->headers.count;
    for (size_t i = 0; i < scope->parts.count; i++)
        strings_add(arena, &reading->headers, scope->parts.items[i]);
    if (scope->foreign.count) {
        reading->include = scope->patterns;
        const char *remark =
            arena_printf(arena, "Left out as another library's: the functions of %s",
                         strings_join(arena, &scope->foreign, ", "));
        strings_add(arena, &guess->remarks, remark);
        strings_add(arena, &guess->notes, remark);
    }
    if (!header_read(arena, &(struct diag){.arena = arena}, reading, &guess->header)) {
        /* A part may refuse to be included on its own, and must then be reached by name. */
        reading->headers.count = listed;
        reading->include = scope->patterns;
        if (!header_read(arena, diag, reading, &guess->header))
            return false;
    }
    json_object_set(guess->spec, "headers", as_json(&reading->headers));
    if (reading->include.count)
        json_object_set(guess->spec, "include", as_json(&reading->include));
    return true;
}

static bool read_header(struct guess *guess, struct diag *diag, const struct init_request *request,
                        const char *header, const struct strings *folders)
{
    struct header_request reading = {.defines = request->defines, .survey = true};
    strings_add(guess->arena, &reading.headers, header);
    struct toolkit toolkit;
    if (!toolkit_find(guess->arena, diag, &reading.headers, folders, NULL, request->notes,
                      &toolkit))
        return false;
    reading.folders = toolkit.folders;
    if (!header_read(guess->arena, diag, &reading, &guess->header) ||
        !toolkit_check_unmixed(guess->arena, diag, &toolkit, &guess->header.files))
        return false;
    struct scope scope = guess_scope(guess, request->library);
    if (!check_scope(diag, &scope, header) || !narrow(guess, diag, &reading, &scope))
        return false;
    /* A part that is now listed may bring in another library's header. */
    scope = guess_scope(guess, request->library);
    if (!narrow(guess, diag, &reading, &scope))
        return false;
    if (json_array_size(guess->header.functions) == 0) {
        diag_error(diag, NOWHERE, "%s declares no function that can be shimmed", header);
        diag_mend(diag, "name the header that declares the library's functions, with any -D that "
                        "it needs");
    }
    return json_array_size(guess->header.functions) > 0;
}

json_t *guess_section(json_t *parent, const char *key)
{
    if (!json_object_get(parent, key))
        json_object_set_new(parent, key, json_object());
    return json_object_get(parent, key);
}

/* Under review, since shims then refuse to compile against a header of another version. */
static void guess_version(struct guess *guess)
{
    const char *best = NULL;
    for (size_t i = 0; i < json_array_size(guess->header.constants); i++) {
        const json_t *constant = json_array_get(guess->header.constants, i);
        const char *name = get_string(constant, "name");
        if (*name != '_' && get_integer(constant, "value") > 0 &&
            name_rank(guess->arena, name, "version vernum") >= 0 &&
            name_rank(guess->arena, name, "major minor patch micro build error") < 0 &&
            (!best || strlen(name) < strlen(best)))
            best = name;
    }
    if (best)
        set_string(guess->review, "version", best);
}

/* Not guesses, but the reader of a first spec wants to know. */
static void add_notes(struct guess *guess)
{
    for (size_t i = 0; i < guess->notes.count; i++)
        append_to(guess->spec, "note", json_string(guess->notes.items[i]));
    for (size_t i = 0; i < json_array_size(guess->header.skipped); i++) {
        const json_t *skipped = json_array_get(guess->header.skipped, i);
        append_to(
            guess->spec, "note",
            json_string(arena_printf(guess->arena, "Skipped %s (%s)", get_string(skipped, "name"),
                                     get_string(skipped, "reason"))));
    }
}

static void make_guesses(struct guess *guess)
{
    guess->review = json_object();
    set_string(guess->review, "note",
               "Guesses without effect. To confirm one, move it to the same place outside "
               "\"review\".");
    guess_version(guess);
    guess_status(guess);
    guess_objects(guess);
    guess_callbacks(guess);
    if (json_object_size(guess->review) > 1)
        json_object_set(guess->spec, "review", guess->review);
    add_notes(guess);
}

bool init_draft(struct arena *arena, struct diag *diag, const struct init_request *request,
                struct draft *draft)
{
    *draft = (struct draft){.folders = request->folders, .name = request->name};
    const char *header = include_name(arena, request->header, &draft->folders);
    if (!draft->name)
        draft->name = name_from_header(arena, header);

    size_t errors = diag->errors;
    struct guess guess = {.arena = arena, .spec = start_spec(diag, request, draft->name, header)};
    /* The schema judges the user's words before any of them reaches libclang. */
    if (diag->errors > errors || !load_draft(arena, diag, json_laid_out(arena, guess.spec)) ||
        !read_header(&guess, diag, request, header, &draft->folders))
        return false;

    make_guesses(&guess);
    draft->text = json_laid_out(arena, guess.spec);
    draft->remarks = guess.remarks;
    draft->functions = json_array_size(guess.header.functions);
    draft->skipped = json_array_size(guess.header.skipped);
    return load_draft(arena, diag, draft->text) != NULL;
}
