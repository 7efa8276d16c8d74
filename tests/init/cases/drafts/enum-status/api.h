#include <stddef.h>

#define ACME_VERSION 2030
#define ACME_VERSION_MAJOR 2

typedef enum {
    ACME_STATUS_SUCCESS = 0,
    ACME_STATUS_NOT_INITIALIZED = 1,
    ACME_STATUS_ALLOC_FAILED = 3,
    ACME_STATUS_INVALID_VALUE = 7,
    ACME_STATUS_NOT_SUPPORTED = 15
} acmeStatus_t;
typedef enum { ACME_RED, ACME_GREEN } acmeColour_t;

typedef struct acmeContext *acmeHandle_t;
typedef int acmePlan_t;
typedef void (*acmeLogger_t)(int level, const char *text, void *user);
typedef struct {
    int (*read)(void *buffer, size_t size);
} acmeFileOps_t;

acmeStatus_t acmeCreate(acmeHandle_t *handle);
acmeStatus_t acmeDestroy(acmeHandle_t handle);
acmeStatus_t acmeCreatePlan(acmeHandle_t handle, int size, acmePlan_t *plan);
acmeStatus_t acmeDestroyPlan(acmePlan_t plan);
acmeStatus_t acmeMalloc(void **memory, size_t size);
acmeStatus_t acmeFree(void *memory);
acmeStatus_t acmeMallocHost(void **memory, size_t size);
acmeStatus_t acmeFreeHost(void *memory);
acmeStatus_t acmeGetDefaultPlan(acmeHandle_t handle, acmePlan_t *plan);
acmeStatus_t acmeRegisterLogger(acmeLogger_t logger, void *user);
acmeStatus_t acmeForEachPlan(acmeHandle_t handle, void (*visit)(acmePlan_t, void *), void *user);
acmeStatus_t acmeSetPanicHandler(void (*handler)(void));
acmeStatus_t acmeMount(const acmeFileOps_t *ops);
acmeColour_t acmeGetColour(acmeHandle_t handle);
const char *acmeGetErrorString(acmeStatus_t status);
