/* All settings travel in the environment, so that they reach child processes. Those of an outer run
 * hold unless this one has its own. */
#include "command.h"

#include "loading/forwarder.h"

#include <dirent.h>
#include <errno.h>
#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void set(const char *name, const char *value)
{
    if (setenv(name, value, 1) != 0)
        fail("cannot set %s: %s", name, strerror(errno));
}

static void prepend(const char *name, const char *item)
{
    set(name, variable(name) ? text_of("%s:%s", item, variable(name)) : item);
}

/* These would promise what nothing can deliver. */
static void refuse_if_unchecked(const struct options *options)
{
    const char *check = options->check ? options->check : variable(CSM_FORWARDER_CHECK_VARIABLE);
    const char *needs_checks = options->error_exitcode ? "--error-exitcode"
                               : options->stacks       ? "--stacks"
                               : options->leaks        ? "--leaks"
                                                       : NULL;
    if (needs_checks && check && strcmp(check, "0") == 0)
        fail("%s needs reports, and %s--check 0 turns them off", needs_checks,
             options->check ? "" : "an outer run's ");
}

static void set_options(const struct options *options)
{
    const char *usual = variable("CUSHIM_CHECK");
    if (options->check)
        set(CSM_FORWARDER_CHECK_VARIABLE, options->check);
    else if (!variable(CSM_FORWARDER_CHECK_VARIABLE))
        set(CSM_FORWARDER_CHECK_VARIABLE, usual && strcmp(usual, "sync") == 0 ? "sync" : "1");
    unsetenv("CUSHIM_CHECK");
    if (options->stacks)
        set("CUSHIM_STACKS", "1");
    if (!variable("CUSHIM_ARGUMENTS"))
        set("CUSHIM_ARGUMENTS", "1");
    if (options->leaks || !variable("CUSHIM_LEAKS"))
        set("CUSHIM_LEAKS", options->leaks ? "1" : "0");
    if (options->failures)
        set(RUN_FAIL_VARIABLE, options->failures);
}

/* Given its folder within RUN_LIBRARIES, and its folder in a build. */
static const char *own_library(const char *what, const char *folder, const char *built)
{
    const char *installed = text_of("%s/%s/%s", RUN_LIBRARIES, folder, run_library.soname);
    const char *path = own_file(installed);
    if (!path)
        path = own_file(text_of("%s/%s", built, run_library.soname));
    if (!path)
        fail("%s is not installed: it belongs in %s, seen from this program's folder", what,
             installed);
    return path;
}

/* The real CUDA runtime cannot start on the simulator, so its shims get the simulated one. */
static void choose_simulated_runtime(const char *driver)
{
    static const char name[] = "CUSHIM_CUDART_LIBRARY";
    const char *path = text_of("%.*s/cudart", (int)(strrchr(driver, '/') - driver), driver);
    DIR *folder = variable(name) ? NULL : opendir(path);
    if (!folder)
        return;
    for (const struct dirent *file; (file = readdir(folder));)
        if (fnmatch("libcudart.so.*", file->d_name, 0) == 0)
            set(name, text_of("%s/%s", path, file->d_name));
    closedir(folder);
}

/* ASan's library refuses to start unless it is loaded first, lest another take the functions that
 * it replaces. The forwarder has none of those. To preload ASan too would force it on every child.
 */
static void preload(const char *forwarder)
{
    const char *others = variable("LD_PRELOAD");
    set("LD_PRELOAD", others ? text_of("%s:%s", others, forwarder) : forwarder);
    if (!others)
        prepend("ASAN_OPTIONS", "verify_asan_link_order=0");
}

static void put_forwarder_in_front(const struct options *options)
{
    const char *forwarder = own_library("the forwarding library", "run", "forwarding");
    const char *in_run_path = run_path_driver(options->program[0]);
    const char *driver = options->sim ? own_library("the simulator", "sim", "../simulator")
                                      : find_driver(in_run_path);
    /* The program may need none, or have its own way to do without. */
    if (!driver) {
        fprintf(stderr, "cushim: no %s was found, so nothing is checked; use --sim, or set %s\n",
                run_library.soname, run_library.variable);
        return;
    }
    if (options->sim)
        choose_simulated_runtime(driver);
    const char *folder = make_front_folder(forwarder, driver);
    const char *front = text_of("%s/%s", folder, run_library.soname);
    prepend("LD_LIBRARY_PATH", folder);
    set(run_library.variable, front);
    if (options->preload || in_run_path)
        preload(front);
}

int main(int argc, char **argv)
{
    char **words = argv + (argc > 0);
    /* Where there is no generator, `cushim` is a link to this program. */
    const char *slash = argc ? strrchr(argv[0], '/') : NULL;
    if (argc && strcmp(slash ? slash + 1 : argv[0], "cushim") == 0) {
        if (*words && strcmp(*words, "run") == 0)
            words++;
        else if (!*words || (strcmp(*words, "--help") != 0 && strcmp(*words, "-h") != 0))
            fail("this cushim was built without the generator, and has only the command \"run\"");
    }
    struct options options = read_options(words);
    refuse_if_unchecked(&options);
    put_forwarder_in_front(&options);
    set_options(&options);
    if (options.error_exitcode)
        supervise(options.program, options.error_exitcode);
    if (options.trace)
        set(RUN_TRACE_VARIABLE, start_trace(options.trace, options.program[0]));
    become(options.program);
}
