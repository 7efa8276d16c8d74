#include "output/temporary.h"

#include "support/file.h"
#include "support/text.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

/* Between these stand digits: no name is used twice, and none is likely to be a user's. */
#define PREFIX ".cushim-"
#define SUFFIX ".tmp"

enum { DIGITS = 16, ATTEMPTS = 100 };

/* False if another run took the new file for litter before it was locked. Where the file system has
 * no locks, no run can take one, and so nothing is removed. */
static bool claim(const struct temporary *temporary)
{
    if (flock(temporary->descriptor, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK)
        return false;
    return file_exists(temporary->path);
}

/* The process, the time and a count: glibc 2.17 has no call that gives random bytes. */
static uint64_t fresh_number(void)
{
    static _Atomic uint64_t made;
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return ((uint64_t)getpid() << 42) + (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec +
           made++;
}

bool temporary_create(struct arena *arena, const char *folder, struct temporary *temporary)
{
    for (int attempt = 0; attempt < ATTEMPTS; attempt++) {
        uint64_t number = fresh_number();
        temporary->path = path_join(
            arena, folder, arena_printf(arena, PREFIX "%0*" PRIx64 SUFFIX, DIGITS, number));
        temporary->descriptor =
            open(temporary->path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
        if (temporary->descriptor < 0 && errno == EEXIST)
            continue;
        if (temporary->descriptor < 0)
            return false;
        if (claim(temporary))
            return true;
        unlink(temporary->path);
        close(temporary->descriptor);
    }
    errno = EBUSY;
    return false;
}

static bool is_temporary_name(const char *name)
{
    return text_starts_with(name, PREFIX) &&
           strspn(name + strlen(PREFIX), "0123456789abcdef") == DIGITS &&
           strcmp(name + strlen(PREFIX) + DIGITS, SUFFIX) == 0;
}

static void remove_if_abandoned(const char *path)
{
    struct stat status;
    if (lstat(path, &status) != 0 || !S_ISREG(status.st_mode))
        return;
    int descriptor = open(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    if (descriptor < 0)
        return;
    if (flock(descriptor, LOCK_SH | LOCK_NB) == 0)
        unlink(path);
    close(descriptor);
}

void temporary_remove_abandoned(struct arena *arena, const char *folder)
{
    DIR *listing = opendir(folder);
    if (!listing)
        return;
    for (const struct dirent *entry; (entry = readdir(listing));)
        if (is_temporary_name(entry->d_name))
            remove_if_abandoned(path_join(arena, folder, entry->d_name));
    closedir(listing);
}
