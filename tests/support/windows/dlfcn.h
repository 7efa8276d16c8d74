/* See posix.h. */
#ifndef CUSHIM_TESTING_DLFCN_H
#define CUSHIM_TESTING_DLFCN_H

enum { RTLD_NOW, RTLD_LOCAL = 0 };

typedef struct {
    const char *dli_fname, *dli_sname; /* the first lasts until this thread's next call */
    void *dli_fbase;
} Dl_info;

void *dlopen(const char *path, int mode);
void *dlsym(void *library, const char *symbol);
const char *dlerror(void);
int dladdr(const void *address, Dl_info *place);

#endif
