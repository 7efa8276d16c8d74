/* The program starts itself again for each case, and for each run_apart:
 *
 *     PROGRAM --case TEST INDEX
 *     PROGRAM --apart TEST FUNCTION INHERITED
 *
 * The last two are an offset from run_apart and those variables' bytes, in hexadecimal. */
#include "runner.h"

#include <fcntl.h>
#include <inttypes.h>
#include <io.h>
#include <signal.h>
#include <windows.h>

/* Exit codes of the harness's own. A signal's number is added to the last. */
enum { FAILED_ASSERTION = 0x7e570000, TIMED_OUT, SIGNALLED = FAILED_ASSERTION + 0x100 };

/* The linker sorts the parts of a section by what follows the dollar. */
__attribute__((section(".inherit$a"))) static unsigned char first_inherited = 1;
__attribute__((section(".inherit$z"))) static unsigned char after_inherited = 1;

static char program[MAX_PATH];
static int case_index;

const char *program_name(void)
{
    return program[0] ? strrchr(program, '\\') + 1 : "the program";
}

/* Like _exit on Linux, and unlike it here, this runs nothing of any DLL. */
static _Noreturn void end_with(int code)
{
    /* NOLINTNEXTLINE(bugprone-signal-handler,cert-sig30-c): only raise gets a handler here */
    TerminateProcess(GetCurrentProcess(), (UINT)code);
    abort();
}

void end_as_skipped(const struct test *test)
{
    (void)test;
    end_with(SKIPPED);
}

void end_as_failed(const char *file, int line, const char *message)
{
    printf("%s:%d: %s:%d: %s\n", file, line, test_name(), case_index, message);
    fflush(stdout);
    end_with(FAILED_ASSERTION);
}

static void on_signal(int signal)
{
    end_with(SIGNALLED + signal);
}

static LONG WINAPI on_exception(EXCEPTION_POINTERS *pointers)
{
    const EXCEPTION_RECORD *exception = pointers->ExceptionRecord;
    char module[MAX_PATH] = "";
    void *base = NULL;
    if (RtlPcToFileHeader(exception->ExceptionAddress, &base))
        GetModuleFileNameA(base, module, sizeof module);
    fprintf(stderr, "exception %#lx at %s+%#tx\n", exception->ExceptionCode, module,
            (char *)exception->ExceptionAddress - (char *)base);
    fflush(stderr);
    on_signal(exception->ExceptionCode == EXCEPTION_ACCESS_VIOLATION ? SIGSEGV : SIGILL);
    return EXCEPTION_EXECUTE_HANDLER;
}

static volatile unsigned char *inherited(size_t *size)
{
    volatile uintptr_t first = (uintptr_t)&first_inherited; /* hides the bounds of that one byte */
    *size = (uintptr_t)&after_inherited - first;
    return (unsigned char *)first;
}

static void run_function(const char *test, const char *offset, const char *digits)
{
    size_t size;
    volatile unsigned char *bytes = inherited(&size);
    begin_case(test);
    for (size_t i = 0; i < size; i++)
        bytes[i] = (unsigned char)strtoul((char[]){digits[2 * i], digits[2 * i + 1], 0}, NULL, 16);
    ((void (*)(void))((uintptr_t)run_apart + strtoull(offset, NULL, 16)))();
}

void prepare_process(int argc, char **argv)
{
    GetModuleFileNameA(NULL, program, sizeof program);
    _setmode(_fileno(stdout), _O_BINARY);
    _setmode(_fileno(stderr), _O_BINARY);
    setvbuf(stderr, NULL, _IONBF, 0);
    bool is_case = argc == 4 && strcmp(argv[1], "--case") == 0;
    if (!is_case && (argc != 5 || strcmp(argv[1], "--apart") != 0))
        return;
    SetUnhandledExceptionFilter(on_exception);
    signal(SIGABRT, on_signal);
    signal(SIGTERM, on_signal);
    if (is_case)
        run_case(argv[2], case_index = (int)strtol(argv[3], NULL, 10));
    else
        run_function(argv[2], argv[3], argv[4]);
    exit(EXIT_SUCCESS);
}

/* Returns the exit status, or minus the signal. What the process has started ends with it. */
static int run_process(const char *arguments, DWORD milliseconds)
{
    char command[4096];
    EXPECT_LT(snprintf(command, sizeof command, "\"%s\" %s", program, arguments), sizeof command);
    STARTUPINFOA start = {.cb = sizeof start,
                          .dwFlags = STARTF_USESTDHANDLES,
                          .hStdOutput = (HANDLE)_get_osfhandle(_fileno(stdout)),
                          .hStdError = (HANDLE)_get_osfhandle(_fileno(stderr))};
    PROCESS_INFORMATION child;
    HANDLE job = CreateJobObjectA(NULL, NULL);
    JOBOBJECT_EXTENDED_LIMIT_INFORMATION limits = {.BasicLimitInformation.LimitFlags =
                                                       JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE};
    fflush(NULL);
    EXPECT_MSG(
        SetInformationJobObject(job, JobObjectExtendedLimitInformation, &limits, sizeof limits) &&
            CreateProcessA(program, command, NULL, NULL, TRUE, CREATE_SUSPENDED | DETACHED_PROCESS,
                           NULL, NULL, &start, &child) &&
            AssignProcessToJobObject(job, child.hProcess),
        "cannot start %s: error %lu", command, GetLastError());
    ResumeThread(child.hThread);

    DWORD code = TIMED_OUT;
    if (WaitForSingleObject(child.hProcess, milliseconds) == WAIT_OBJECT_0)
        GetExitCodeProcess(child.hProcess, &code);
    CloseHandle(child.hThread);
    CloseHandle(child.hProcess);
    CloseHandle(job);
    return code - SIGNALLED < NSIG ? SIGNALLED - (int)code : (int)code;
}

int run_apart(void (*function)(void))
{
    char arguments[2048];
    size_t size;
    const volatile unsigned char *bytes = inherited(&size);
    int length = snprintf(arguments, sizeof arguments, "--apart %s %" PRIxPTR " ", test_name(),
                          (uintptr_t)function - (uintptr_t)run_apart);
    EXPECT_LT(length + 2 * size, sizeof arguments);
    for (size_t i = 0; i < size; i++)
        snprintf(arguments + length + 2 * i, 3, "%02x", bytes[i]);
    return run_process(arguments, INFINITE);
}

/* Check's variable, so that one setting serves both systems. */
static DWORD time_limit(const struct test *test)
{
    const char *multiplier = getenv("CK_TIMEOUT_MULTIPLIER");
    return (DWORD)(1000.0 * test->seconds * (multiplier ? strtod(multiplier, NULL) : 1));
}

static void explain_failure(const struct test *test, int index, int status)
{
    if (status == FAILED_ASSERTION)
        return;
    printf("%s:%d: %s:%d: ", test->file, test->line, test->name, index);
    if (status == TIMED_OUT)
        puts("timeout");
    else
        printf("ended with %s %d\n", status < 0 ? "signal" : "status", abs(status));
}

struct tally run_cases(const struct test *const *tests, size_t count)
{
    struct tally tally = {0};
    for (const struct test *const *each = tests; each < tests + count; each++) {
        const struct test *test = *each;
        for (int index = 0; index < test->repeat; index++) {
            char arguments[256];
            snprintf(arguments, sizeof arguments, "--case %s %d", test->name, index);
            int status = run_process(arguments, time_limit(test));
            tally.run++;
            if (status == SKIPPED) {
                tally.skipped++;
            } else if (status != -test->signal) {
                tally.failed++;
                explain_failure(test, index, status);
            }
        }
    }
    return tally;
}
