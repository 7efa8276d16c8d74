/* The two ways to the controls that need no linking: the environment and the table. */
#include "core/core.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

/* -1 unless the text is a number from 0 to INT_MAX. */
static int number(const char *text)
{
    if (!text)
        return -1;
    char *end;
    long value = strtol(text, &end, 10);
    return end != text && *end == '\0' && value >= 0 && value <= INT_MAX ? (int)value : -1;
}

/* Cuts the first field off the text, which becomes NULL after the last. */
static char *next_field(char **text, char separator)
{
    char *field = *text, *end = field ? strchr(field, separator) : NULL;
    if (end)
        *end++ = '\0';
    *text = end;
    return field;
}

static bool set_version(char *text)
{
    return cushim_sim_set_driver_version(number(text)) == 0;
}

static bool set_devices(char *text)
{
    return cushim_sim_set_device_count(number(text)) == 0;
}

static bool set_waits(char *text)
{
    int waits = number(text);
    cushim_sim_set_unregister_waits(waits);
    return waits == 0 || waits == 1;
}

static bool set_memory(char *text)
{
    int mebibytes = number(text);
    return mebibytes > 0 && cushim_sim_set_device_memory((uint64_t)mebibytes << 20) == 0;
}

static bool set_aborts(char *text)
{
    int aborts = number(text);
    cushim_sim_set_abort_on_use_after_free(aborts);
    return aborts == 0 || aborts == 1;
}

static bool hide(char *text)
{
    return cushim_sim_hide(text, 1) == 0;
}

static bool fail(char *text)
{
    const char *function = next_field(&text, ':');
    int nth = number(next_field(&text, ':'));
    int status = number(text);
    return nth >= 0 && status >= 0 && cushim_sim_fail(function, (uint64_t)nth, status) == 0;
}

static const struct {
    const char *name, *expected;
    bool (*apply)(char *item);
} variables[] = {
    {"CUSHIM_SIM_DRIVER_VERSION", "a version such as 12080", set_version},
    {"CUSHIM_SIM_DEVICES", "a number from 0 to 16", set_devices},
    {"CUSHIM_SIM_DEVICE_MIB", "a number above 0", set_memory},
    {"CUSHIM_SIM_ABORT_ON_USE_AFTER_FREE", "0 or 1", set_aborts},
    {"CUSHIM_SIM_UNREGISTER_WAITS", "0 or 1", set_waits},
    {"CUSHIM_SIM_HIDE", "driver functions, separated by commas", hide},
    {"CUSHIM_SIM_FAIL", "FUNCTION:NTH:STATUS, as in cuMemAlloc:3:2, or several separated by commas",
     fail},
};

/* A mistyped setting ends the program: a test that ran without it would pass for no reason. */
void read_environment(void)
{
    for (size_t i = 0; i < COUNT_OF(variables); i++) {
        const char *value = getenv(variables[i].name);
        if (!value || !*value)
            continue;
        char *copy = duplicate(value, strlen(value));
        for (char *rest = copy; rest;)
            if (!variables[i].apply(next_field(&rest, ',')))
                crash("%s is '%s'; it must be %s", variables[i].name, value, variables[i].expected);
        free(copy);
    }
}

const cushim_sim_api cushim_sim_table = {
    .set_driver_version = cushim_sim_set_driver_version,
    .set_device_count = cushim_sim_set_device_count,
    .set_unregister_waits = cushim_sim_set_unregister_waits,
    .hide = cushim_sim_hide,
    .fail = cushim_sim_fail,
    .fail_randomly = cushim_sim_fail_randomly,
    .hold = cushim_sim_hold,
    .wait_held = cushim_sim_wait_held,
    .resume = cushim_sim_resume,
    .clear_hooks = cushim_sim_clear_hooks,
    .raise_fault = cushim_sim_raise_fault,
    .raise_log = cushim_sim_raise_log,
    .raise_notification = cushim_sim_raise_notification,
    .set_kernel = cushim_sim_set_kernel,
    .bytes = cushim_sim_bytes,
    .launch_count = cushim_sim_launch_count,
    .get_launch = cushim_sim_get_launch,
    .calls = cushim_sim_calls,
    .thread_calls = cushim_sim_thread_calls,
    .callback_calls = cushim_sim_callback_calls,
    .count = cushim_sim_count,
    .serial = cushim_sim_serial,
    .wait_idle = cushim_sim_wait_idle,
    .set_device_memory = cushim_sim_set_device_memory,
    .set_abort_on_use_after_free = cushim_sim_set_abort_on_use_after_free,
    .uses_after_free = cushim_sim_uses_after_free,
    .parameters = cushim_sim_parameters,
    .set_device_attribute = cushim_sim_set_device_attribute,
};
