/* How library threads enter the interpreter, and how that ends when it exits.
 *
 * There is one direct and one queued client, each opened on first use. An atexit function closes
 * both while the interpreter is still whole. It sets `closing` before it reads the clients, and an
 * opener reads `closing` after it publishes, so one of the two closes a late client.
 *
 * A library thread keeps its thread state until it ends, if that end can be watched. It counts
 * itself in `ending` before it reads `finished`, and the exit sets that before it waits for the
 * count. */
#include "base/interpreter.h"

#include "base/errors.h"
#include "base/system.h"

/* A callback that runs longer than this at exit is abandoned, like a daemon thread. */
enum { EXIT_PATIENCE_MS = 2000 };

atomic_size_t listeners;

static cushim_client *_Atomic clients[2]; /* direct, then queued */
static atomic_bool closing, finished;
static atomic_uint ending;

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

bool interpreter_attach(PyGILState_STATE *state)
{
    if (atomic_load(&finished))
        return false;
    bool is_new = !PyGILState_GetThisThreadState();
    *state = PyGILState_Ensure();
    /* One more count than is ever released keeps the thread state for the next callback. */
    if (is_new && system_watch_thread(PyThreadState_Get()))
        PyGILState_Ensure();
    return true;
}

void interpreter_pause(int microseconds)
{
    PyThreadState *thread = PyEval_SaveThread();
    system_sleep(microseconds);
    PyEval_RestoreThread(thread);
}

/* The C library has usually cleared the interpreter's own key by now, so that the interpreter no
 * longer knows `kept` for this thread's. Finalizers may attach again, so they run under a state
 * that it does know. Deleting `kept` clears that key once more, and so comes last. */
static void delete_thread_state(PyThreadState *kept)
{
    PyGILState_STATE state = PyGILState_Ensure();
    bool is_known = PyThreadState_Get() == kept;
    PyThreadState_Clear(kept);
    if (is_known) {
        PyThreadState_DeleteCurrent();
        return;
    }
    PyGILState_Release(state);
    if (!atomic_load(&finished))
        PyThreadState_Delete(kept);
}

static void end_thread(void *kept)
{
    atomic_fetch_add(&ending, 1);
    if (!atomic_load(&finished))
        delete_thread_state(kept);
    atomic_fetch_sub(&ending, 1);
}

static PyObject *at_exit(PyObject *Py_UNUSED(self), PyObject *Py_UNUSED(unused))
{
    atomic_store(&closing, true);
    for (int i = 0; i < 2; i++) {
        cushim_client *client = atomic_load(&clients[i]);
        if (client)
            close_client(client);
    }
    atomic_store(&finished, true);
    for (int waited = 0; waited < EXIT_PATIENCE_MS && atomic_load(&ending); waited++)
        interpreter_pause(1000);
    Py_RETURN_NONE;
}

/* The runtime has closed the inherited clients, and the threads that used them are gone. */
static void after_fork_in_child(void)
{
    atomic_store(&ending, 0);
    atomic_store(&clients[0], NULL);
    atomic_store(&clients[1], NULL);
}

bool interpreter_init(void)
{
    static PyMethodDef method = {"close_callbacks", at_exit, METH_NOARGS, NULL};
    if (!system_watch_threads(end_thread) || !system_watch_forks(after_fork_in_child)) {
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
