#include "errors.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

CSM_PER_THREAD(struct saved_error, own_error)

const char *cushim_last_error(void)
{
    return own_error()->text;
}

int64_t cushim_last_library_status(void)
{
    return own_error()->code;
}

void cushim_clear_error(void)
{
    *own_error()->text = '\0';
    own_error()->code = 0;
}

CSM_PRINTF(1, 0) static void set_error(const char *format, va_list arguments)
{
    char text[MESSAGE_SIZE];
    vsnprintf(text, sizeof text, format, arguments);
    memcpy(own_error()->text, text, strlen(text) + 1);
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
    own_error()->code = code;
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
    saved->code = own_error()->code;
    memcpy(saved->text, own_error()->text, strlen(own_error()->text) + 1);
}

void csm_restore_error(const struct saved_error *saved)
{
    own_error()->code = saved->code;
    memcpy(own_error()->text, saved->text, strlen(saved->text) + 1);
}

cushim_status csm_explain_gone(cushim_ref ref)
{
    return csm_explain(CUSHIM_GONE,
                       "ref 0x%" PRIx64 " is gone: it was consumed, or its object died", ref);
}
