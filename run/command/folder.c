/* The folder that goes first on the loader's path. It holds only links, and its name follows from
 * their targets. So runs share it and none removes it: a program's children may outlive the run. */
#include "command.h"

#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* Others may read it, as a child that drops its privileges must. Whoever could write to it could
 * put code into the program. Returns what is wrong, or NULL. */
static const char *claim(const char *folder)
{
    enum { MODE = 0755 };
    struct stat facts;
    if (*folder != '/' || strpbrk(folder, ":; $"))
        return "the loader's path cannot hold its name";
    if (mkdir(folder, MODE) == 0 ? chmod(folder, MODE) != 0 : errno != EEXIST)
        return strerror(errno);
    if (lstat(folder, &facts) != 0 || !S_ISDIR(facts.st_mode) || facts.st_uid != geteuid() ||
        facts.st_mode & (S_IWGRP | S_IWOTH))
        return "it is not a folder that only you can write to";
    return NULL;
}

const char *user_folder(void)
{
    const char *places[] = {variable("TMPDIR"), "/tmp", "/var/tmp", "/dev/shm"}, *first = NULL;
    for (size_t i = 0; i < sizeof places / sizeof *places; i++) {
        if (!places[i])
            continue;
        const char *folder = text_of("%s/cushim-run-%u", places[i], (unsigned)geteuid());
        const char *problem = claim(folder);
        if (!problem)
            return folder;
        first = first ? first : text_of("%s: %s", folder, problem);
    }
    fail("cannot use %s; set TMPDIR to another folder", first);
}

static void make_link(const char *folder, const char *name, const char *target)
{
    const char *link = text_of("%s/%s", folder, name);
    if (symlink(target, link) == 0)
        return;
    if (errno != EEXIST)
        fail("cannot make %s: %s", link, strerror(errno));
    char present[PATH_MAX] = "";
    if (readlink(link, present, sizeof present - 1) < 0 || strcmp(present, target) != 0)
        fail("%s does not lead to %s; remove it", link, target);
}

const char *make_front_folder(const char *forwarder, const char *driver)
{
    uint64_t hash = 0xcbf29ce484222325; /* FNV-1a */
    for (const char *at = text_of("%s\n%s", forwarder, driver); *at; at++)
        hash = (hash ^ (unsigned char)*at) * 0x100000001b3;
    const char *folder = text_of("%s/%016" PRIx64, user_folder(), hash);
    const char *problem = claim(folder), *soname = run_library.soname;
    if (problem)
        fail("cannot use %s: %s", folder, problem);
    make_link(folder, RUN_DRIVER_NAME, driver);
    make_link(folder, soname, forwarder);
    make_link(folder, text_of("%.*s", (int)(strrchr(soname, '.') - soname), soname), forwarder);
    return folder;
}
