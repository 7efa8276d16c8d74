/* Tells the C library's headers from all others. Their names decide, since in /usr/include a
 * toolkit's files are system files too. */
#include "header/reader.h"

#include <string.h>

static bool is_standard_name(const char *name)
{
    /* Those of ISO C and POSIX that declare types, and the folders of Linux's C libraries. */
    static const char names[] =
        " aio.h alloca.h assert.h complex.h ctype.h dirent.h dlfcn.h errno.h fcntl.h features.h"
        " fenv.h float.h glob.h grp.h iconv.h inttypes.h limits.h locale.h malloc.h math.h"
        " mqueue.h netdb.h poll.h pthread.h pwd.h regex.h sched.h semaphore.h setjmp.h signal.h"
        " spawn.h stdalign.h stdarg.h stdatomic.h stdbool.h stddef.h stdint.h stdio.h stdlib.h"
        " string.h strings.h termios.h threads.h time.h uchar.h ucontext.h unistd.h utime.h"
        " wchar.h wctype.h arpa/ asm/ bits/ linux/ net/ netinet/ sys/ ";
    size_t length = strcspn(name, "/");
    length += name[length] == '/';
    for (const char *at = names; at[1]; at = strchr(at + 1, ' '))
        if (strncmp(at + 1, name, length) == 0 && at[length + 1] == ' ')
            return true;
    return false;
}

void note_libc(struct reader *reader, const struct item *directive, struct source_file *included)
{
    if (directive->file->libc) {
        included->libc = true;
        return;
    }
    if (!is_standard_name(directive->name) ||
        !clang_Location_isInSystemHeader(
            clang_getLocationForOffset(reader->unit, included->handle, 0)))
        return;
    included->libc = true;
    if (!strings_contain(&reader->libc_headers, directive->name))
        strings_add(reader->arena, &reader->libc_headers, directive->name);
}
