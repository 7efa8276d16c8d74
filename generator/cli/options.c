#include "cli/cli.h"
#include "support/embedded.h"
#include "support/match.h"

#include <jansson.h>
#include <stddef.h>
#include <string.h>

enum arity { FLAG, ONE_VALUE, MANY_VALUES };

#define AT(member) offsetof(struct invocation, member)

static const struct option_form {
    enum option option;
    enum arity arity;
    size_t offset; /* of its bool, string or strings */
    const char *name, *long_name, *value, *help;
} forms[] = {
    {OPTION_OUTPUT, ONE_VALUE, AT(output), "-o", "--output", "DIR",
     "the folder of the generated files"},
    {OPTION_OLD, MANY_VALUES, AT(old_folders), "--old", NULL, "DIR",
     "an include folder of the old version; may be repeated"},
    {OPTION_NEW, MANY_VALUES, AT(new_folders), "--new", NULL, "DIR",
     "an include folder of the new version; may be repeated"},
    {OPTION_LIBRARY, ONE_VALUE, AT(library), "--library", NULL, "SONAME",
     "the shared library to load, such as libz.so.1"},
    {OPTION_DLL, ONE_VALUE, AT(dll), "--dll", NULL, "FILE",
     "the one to load on Windows, such as zlib1.dll"},
    {OPTION_NAME, ONE_VALUE, AT(name), "--name", NULL, "NAME", "the spec's name"},
    {OPTION_INCLUDE, MANY_VALUES, AT(folders), "-I", NULL, "DIR",
     "look for headers here, and in no other toolkit"},
    {OPTION_DEFINE, MANY_VALUES, AT(defines), "-D", NULL, "NAME[=VALUE]",
     "define a macro before the headers are read"},
    {OPTION_TARGET, ONE_VALUE, AT(target), "--target", NULL, "TARGET",
     "c (the default), rust, go, julia, python, types, sim, run, or one in --templates"},
    {OPTION_TEMPLATES, ONE_VALUE, AT(templates), "--templates", NULL, "DIR",
     "DIR/TARGET/*.mustache override or add to the built-in templates"},
    {OPTION_DEPFILE, ONE_VALUE, AT(depfile), "--depfile", NULL, "FILE",
     "write a make rule that lists the files read"},
    {OPTION_STANDALONE, FLAG, AT(standalone), "--standalone", NULL, NULL,
     "write the declarations and the runtime too: no header is needed"},
    {OPTION_STRICT, FLAG, AT(strict), "--strict", NULL, NULL, "treat warnings as errors"},
    {OPTION_JSON, FLAG, AT(json), "--json", NULL, NULL, "print JSON instead of text"},
};

enum { FORM_COUNT = sizeof forms / sizeof *forms };

/* Accepts "-o" and "-oDIR", "--name" and "--name=VALUE"; `value` gets the attached text. */
static bool word_is(const char *word, const char *name, const char **value)
{
    if (!name || !text_starts_with(word, name))
        return false;
    const char *rest = word + strlen(name);
    bool is_long = name[1] == '-';
    if (is_long && *rest && *rest != '=')
        return false;
    *value = *rest ? rest + is_long : NULL;
    return true;
}

static const struct option_form *find_form(const struct command *command, struct diag *diag,
                                           const char *word, const char **value)
{
    struct suggestion suggestion = {.wanted = arena_strndup(diag->arena, word, strcspn(word, "="))};
    for (const struct option_form *form = forms; form < forms + FORM_COUNT; form++) {
        if (!(command->options & form->option))
            continue;
        if (word_is(word, form->name, value) || word_is(word, form->long_name, value))
            return form;
        if (word[1] == '-')
            suggestion_offer(&suggestion, form->long_name ? form->long_name : form->name);
    }
    diag_error(diag, NOWHERE, "%s has no option %s", command->name, suggestion.wanted);
    diag_suggest(diag, suggestion.best);
    return NULL;
}

static void store(struct invocation *invocation, const struct option_form *form, const char *value,
                  bool repeated)
{
    void *member = (char *)invocation + form->offset;
    if (form->arity == FLAG && value)
        diag_error(invocation->diag, NOWHERE, "%s takes no value", form->name);
    else if (form->arity == FLAG)
        *(bool *)member = true;
    else if (!value || !*value)
        diag_error(invocation->diag, NOWHERE, "%s needs a value: %s", form->name, form->value);
    else if (form->arity == MANY_VALUES)
        strings_add(invocation->arena, member, value);
    else if (repeated)
        diag_error(invocation->diag, NOWHERE, "%s is given more than once", form->name);
    else
        *(const char **)member = value;
}

