/* How library threads enter the interpreter, and how that ends when it exits.
 *
 * There is one direct and one queued client, each opened on first use. An atexit function closes
 * both while the interpreter is still whole. It sets `closing` before it reads the clients, and an
 * opener reads `closing` after it publishes, so one of the two closes a late client.
 *
 * A library thread keeps its thread state until it ends. `gate` orders that last attach before
 * `finished`, and is only ever taken by a detached thread. */
#include "base/interpreter.h"

#include "base/errors.h"

#include <pthread.h>
#include <time.h>

/* A callback that runs longer than this at exit is abandoned, like a daemon thread. */
enum { EXIT_PATIENCE_MS = 2000 };

atomic_size_t direct_closures;

static cushim_client *_Atomic clients[2]; /* direct, then queued */
static atomic_bool closing, finished;
static pthread_mutex_t gate = PTHREAD_MUTEX_INITIALIZER;
static pthread_key_t thread_state_key; /* set once, on import */

static void close_client(cushim_client *client)
{
    PyThreadState *thread = PyEval_SaveThread();
    cushim_client_close(client, EXIT_PATIENCE_MS);
    PyEval_RestoreThread(thread);
}

cushim_client *interpreter_client(bool queued)
{
    cushim_client *client = atomic_load(&clients[queued]);
    if (client)
        return client;
    cushim_client *opened = cushim_client_open(queued ? CUSHIM_QUEUED : CUSHIM_DIRECT);
    if (!opened)
        return (cushim_client *)error_from_runtime(CUSHIM_FAILED);
    bool won = atomic_compare_exchange_strong(&clients[queued], &client, opened);
    if (!won || atomic_load(&closing))
        close_client(opened);
    return won ? opened : client;
}

bool interpreter_is_closing(void)
{
    return atomic_load(&closing);
}

bool interpreter_attach(PyGILState_STATE *state)
{
    if (atomic_load(&finished))
        return false;
    bool is_new = !PyGILState_GetThisThreadState();
    *state = PyGILState_Ensure();
    /* One more count than is ever released keeps the thread state for the next callback. */
    if (is_new && pthread_setspecific(thread_state_key, PyThreadState_Get()) == 0)
        PyGILState_Ensure();
    return true;
}

void interpreter_pause(long microseconds)
{
    PyThreadState *thread = PyEval_SaveThread();
    nanosleep(&(struct timespec){.tv_nsec = microseconds * 1000}, NULL);
    PyEval_RestoreThread(thread);
}

static void end_thread(void *thread_state)
{
    pthread_mutex_lock(&gate);
    if (!atomic_load(&finished)) {
        PyEval_RestoreThread(thread_state);
        PyThreadState_Clear(thread_state);
        PyThreadState_DeleteCurrent();
    }
    pthread_mutex_unlock(&gate);
}

static PyObject *at_exit(PyObject *Py_UNUSED(self), PyObject *Py_UNUSED(unused))
{
    atomic_store(&closing, true);
    for (int i = 0; i < 2; i++) {
        cushim_client *client = atomic_load(&clients[i]);
        if (client)
            close_client(client);
    }
    PyThreadState *thread = PyEval_SaveThread();
    pthread_mutex_lock(&gate);
    atomic_store(&finished, true);
    pthread_mutex_unlock(&gate);
    PyEval_RestoreThread(thread);
    Py_RETURN_NONE;
}

/* The runtime has closed the inherited clients, and the threads that used them are gone. */
static void after_fork_in_child(void)
{
    pthread_mutex_init(&gate, NULL);
    atomic_store(&clients[0], NULL);
    atomic_store(&clients[1], NULL);
}

bool interpreter_init(void)
{
    static PyMethodDef method = {"close_callbacks", at_exit, METH_NOARGS, NULL};
    if (pthread_key_create(&thread_state_key, end_thread) != 0 ||
        pthread_atfork(NULL, NULL, after_fork_in_child) != 0) {
        PyErr_NoMemory();
        return false;
    }
    PyObject *module = PyImport_ImportModule("atexit");
    PyObject *result =
        module ? PyObject_CallMethod(module, "register", "N", PyCFunction_New(&method, NULL))
               : NULL;
    Py_XDECREF(module);
    Py_XDECREF(result);
    return result != NULL;
}
