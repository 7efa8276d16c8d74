/* Modules, libraries and launches. Only PTX text can be loaded, and no kernel is executed. */
#ifndef SIM_CODE_H
#define SIM_CODE_H

#include "stream/stream.h"

/* ptx.c */

struct parameter {
    size_t offset, size;
};

struct declaration {
    char *name;
    bool is_kernel, initialized;
    size_t size; /* of a variable, or of a kernel's parameters */
    struct parameter *parameters;
    size_t parameter_count;
};

/* Adds the kernels and global variables of an image to the list, or nothing if it fails. */
CUresult ptx_parse(const char *image, struct list *declarations);
void ptx_free(struct list *declarations);
CUresult ptx_read_file(const char *path, char **image);

/* module.c */

/* A CUfunction, whose parent is a module, or a CUkernel, whose parent is a library. */
struct function {
    struct object object;
    const struct declaration *declaration;
    int max_dynamic_shared;
    struct lifetime *lifetime;
};

struct module {
    struct object object;
    struct context *context;
    struct list declarations, functions;
    struct list variables; /* their allocations, in the order of `declarations`; else NULL */
    struct list *siblings; /* its library's modules, if it has one */
};

extern struct type function_type, kernel_type;

CUresult module_load(const char *image, struct context *context, int kind, struct module **module);
void functions_create(struct type *type, void *parent, const struct list *declarations,
                      struct list *functions);
struct function *functions_find(const struct list *functions, const char *name);

/* library.c */

/* Whether this launch has loaded a library into the context, as the first of a CUkernel does. */
bool library_loads_for(CUfunction launched, struct context *context);

/* link.c */

/* Fills in the outputs among the options of a compilation: empty logs, and no time taken. */
CUresult jit_answer(unsigned count, const CUjit_option *options, void **values);

/* function.c */

/* That of its module or library. */
struct lifetime *function_lifetime(struct function *function);
/* For calls that take a CUfunction or a CUkernel. */
CUresult function_or_kernel_check(CUfunction handle);

/* launch.c */

/* The work borrows its arguments from a buffer that the next call overwrites. */
CUresult launch_work(const CUDA_KERNEL_NODE_PARAMS *launch, struct work *work);
void launch_record(const cushim_sim_launch *launch);
bool kernel_has_stand_in(const char *name);
/* Gives the lock up while a stand-in runs. */
CUresult kernel_run(const struct work *work);

#endif
