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

START_TEST(mistake_is_named)
{
    write_demo();
    assert_contains(run(2, arena_printf(&scratch_arena, "cushim %s", mistakes[_i].arguments)),
                    mistakes[_i].message);
    run(1, "test -e out");
}
END_TEST

static const char *const commands[] = {"generate", "check", "model", "diff", "init", "doctor"};

START_TEST(help_has_usage_and_examples)
{
    const char *name = commands[_i];
    const char *help = run(0, arena_printf(&scratch_arena, "cushim %s --help 2>/dev/null", name));
    assert_contains(help, arena_printf(&scratch_arena, "Usage: cushim %s ", name));
    assert_contains(help, arena_printf(&scratch_arena, "Examples:\n  cushim %s", name));
    assert_contains(run(0, "cushim --help"), arena_printf(&scratch_arena, "\n  %s ", name));
}
END_TEST

START_TEST(version_names_libclang_too)
{
    run(0, "cushim --version >version && grep -Eq '^cushim [0-9]+\\.[0-9]+\\.[0-9]+$' version");
    assert_contains(read_file("version"), "clang version");
}
END_TEST

START_TEST(values_may_be_attached_and_come_in_any_order)
{
    write_demo();
    run(0, "mv spec.json ./-spec.json &&"
           " cushim generate -Iinclude --target=list --output=out --templates=templates --"
           " -spec.json");
    ck_assert_str_eq(read_file("out/demo.txt"), "demoFirst\n");
}
END_TEST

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

START_TEST(bash_completes_commands_options_and_specs)
{
    write_demo();
    ck_assert_str_eq(complete("cushim gen"), "generate\n");
    ck_assert_str_eq(complete("cushim diff --j"), "--json\n");
    ck_assert_str_eq(complete("cushim generate --j"), "\n");
    ck_assert_str_eq(complete("cushim generate spec.json -I inc"), "include\n");
    ck_assert_str_eq(complete("cushim generate spe"), "spec.json\n");
    assert_contains(complete("cushim generate nvr"), "nvrtc");
}
END_TEST

START_TEST(man_page_names_every_option)
{
    run(0, arena_printf(&scratch_arena, "cushim %s --help >help", commands[_i]));
    run(0, "sed -n 's/^  \\(-[-A-Za-z]*\\) .*/\\1/p' help >options && test -s options");
    run(0, "tr -d '\\\\' <\"$PROJECT/docs/cushim.1\" >page && while read -r option; do"
           " grep -qwe \"$option\" page || { echo \"$option\"; exit 1; }; done <options");
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, mistake_is_named, 0, sizeof mistakes / sizeof *mistakes);
    tcase_add_loop_test(tests, help_has_usage_and_examples, 0, sizeof commands / sizeof *commands);
    tcase_add_loop_test(tests, man_page_names_every_option, 0, sizeof commands / sizeof *commands);
    tcase_add_test(tests, bash_completes_commands_options_and_specs);
    tcase_add_test(tests, version_names_libclang_too);
    tcase_add_test(tests, values_may_be_attached_and_come_in_any_order);
}
