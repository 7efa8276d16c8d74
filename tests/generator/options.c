/* The command line: help, and mistakes. */
#include "scratch.h"

static const struct {
    const char *arguments, *message;
} mistakes[] = {
    {"", "Usage: cushim COMMAND"},
    {"generat", "did you mean \"generate\"?"},
    {"generate", "generate needs a SPEC\ncushim: error: generate needs -o DIR"},
    {"generate spec.json -o", "-o needs a value: DIR"},
    {"generate spec.json -o ''", "-o needs a value: DIR"},
    {"generate spec.json -o --target c", "-o needs a value: DIR"},
    {"generate spec.json -o a -o b", "-o is given more than once"},
    {"generate spec.json more -o out", "unexpected argument \"more\""},
    {"generate spec.json -o out --template t", "did you mean \"--templates\"?"},
    {"generate spec.json -o out --templates none", "the templates folder none does not exist"},
    {"generate spec.json -o out --templates templates --target lst", "did you mean \"list\"?"},
    {"generate spec.json -o out --target ../c", "--target takes a name"},
    {"generate none.json -o out", "none.json"},
    {"generate " DEMO " -I include -o spec.json", "Not a directory"},
    {"model spec.json -o out", "model has no option -o"},
    {"model spec.json -I include --target none", "there is no target \"none\""},
    {"model spec.json -D 1x", "cannot define \"1x\""},
    {"model spec.json -D 'X=1\n#error'", "cannot define \"X=1\\x0a#error\""},
    {"model spec.json -D 'X=/*'", "cannot define"},
    {"diff spec.json --old include", "diff needs --new DIR"},
    {"diff spec.json --old include --new include --json=yes", "--json takes no value"},
    {"diff spec.json --old include --new none", "the include folder none does not exist"},
};

TEST(mistake_is_named, .repeat = LENGTH(mistakes))
{
    write_demo();
    EXPECT_CONTAINS(run(2, arena_printf(&scratch_arena, "cushim %s", mistakes[_i].arguments)),
                    mistakes[_i].message);
    run(1, "test -e out");
}

static const char *const commands[] = {"generate", "check", "model", "diff", "init", "doctor"};

TEST(help_has_usage_and_examples, .repeat = LENGTH(commands))
{
    const char *name = commands[_i];
    const char *help = run(0, arena_printf(&scratch_arena, "cushim %s --help 2>/dev/null", name));
    EXPECT_CONTAINS(help, arena_printf(&scratch_arena, "Usage: cushim %s ", name));
    EXPECT_CONTAINS(help, arena_printf(&scratch_arena, "Examples:\n  cushim %s", name));
    EXPECT_CONTAINS(run(0, "cushim --help"), arena_printf(&scratch_arena, "\n  %s ", name));
}

TEST(version_names_libclang_too)
{
    run(0, "cushim --version >version && grep -Eq '^cushim [0-9]+\\.[0-9]+\\.[0-9]+$' version");
    EXPECT_CONTAINS(read_file("version"), "clang version");
}

TEST(values_may_be_attached_and_come_in_any_order)
{
    write_demo();
    run(0, "mv spec.json ./-spec.json &&"
           " cushim generate -Iinclude --target=list --output=out --templates=templates --"
           " -spec.json");
    EXPECT_STR(read_file("out/demo.txt"), "demoFirst\n");
}

/* The last word is the one being typed. */
static const char *complete(const char *words)
{
    write_file("complete", arena_printf(&scratch_arena,
                                        ". \"$PROJECT/generator/cli/completion.bash\"\n"
                                        "COMP_WORDS=(%s); COMP_CWORD=$((${#COMP_WORDS[@]} - 1))\n"
                                        "_cushim; echo \"${COMPREPLY[@]}\"\n",
                                        words));
    return run(0, "bash complete");
}

TEST(bash_completes_commands_options_and_specs)
{
    write_demo();
    EXPECT_STR(complete("cushim gen"), "generate\n");
    EXPECT_STR(complete("cushim diff --j"), "--json\n");
    EXPECT_STR(complete("cushim generate --j"), "\n");
    EXPECT_STR(complete("cushim generate spec.json -I inc"), "include\n");
    EXPECT_STR(complete("cushim generate spe"), "spec.json\n");
    EXPECT_CONTAINS(complete("cushim generate nvr"), "nvrtc");
}

TEST(man_page_names_every_option, .repeat = LENGTH(commands))
{
    run(0, arena_printf(&scratch_arena, "cushim %s --help >help", commands[_i]));
    run(0, "sed -n 's/^  \\(-[-A-Za-z]*\\) .*/\\1/p' help >options && test -s options");
    run(0, "tr -d '\\\\' <\"$PROJECT/docs/cushim.1\" >page && while read -r option; do"
           " grep -qwe \"$option\" page || { echo \"$option\"; exit 1; }; done <options");
}
