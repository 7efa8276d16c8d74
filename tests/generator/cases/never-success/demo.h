typedef enum { DEMO_SUCCESS, DEMO_PENDING, DEMO_ERROR_UNKNOWN = -1 } demo_result;
typedef enum { TEXT_SHORT_WARNING = -9, TEXT_ZERO_ERROR = 0, TEXT_BAD_ERROR } text_code;
typedef enum { JOB_DONE, JOB_FAILED } job_status;
typedef enum { SAVE_ERROR, SAVE_OK } save_result;
typedef enum { RED, GREEN } colour;
typedef struct {
    job_status code;
    int detail;
} job_report;
typedef unsigned demo_errno_t;
typedef struct demo_error demo_error;
#ifdef WITH_OK
#define DEMO_OK 0
#define DEMO_ERROR 1
#endif

demo_result demo_start(void);
text_code demo_parse(const char *text);
job_status demo_run(void);
job_report demo_report(void);
save_result demo_save(void);
colour demo_colour(void);
demo_errno_t demo_flush(void);
unsigned demo_last_error(void);
demo_error *demo_check(void);
int demo_send(const char *text);
int demo_get_size(long *size);
int demo_is_ready(void);
int demo_item_count(void);
void *demo_open(const char *name, demo_result *result);
void demo_convert(text_code *outcome);
double demo_measure(int *p_err);
void demo_solve(int *info, int *status);
void demo_watch(const demo_result *result, int *status);
