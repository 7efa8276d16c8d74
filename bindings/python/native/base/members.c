#include "base/members.h"

#include <stdlib.h>
#include <string.h>

extern struct library cuda_library, cudart_library, nvrtc_library;

struct library *const libraries[] = {&cuda_library, &cudart_library, &nvrtc_library, NULL};

static int compare_member(const void *name, const void *member)
{
    return strcmp(name, ((const struct member *)member)->name);
}

const struct member *member_named(const struct library *library, const char *name)
{
    return bsearch(name, library->members, library->member_count, sizeof *library->members,
                   compare_member);
}

const struct type *type_named_like(const PyTypeObject *class)
{
    for (; class; class = class->tp_base) {
        const char *dot = strrchr(class->tp_name, '.');
        for (struct library *const *library = libraries; *library; library++) {
            const struct member *member = member_named(*library, dot ? dot + 1 : class->tp_name);
            if (member && member->type)
                return member->type;
        }
    }
    return NULL;
}
