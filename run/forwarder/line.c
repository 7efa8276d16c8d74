#include "line.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

enum { SHOWN_ITEMS = 8, SHOWN_BYTES = 16, SHOWN_CHARACTERS = 256, SMALLEST_PAGE = 4096 };

void line_add(struct line *line, const char *format, ...)
{
    if (line->length >= line->limit)
        return;
    size_t room = line->limit - line->length;
    va_list arguments;
    va_start(arguments, format);
    size_t length = (size_t)vsnprintf(line->text + line->length, room, format, arguments);
    va_end(arguments);
    line->length += length < room ? length : room;
    if (length >= room)
        memset(line->text + line->length - 3, '.', 3);
}

/* The kernel does the copy, so that a bad pointer stays the driver's to refuse. A pipe serves where
 * a sandbox forbids the direct way. */
static bool read_memory(void *copy, uint64_t address, size_t size)
{
    struct iovec to = {copy, size}, from = {(void *)(uintptr_t)address, size};
    long copied = syscall(SYS_process_vm_readv, getpid(), &to, 1UL, &from, 1UL, 0UL);
    int ends[2];
    if (copied >= 0 || errno == EFAULT || pipe2(ends, O_CLOEXEC) != 0)
        return copied == (long)size;
    bool is_whole = syscall(SYS_write, ends[1], from.iov_base, size) == (long)size &&
                    read(ends[0], copy, size) == (ssize_t)size;
    close(ends[0]);
    close(ends[1]);
    return is_whole;
}

bool read_word(const struct run_type *type, uint64_t address, uint64_t *word)
{
    *word = 0;
    return type->size <= sizeof *word && read_memory(word, address, type->size);
}

static void add_unreadable(struct line *line, uint64_t address)
{
    line_add(line, "<unreadable 0x%" PRIx64 ">", address);
}

/* Only printable ASCII is left as it is, so that no string can forge a line or steer a terminal. */
static void add_character(struct line *line, unsigned char character)
{
    static const char special[] = "\"\\\n\r\t", letters[] = "\"\\nrt";
    const char *at = strchr(special, character);
    if (at)
        line_add(line, "\\%c", letters[at - special]);
    else
        line_add(line, character < ' ' || character > '~' ? "\\x%02x" : "%c", character);
}

static void add_text(struct line *line, uint64_t address, uint64_t longest)
{
    char text[SHOWN_CHARACTERS + 1];
    size_t wanted = longest < sizeof text ? longest : sizeof text, length = 0;
    /* It may end just before a page that cannot be read. */
    while (length < wanted && !memchr(text, '\0', length)) {
        size_t step = SMALLEST_PAGE - (address + length) % SMALLEST_PAGE;
        step = step < wanted - length ? step : wanted - length;
        if (!read_memory(text + length, address + length, step))
            break;
        length += step;
    }
    if (wanted && !length) {
        add_unreadable(line, address);
        return;
    }
    size_t shown = 0;
    line_add(line, "\"");
    while (shown < length && shown < SHOWN_CHARACTERS && text[shown])
        add_character(line, (unsigned char)text[shown++]);
    line_add(line, shown == longest || (shown < length && !text[shown]) ? "\"" : "\"...");
}

static void add_float(struct line *line, size_t size, uint64_t word)
{
    float single;
    double wide;
    memcpy(&single, &word, sizeof single);
    memcpy(&wide, &word, sizeof wide);
    line_add(line, "%g", size == sizeof single ? single : wide);
}

void line_add_word(struct line *line, const struct run_type *type, uint64_t word)
{
    unsigned spare = 64 - 8 * type->size;
    int64_t number = (int64_t)(word << spare) >> spare;
    const char *name = type->form == RUN_ENUM ? run_enumerator(type, number) : NULL;
    if (name)
        line_add(line, "%s", name);
    else if (type->form == RUN_FLOAT)
        add_float(line, type->size, word);
    else if (type->form == RUN_UNSIGNED)
        line_add(line, "%" PRIu64, word);
    else if (type->form != RUN_ADDRESS && type->form != RUN_TEXT)
        line_add(line, "%" PRId64, number);
    else if (!word)
        line_add(line, "NULL");
    else if (type->form == RUN_TEXT)
        add_text(line, word, UINT64_MAX);
    else
        line_add(line, "0x%" PRIx64, word);
}

static void add_bytes(struct line *line, uint64_t address, size_t size)
{
    unsigned char bytes[SHOWN_BYTES];
    size_t shown = size < sizeof bytes ? size : sizeof bytes;
    if (!read_memory(bytes, address, shown)) {
        add_unreadable(line, address);
        return;
    }
    line_add(line, "<");
    for (size_t i = 0; i < shown; i++)
        line_add(line, "%02x", bytes[i]);
    line_add(line, shown < size ? "...>" : ">");
}

static void add_record(struct line *line, const struct run_type *type, uint64_t address)
{
    char first;
    if (!read_memory(&first, address, 1)) {
        add_unreadable(line, address);
        return;
    }
    for (const struct run_member *field = type->members; field->name; field++) {
        line_add(line, "%s%s%s", field == type->members ? "{" : ", ", field->name,
                 *field->name ? "=" : "");
        line_add_value(line, field->type, address + (uint64_t)field->value);
    }
    line_add(line, "}");
}

void line_add_value(struct line *line, const struct run_type *type, uint64_t address)
{
    uint64_t word;
    if (type->form == RUN_RECORD)
        add_record(line, type, address);
    else if (type->form == RUN_ARRAY)
        line_add_items(line, type->item, address, type->size / type->item->size);
    else if (type->form == RUN_BYTES)
        add_bytes(line, address, type->size);
    else if (read_word(type, address, &word))
        line_add_word(line, type, word);
    else
        add_unreadable(line, address);
}

void line_add_items(struct line *line, const struct run_type *type, uint64_t address,
                    uint64_t count)
{
    if (type->form == RUN_CHARACTER) {
        add_text(line, address, count);
        return;
    }
    line_add(line, "[");
    for (uint64_t i = 0; i < count && i < SHOWN_ITEMS; i++) {
        line_add(line, "%s", i ? ", " : "");
        line_add_value(line, type, address + i * type->size);
    }
    line_add(line, count > SHOWN_ITEMS ? ", ...]" : "]");
}
