#include "errors.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static _Thread_local char last_error[MESSAGE_SIZE];
static _Thread_local int64_t last_library_status;

const char *cushim_last_error(void)
{
    return last_error;
}

int64_t cushim_last_library_status(void)
{
    return last_library_status;
}

void cushim_clear_error(void)
{
    *last_error = '\0';
    last_library_status = 0;
}

CSM_PRINTF(1, 0) static void set_error(const char *format, va_list arguments)
{
    char text[MESSAGE_SIZE];
    vsnprintf(text, sizeof text, format, arguments);
    memcpy(last_error, text, strlen(text) + 1);
}

cushim_status csm_explain(cushim_status status, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    set_error(format, arguments);
    va_end(arguments);
    return status;
}

cushim_status csm_fail(int64_t code, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    set_error(format, arguments);
    va_end(arguments);
    last_library_status = code;
    return CUSHIM_FAILED;
}

bool csm_out_of_memory(const cushim_library *library, const char *call)
{
    csm_fail(library->codes.out_of_memory, "%s: cushim is out of host memory", call);
    return false;
}

void csm_say(struct message *message, const char *format, ...)
{
    size_t room = sizeof message->text - message->length;
    va_list arguments;
    va_start(arguments, format);
    int length = vsnprintf(message->text + message->length, room, format, arguments);
    va_end(arguments);
    if (length > 0)
        message->length += (size_t)length < room ? (size_t)length : room - 1;
}

struct code_text csm_code_text(const cushim_library *library, int64_t code)
{
    struct code_text result;
    const char *name = library->code_name ? library->code_name(code) : NULL;
    if (name)
        snprintf(result.text, sizeof result.text, "%s", name);
    else
        snprintf(result.text, sizeof result.text, "status %" PRId64, code);
    return result;
}

void csm_save_error(struct saved_error *saved)
{
    saved->code = last_library_status;
    memcpy(saved->text, last_error, strlen(last_error) + 1);
}

void csm_restore_error(const struct saved_error *saved)
{
    last_library_status = saved->code;
    memcpy(last_error, saved->text, strlen(saved->text) + 1);
}

cushim_status csm_explain_gone(cushim_ref ref)
{
    return csm_explain(CUSHIM_GONE,
                       "ref 0x%" PRIx64 " is gone: it was consumed, or its object died", ref);
}
