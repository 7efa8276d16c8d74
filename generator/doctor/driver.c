/* What running needs: the driver, opened as a shim would open it, and a device. */
#include "doctor/exam.h"

#include "../../runtime/base/platform_linux_folders.h"
#include "support/file.h"

#include <dlfcn.h>
#include <link.h>
#include <stdlib.h>
#include <string.h>

struct driver {
    const char *soname, *variable;
    const char *override; /* the variable's value, or NULL */
    const char *origin;   /* how it was found */
    const json_t *probe;
    void *handle;
    const char *path;
    int (*version)(int *);
    int (*init)(unsigned);
    int (*device_count)(int *);
    int (*error_name)(int, const char **);
};

static const char *const driver_folders[] = {CSM_DRIVER_FOLDERS};
enum { DRIVER_FOLDERS = sizeof driver_folders / sizeof *driver_folders };

/* Adds the reason to `errors` on failure. Never closed: a driver may have started threads. */
static bool try_path(struct exam *exam, struct driver *driver, const char *path,
                     struct strings *errors)
{
    driver->handle = dlopen(path, RTLD_NOW);
    if (!driver->handle)
        strings_add(exam->arena, errors, arena_strdup(exam->arena, dlerror()));
    return driver->handle != NULL;
}

static bool open_driver(struct exam *exam, struct driver *driver)
{
    struct strings errors = {0}, tried = {0};
    driver->origin = driver->override ? driver->variable : "the loader's path";
    try_path(exam, driver, driver->override ? driver->override : driver->soname, &errors);
    for (size_t i = 0; i < DRIVER_FOLDERS && !driver->handle && !driver->override; i++) {
        const char *path = path_join(exam->arena, driver_folders[i], driver->soname);
        strings_add(exam->arena, &tried, driver_folders[i]);
        if (file_exists(path) && try_path(exam, driver, path, &errors))
            driver->origin = "outside the loader's path";
    }

    if (driver->handle) {
        struct link_map *map = NULL;
        dlinfo(driver->handle, RTLD_DI_LINKMAP, &map);
        driver->path = map ? path_real(exam->arena, map->l_name) : driver->soname;
    } else if (driver->override) {
        exam_report(exam, "driver", VERDICT_PROBLEM, "%s", errors.items[0]);
        exam_detail(exam, "%s names that file: correct it, or unset it", driver->variable);
    } else {
        exam_report(exam, "driver", VERDICT_WARNING, "%s", errors.items[0]);
        exam_detail(exam, "also looked in %s", strings_join(exam->arena, &tried, ", "));
        for (size_t i = 1; i < errors.count; i++)
            exam_detail(exam, "%s", errors.items[i]);
        exam_detail(exam, "generating and building need no driver");
        exam_detail(exam, "to run on a GPU, install NVIDIA's driver; a container needs --gpus all");
        exam_detail(exam, "to run without one, set %s to the simulator, lib/cushim/sim/%s",
                    driver->variable, driver->soname);
    }
    return driver->handle != NULL;
}

/* `slot` is a function pointer's address; ISO C has no cast to one from void *. */
static bool find(struct exam *exam, const struct driver *driver, const char *role, void *slot)
{
    const char *name = get_string(driver->probe, role);
    void *function = dlsym(driver->handle, name);
    memcpy(slot, &function, sizeof function);
    if (!function) {
        exam_report(exam, "driver", VERDICT_PROBLEM, "%s is not a driver: it lacks %s",
                    driver->path, name);
        exam_detail(exam, "set %s to the driver's %s", driver->variable, driver->soname);
    }
    return function != NULL;
}

static const char *status_text(struct exam *exam, const struct driver *driver, int status)
{
    const char *name = NULL;
    if (driver->error_name(status, &name) != 0 || !name)
        name = "error";
    return arena_printf(exam->arena, "%s (%d)", name, status);
}

static void report_stub(struct exam *exam, const struct driver *driver)
{
    exam_report(exam, "driver", VERDICT_PROBLEM, "%s is the toolkit's stub, made only for linking",
                driver->path);
    if (driver->override)
        exam_detail(exam, "unset %s, or set it to the real driver", driver->variable);
    else
        exam_detail(exam,
                    "take its folder off LD_LIBRARY_PATH and out of /etc/ld.so.conf.d, or "
                    "remove the link named %s that leads to it",
                    driver->soname);
}

static void report_version(struct exam *exam, const struct driver *driver, int version)
{
    int oldest = (int)get_integer(json_object_get(exam->spec, "versions"), "oldest");
    bool older = version < exam->header_version;
    enum verdict verdict = version < oldest ? VERDICT_PROBLEM
                           : older          ? VERDICT_WARNING
                                            : VERDICT_OK;
    exam_report(exam, "driver", verdict, "%s (%s), version %s%s", driver->path, driver->origin,
                exam_version(exam, version),
                dlsym(driver->handle, "cushim_sim_table") ? ", simulated" : "");
    if (version < oldest) {
        exam_detail(exam, "too old: update it to one for version %s or later",
                    exam_version(exam, oldest));
    } else if (older) {
        exam_detail(exam, "older than the headers (%s): a call to a newer function will fail",
                    exam_version(exam, exam->header_version));
        exam_detail(exam, "its error names the older shim to call instead, if there is one");
    }
}

static void examine_devices(struct exam *exam, const struct driver *driver)
{
    int count = 0;
    const char *role = "init";
    int status = driver->init(0);
    if (status == 0) {
        role = "device_count";
        status = driver->device_count(&count);
    }
    if (status == 0) {
        exam_report(exam, "devices", count > 0 ? VERDICT_OK : VERDICT_WARNING, "%d", count);
        return;
    }
    exam_report(exam, "devices", VERDICT_PROBLEM, "%s fails with %s",
                get_string(driver->probe, role), status_text(exam, driver, status));
    const char *remedy = get_string(json_object_get(driver->probe, "remedies"),
                                    arena_printf(exam->arena, "%d", status));
    exam_detail(exam, "%s", remedy ? remedy : "see what nvidia-smi and the kernel's log say");
}

void examine_driver(struct exam *exam)
{
    const json_t *library = json_object_get(exam->spec, "library");
    struct driver driver = {
        .soname = json_string_value(json_is_array(library) ? json_array_get(library, 0) : library),
        .variable = arena_printf(exam->arena, "CUSHIM_%s_LIBRARY",
                                 text_upper(exam->arena, get_string(exam->spec, "name"))),
        .probe = json_object_get(exam->spec, "doctor")};
    const char *override = secure_getenv(driver.variable);
    driver.override = override && *override ? override : NULL;
    if (!open_driver(exam, &driver) || !find(exam, &driver, "version", &driver.version))
        return;

    int version = 0;
    int status = driver.version(&version);
    if (status == get_integer(driver.probe, "stub_status")) {
        report_stub(exam, &driver);
        return;
    }
    if (!find(exam, &driver, "init", &driver.init) ||
        !find(exam, &driver, "device_count", &driver.device_count) ||
        !find(exam, &driver, "error_name", &driver.error_name))
        return;
    if (status == 0)
        report_version(exam, &driver, version);
    else
        exam_report(exam, "driver", VERDICT_PROBLEM, "%s does not tell its version: %s",
                    driver.path, status_text(exam, &driver, status));
    examine_devices(exam, &driver);
}
