/* Each thread's latest explanation. */
#ifndef CUSHIM_ERRORS_H
#define CUSHIM_ERRORS_H

#include "platform.h"

CSM_PRIVATE_BEGIN

enum { MESSAGE_SIZE = 4096 };

/* The arguments may include the present explanation. Returns `status`. */
CSM_COLD cushim_status csm_explain(cushim_status status, const char *format, ...) CSM_PRINTF(2, 3);

/* Also sets the library status. Returns CUSHIM_FAILED. */
CSM_COLD cushim_status csm_fail(int64_t code, const char *format, ...) CSM_PRINTF(2, 3);

/* Returns CUSHIM_GONE. */
CSM_COLD cushim_status csm_explain_gone(cushim_ref ref);

/* For a shim's begin: explains, sets the library's code for it, and returns false. */
CSM_COLD bool csm_out_of_memory(const cushim_library *library, const char *call);

/* Keeps an explanation across user code, which may call cushim. */
struct saved_error {
    int64_t code;
    char text[MESSAGE_SIZE];
};

CSM_COLD void csm_save_error(struct saved_error *saved);
CSM_COLD void csm_restore_error(const struct saved_error *saved);

/* A message in the making. What does not fit is cut off. */
struct message {
    size_t length;
    char text[MESSAGE_SIZE];
};

void csm_say(struct message *message, const char *format, ...) CSM_PRINTF(2, 3);

/* A code's name, or else its number. */
struct code_text {
    char text[64];
};

CSM_COLD struct code_text csm_code_text(const cushim_library *library, int64_t code);

CSM_PRIVATE_END

#endif
