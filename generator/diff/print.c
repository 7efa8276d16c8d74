/* A diff as text for people. */
#include "diff/diff.h"

#include <string.h>

enum { LONGEST_PAIR = 60 };

static void print_change(const json_t *change, FILE *stream)
{
    const char *before = get_string(change, "old");
    const char *after = get_string(change, "new");
    fprintf(stream, "  %-10s %s %s", get_string(change, "change"), get_string(change, "kind"),
            get_string(change, "name"));
    if (member_is(change, "change", "renamed") || member_is(change, "change", "skipped"))
        fprintf(stream, "%s%s", before ? " -> " : ": ", after);
    else if (before && after && strlen(before) + strlen(after) > LONGEST_PAIR)
        fprintf(stream, "\n      - %s\n      + %s", before, after);
    else if (before && after)
        fprintf(stream, ": %s -> %s", before, after);
    else if (!member_is(change, "kind", "function"))
        fprintf(stream, ": %s", before ? before : after);
    fputc('\n', stream);
}

static size_t count_changes(const json_t *changes, bool breaking)
{
    size_t count = 0;
    for (size_t i = 0; i < json_array_size(changes); i++)
        count += get_flag(json_array_get(changes, i), "breaking") == breaking;
    return count;
}

static void print_heading(const char *title, size_t count, FILE *stream)
{
    if (count)
        fprintf(stream, "\n%s (%zu)\n", title, count);
}

static void print_changes(const json_t *changes, bool breaking, FILE *stream)
{
    print_heading(breaking ? "Breaking changes" : "Other changes", count_changes(changes, breaking),
                  stream);
    for (size_t i = 0; i < json_array_size(changes); i++)
        if (get_flag(json_array_get(changes, i), "breaking") == breaking)
            print_change(json_array_get(changes, i), stream);
}

static void print_spec_work(const json_t *diff, FILE *stream)
{
    const json_t *undecided = json_object_get(diff, "undecided");
    print_heading("Functions that need a decision in the spec", json_array_size(undecided), stream);
    for (size_t i = 0; i < json_array_size(undecided); i++)
        fprintf(stream, "  %s %s\n", get_string(json_array_get(undecided, i), "name"),
                get_string(json_array_get(undecided, i), "reason"));
    const json_t *errors = json_object_get(diff, "spec_errors");
    print_heading("Where the spec does not fit the new header", json_array_size(errors), stream);
    for (size_t i = 0; i < json_array_size(errors); i++)
        fprintf(stream, "  %s\n", json_string_value(json_array_get(errors, i)));
}

void diff_print(const json_t *diff, FILE *stream)
{
    const json_t *changes = json_object_get(diff, "changes");
    const json_t *before = json_object_get(diff, "old");
    const json_t *after = json_object_get(diff, "new");
    fputs(get_string(diff, "name"), stream);
    if (get_flag(before, "version") && get_flag(after, "version"))
        fprintf(stream, " %" JSON_INTEGER_FORMAT " -> %" JSON_INTEGER_FORMAT,
                get_integer(before, "version"), get_integer(after, "version"));
    if (diff_is_empty(diff))
        fputs(": no changes\n", stream);
    else
        fprintf(stream, ": %zu breaking, %zu other, %zu to decide\n", count_changes(changes, true),
                count_changes(changes, false), json_array_size(json_object_get(diff, "undecided")));
    print_changes(changes, true, stream);
    print_spec_work(diff, stream);
    print_changes(changes, false, stream);
}
