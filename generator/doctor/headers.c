/* What generating needs: libclang, its builtin headers, and a toolkit that it can parse. */
#include "doctor/exam.h"

#include "header/header.h"
#include "header/libclang.h"
#include "header/toolkit.h"
#include "spec/spec.h"

#include <string.h>

void examine_libclang(struct exam *exam)
{
    struct arena *arena = exam->arena;
    exam_report(exam, "libclang", VERDICT_OK, "%s (%s)", libclang_path(arena),
                libclang_version(arena));
    const char *folder = libclang_builtin_folder(arena);
    if (folder && file_exists(path_join(arena, folder, "stddef.h"))) {
        exam_report(exam, "builtins", VERDICT_OK, "%s", folder);
        return;
    }
    exam_report(exam, "builtins", VERDICT_PROBLEM, "stddef.h is not in %s",
                folder ? folder : "any of the usual folders");
    exam_detail(exam, "%s", libclang_builtin_remedy(arena));
}

static struct strings headers_of(struct arena *arena, const json_t *spec)
{
    struct strings headers = {0};
    const json_t *list = json_object_get(spec, "headers");
    for (size_t i = 0; i < json_array_size(list); i++)
        strings_add(arena, &headers, json_string_value(json_array_get(list, i)));
    return headers;
}

static const char *messages_of(const struct diag *diag)
{
    static const char prefix[] = "cushim: error: ";
    const char *messages = diag_string(diag);
    return text_starts_with(messages, prefix) ? messages + strlen(prefix) : messages;
}

static void read_toolkit(struct exam *exam, const struct toolkit *toolkit, const char *path)
{
    struct diag diag = {.arena = exam->arena};
    struct header_request request = {.headers = headers_of(exam->arena, exam->spec),
                                     .folders = toolkit->folders};
    struct header header;
    if (!header_read(exam->arena, &diag, &request, &header) ||
        !toolkit_check_unmixed(exam->arena, &diag, toolkit, &header.files)) {
        exam_report(exam, "headers", VERDICT_PROBLEM, "%s (%s) cannot be used", path,
                    toolkit->origin);
        exam_detail(exam, "%s", messages_of(&diag));
        return;
    }
    const char *macro = get_string(exam->spec, "version");
    exam->header_version = (long)get_integer(get_named(header.constants, macro), "value");
    long oldest = (long)get_integer(json_object_get(exam->spec, "versions"), "oldest");
    if (exam->header_version > 0) {
        bool is_too_old = exam->header_version < oldest;
        exam_report(exam, "headers", is_too_old ? VERDICT_PROBLEM : VERDICT_OK,
                    "%s (%s), version %s, functions: %zu", path, toolkit->origin,
                    exam_version(exam, exam->header_version), json_array_size(header.functions));
        if (is_too_old)
            exam_detail(exam, "too old: name the folder of version %s or later with -I",
                        exam_version(exam, oldest));
    } else {
        exam_report(exam, "headers", VERDICT_PROBLEM, "%s (%s) does not define %s", path,
                    toolkit->origin, macro);
        exam_detail(exam, "it is not the toolkit's; name the right folder with -I");
    }
}

/* The usual surprise is that another toolkit was picked than the one the user has in mind. */
static void list_passed_over(struct exam *exam, const char *header, const char *used)
{
    struct arena *arena = exam->arena;
    struct strings seen = {0};
    strings_add(arena, &seen, path_real(arena, used));
    struct toolkits all = toolkit_candidates(arena);
    for (size_t i = 0; i < all.count; i++) {
        const struct toolkit *toolkit = &all.items[i];
        const char *path = toolkit_locate(arena, toolkit, header);
        if (!path && toolkit->chosen) {
            exam_report(exam, "headers", VERDICT_WARNING, "%s is set, but %s is not in %s",
                        toolkit->origin, header, strings_join(arena, &toolkit->folders, " or "));
            exam_detail(exam, "set it to the folder above include/, or unset it");
        } else if (path && !strings_contain(&seen, path_real(arena, path))) {
            strings_add(arena, &seen, path_real(arena, path));
            exam_detail(exam, "not used: %s (%s)", path, toolkit->origin);
        }
    }
}

static void list_bundled_specs(struct exam *exam)
{
    struct arena *arena = exam->arena;
    struct strings names = spec_bundled_names(arena);
    struct strings found = {0};
    struct strings missing = {0};
    for (size_t i = 0; i < names.count; i++) {
        struct diag quiet = {.arena = arena};
        const struct spec *spec = spec_load(arena, &quiet, names.items[i]);
        struct strings headers = headers_of(arena, spec ? spec->root : NULL);
        struct toolkit toolkit;
        bool usable =
            spec && toolkit_find(arena, &quiet, &headers, exam->folders, NULL, NULL, &toolkit);
        strings_add(arena, usable ? &found : &missing, names.items[i]);
    }
    exam_report(exam, "specs", VERDICT_OK, "headers found for: %s",
                strings_join(arena, &found, " "));
    if (missing.count)
        exam_detail(exam, "not for: %s", strings_join(arena, &missing, " "));
}

void examine_headers(struct exam *exam)
{
    struct diag diag = {.arena = exam->arena};
    struct strings headers = headers_of(exam->arena, exam->spec);
    struct toolkit toolkit;
    if (!toolkit_find(exam->arena, &diag, &headers, exam->folders, NULL, NULL, &toolkit)) {
        exam_report(exam, "headers", VERDICT_PROBLEM, "%s", messages_of(&diag));
        return;
    }
    const char *header =
        json_string_value(json_array_get(json_object_get(exam->spec, "headers"), 0));
    const char *path = toolkit_locate(exam->arena, &toolkit, header);
    read_toolkit(exam, &toolkit, path);
    if (exam->folders->count == 0)
        list_passed_over(exam, header, path);
    list_bundled_specs(exam);
}
