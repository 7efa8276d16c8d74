/* The Python lines that led to a call, in a process that has an interpreter.
 *
 * Frameworks give up the interpreter's lock before they call the driver, and to take it again could
 * deadlock. None is needed: only a thread itself pushes and pops its frames, they keep their code
 * alive, and what is read of that never changes. Python has no function for this, so the fields are
 * found by their offsets, and a build that is not in the table gets no lines. */
#include "places.h"

#include <string.h>

enum { TYPE_OF_OBJECT = 8, POINTER_TAGS = 3, DEEPEST_PYTHON_FRAME = 200, PYTHON_NAME_SIZE = 400 };

static const struct python_layout {
    const char *version;
    int frame;       /* in a thread's state */
    int via_c_frame; /* where that leads to a _PyCFrame: the frame in this; else -1 */
    int previous, code, instruction; /* in a frame; the last is 0 where frames are objects */
    int file, name, bytecode;        /* in code */
} python_layouts[] = {
    {"3.10.", 24, -1, 24, 32, 0, 104, 112, 0},  {"3.11.", 56, 8, 48, 32, 56, 112, 120, 184},
    {"3.12.", 56, 0, 8, 0, 56, 112, 120, 192},  {"3.13.", 72, -1, 8, 0, 56, 112, 120, 200},
    {"3.14.", 72, -1, 8, 0, 56, 112, 120, 208},
};

/* None of these functions needs the lock, given a valid object. */
struct interpreter {
    const struct python_layout *layout; /* NULL if its frames cannot be read */
    uintptr_t code_type;
    int (*is_initialized)(void);
    const char *(*this_thread)(void);
    intptr_t (*length)(const char *string);
    uint32_t (*character)(const char *string, intptr_t index);
    int (*line_of_code)(const char *code, int offset);
    int (*line_of_frame)(const char *frame);
};

static const char *field_at(const char *object, int offset)
{
    const char *value;
    memcpy((void *)&value, object + offset, sizeof value);
    return value;
}

static void find_interpreter(struct interpreter *python)
{
    const char *(*version)(void) = (const char *(*)(void))csm_python_symbol("Py_GetVersion");
    uintptr_t type = (uintptr_t)csm_python_symbol("PyType_Type");
    /* Debug and free-threaded builds lay their objects out differently. */
    if (!version || !type || sizeof(void *) != 8 || csm_python_symbol("_Py_NegativeRefcount") ||
        (uintptr_t)field_at((const char *)type, TYPE_OF_OBJECT) != type)
        return;
    *python = (struct interpreter){
        .code_type = (uintptr_t)csm_python_symbol("PyCode_Type"),
        .is_initialized = (int (*)(void))csm_python_symbol("Py_IsInitialized"),
        .this_thread = (const char *(*)(void))csm_python_symbol("PyGILState_GetThisThreadState"),
        .length = (intptr_t(*)(const char *))csm_python_symbol("PyUnicode_GetLength"),
        .character = (uint32_t(*)(const char *, intptr_t))csm_python_symbol("PyUnicode_ReadChar"),
        .line_of_code = (int (*)(const char *, int))csm_python_symbol("PyCode_Addr2Line"),
        .line_of_frame = (int (*)(const char *))csm_python_symbol("PyFrame_GetLineNumber"),
    };
    if (!python->is_initialized || !python->this_thread || !python->length || !python->character ||
        !python->line_of_code || !python->line_of_frame)
        return;
    const char *text = version();
    for (size_t i = 0; i < sizeof python_layouts / sizeof *python_layouts; i++)
        if (strncmp(text, python_layouts[i].version, strlen(python_layouts[i].version)) == 0)
            python->layout = &python_layouts[i];
}

/* NULL if there is none to read. One thread looks, and the others do without meanwhile. */
static const struct interpreter *running_interpreter(void)
{
    enum { UNKNOWN_YET, LOOKING, LOOKED };
    static atomic_int state;
    static struct interpreter python;
    int expected = UNKNOWN_YET;
    if (state == UNKNOWN_YET && atomic_compare_exchange_strong(&state, &expected, LOOKING)) {
        find_interpreter(&python);
        state = LOOKED;
    }
    return state == LOOKED && python.layout && python.is_initialized() ? &python : NULL;
}

/* As UTF-8, with no control characters. */
static void read_python_string(const struct interpreter *python, const char *string, char *text)
{
    static const unsigned char leads[] = {0, 0xc0, 0xe0, 0xf0};
    size_t used = 0;
    intptr_t length = python->length(string);
    for (intptr_t i = 0; i < length && used + sizeof leads < PYTHON_NAME_SIZE; i++) {
        uint32_t each = python->character(string, i);
        if (each < ' ' || each - 0xd800 < 0x800)
            each = '?';
        int more = (each >= 0x80) + (each >= 0x800) + (each >= 0x10000);
        text[used++] = (char)(leads[more] | each >> 6 * more);
        while (more--)
            text[used++] = (char)(0x80 | (each >> 6 * more & 0x3f));
    }
    text[used] = '\0';
}

struct python_line {
    char file[PYTHON_NAME_SIZE];
    const char *frame, *code;
};

static void say_python_line(struct message *message, const struct interpreter *python,
                            const struct python_line *at)
{
    const struct python_layout *layout = python->layout;
    char name[PYTHON_NAME_SIZE];
    read_python_string(python, field_at(at->code, layout->name), name);
    int line = layout->instruction
                   ? python->line_of_code(at->code, (int)(field_at(at->frame, layout->instruction) -
                                                          (at->code + layout->bytecode)))
                   : python->line_of_frame(at->frame);
    csm_say(message, "%s:%d in %s\n", at->file, line, name);
}

static bool is_installed_code(const char *file)
{
    return strstr(file, "-packages") || strstr(file, "/lib/python3") ||
           strstr(file, "/lib64/python3") || strstr(file, "\\Lib\\") || strstr(file, "<frozen ");
}

/* The innermost line of the user's own code, and then that of a library which it called. */
void csm_say_python_frames(struct message *message)
{
    const struct interpreter *python = running_interpreter();
    const char *thread = python ? python->this_thread() : NULL;
    if (!thread)
        return;
    const struct python_layout *layout = python->layout;
    struct python_line at = {.frame = field_at(thread, layout->frame)}, innermost = {0};
    if (at.frame && layout->via_c_frame >= 0)
        at.frame = field_at(at.frame, layout->via_c_frame);

    for (int depth = 0; at.frame && depth < DEEPEST_PYTHON_FRAME;
         depth++, at.frame = field_at(at.frame, layout->previous)) {
        /* Where C calls Python, a frame has no code, or a stand-in. */
        at.code = field_at(at.frame, layout->code);
        at.code = (const char *)((uintptr_t)at.code & ~(uintptr_t)POINTER_TAGS);
        if (!at.code || (uintptr_t)field_at(at.code, TYPE_OF_OBJECT) != python->code_type)
            continue;
        read_python_string(python, field_at(at.code, layout->file), at.file);
        if (strcmp(at.file, "<shim>") == 0 || strcmp(at.file, "__init__") == 0)
            continue;
        if (!is_installed_code(at.file)) {
            say_python_line(message, python, &at);
            break;
        }
        if (!innermost.frame)
            innermost = at;
    }
    if (innermost.frame)
        say_python_line(message, python, &innermost);
}