static void store_operand(const struct command *command, struct invocation *invocation,
                          const char *word)
{
    if (command->operand && !invocation->operand)
        invocation->operand = word;
    else
        diag_error(invocation->diag, NOWHERE, "unexpected argument \"%s\"", word);
}

/* Its value goes into a #define line of the output, and into JSON. */
static void check_define(const struct invocation *invocation, const char *define)
{
    bool plain =
        text_is_identifier(arena_strndup(invocation->arena, define, strcspn(define, "="))) &&
        !strstr(define, "/*") && !strstr(define, "//") && json_string(define);
    for (const char *at = define; *at; at++)
        plain = plain && (unsigned char)*at >= ' ' && *at != '\\';
    if (!plain) {
        diag_error(invocation->diag, NOWHERE, "cannot define \"%s\"", define);
        diag_mend(invocation->diag, "write NAME or NAME=VALUE, without a comment or a backslash");
    }
}

static void check_values(const struct command *command, const struct invocation *invocation,
                         unsigned given)
{
    if (command->operand && !invocation->operand)
        diag_error(invocation->diag, NOWHERE, "%s needs a %s", command->name, command->operand);
    for (const struct option_form *form = forms; form < forms + FORM_COUNT; form++)
        if (command->needed & ~given & form->option)
            diag_error(invocation->diag, NOWHERE, "%s needs %s %s", command->name, form->name,
                       form->value);
    for (size_t i = 0; i < invocation->defines.count; i++)
        check_define(invocation, invocation->defines.items[i]);
    const char *table =
        arena_printf(invocation->arena, "templates/%s/language.json", invocation->target);
    if (invocation->standalone && !invocation->templates && strcmp(invocation->target, "c") != 0 &&
        !embedded_find(table)) {
        diag_error(invocation->diag, NOWHERE, "--standalone does not apply to target %s",
                   invocation->target);
        diag_mend(invocation->diag,
                  "it is for targets c, rust, go and julia, and for templates of your own");
    }
    if (strchr(invocation->target, '/') || *invocation->target == '.')
        diag_error(invocation->diag, NOWHERE, "--target takes a name, not the path \"%s\"",
                   invocation->target);
}

bool options_parse(const struct command *command, struct invocation *invocation)
{
    const struct strings *words = &invocation->words;
    invocation->help = strings_contain(words, "--help") || strings_contain(words, "-h");
    if (invocation->help)
        return true;

    unsigned given = 0;
    bool only_operands = false;
    invocation->target = "c";
    for (size_t i = 0; i < words->count; i++) {
        const char *word = words->items[i];
        const char *value = NULL;
        if (only_operands || word[0] != '-' || !word[1]) {
            store_operand(command, invocation, word);
        } else if (strcmp(word, "--") == 0) {
            only_operands = true;
        } else {
            const struct option_form *form = find_form(command, invocation->diag, word, &value);
            if (!form) /* whether it takes a value is unknown, so the rest cannot be judged */
                return false;
            if (!value && form->arity != FLAG && i + 1 < words->count &&
                !text_starts_with(words->items[i + 1], "--"))
                value = words->items[++i];
            store(invocation, form, value, given & form->option);
            given |= form->option;
        }
    }
    check_values(command, invocation, given);
    return invocation->diag->errors == 0;
}

const char *options_usage(struct arena *arena, const struct command *command)
{
    struct text usage = {.arena = arena};
    text_printf(&usage, "cushim %s", command->name);
    if (command->operand)
        text_printf(&usage, " %s", command->operand);
    for (const struct option_form *form = forms; form < forms + FORM_COUNT; form++) {
        if (command->needed & form->option)
            text_printf(&usage, " %s %s", form->name, form->value);
        else if (command->options & form->option && form->arity == FLAG)
            text_printf(&usage, " [%s]", form->name);
        else if (command->options & form->option)
            text_printf(&usage, " [%s %s]%s", form->name, form->value,
                        form->arity == MANY_VALUES ? "..." : "");
    }
    return usage.data;
}

void options_print(const struct command *command, FILE *stream)
{
    enum { WIDTH = 18 };
    for (const struct option_form *form = forms; form < forms + FORM_COUNT; form++)
        if (command->options & form->option)
            fprintf(stream, "  %s %-*s %s\n", form->name, WIDTH - (int)strlen(form->name) - 1,
                    form->value ? form->value : "", form->help);
    fprintf(stream, "  %-*s %s\n", WIDTH, "-h, --help", "print this help");
}
