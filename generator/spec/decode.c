/* Takes a file as an editor or a shell saved it: UTF-8 or UTF-16, with or without a mark. */
#include "spec/load.h"

#include <stdint.h>
#include <string.h>

struct bytes {
    const unsigned char *data;
    size_t size;
};

static bool begins(struct bytes bytes, const char *mark, size_t size)
{
    return bytes.size >= size && memcmp(bytes.data, mark, size) == 0;
}

/* A spec begins with an ASCII character, so without a mark its zero bytes tell the encoding. */
static bool is_utf32(struct bytes bytes)
{
    return bytes.size >= 4 && ((!bytes.data[0] && !bytes.data[1] && bytes.data[3]) ||
                               (bytes.data[0] && !bytes.data[2] && !bytes.data[3]));
}

static bool is_utf16(struct bytes bytes, bool big_endian)
{
    return begins(bytes, big_endian ? "\xfe\xff" : "\xff\xfe", 2) ||
           (bytes.size >= 2 && bytes.data[big_endian] && !bytes.data[!big_endian]);
}

static void add_code_point(struct text *text, uint32_t code)
{
    static const unsigned char leads[] = {0x00, 0xc0, 0xe0, 0xf0};
    size_t tail = (size_t)(code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
    unsigned char encoded[4];
    for (size_t i = tail; i > 0; i--, code >>= 6)
        encoded[i] = (unsigned char)(0x80 | (code & 0x3f));
    encoded[0] = (unsigned char)(leads[tail] | code);
    text_append(text, (const char *)encoded, tail + 1);
}

static uint32_t unit_at(struct bytes bytes, size_t offset, bool big_endian)
{
    return (uint32_t)bytes.data[offset + !big_endian] << 8 | bytes.data[offset + big_endian];
}

/* False for half a unit or half a surrogate pair. */
static bool add_utf16(struct text *text, struct bytes bytes, bool big_endian)
{
    if (bytes.size % 2)
        return false;
    for (size_t offset = 0; offset < bytes.size; offset += 2) {
        uint32_t code = unit_at(bytes, offset, big_endian);
        if (code >= 0xd800 && code <= 0xdfff) {
            offset += 2;
            uint32_t low = offset < bytes.size ? unit_at(bytes, offset, big_endian) : 0;
            if (code > 0xdbff || low < 0xdc00 || low > 0xdfff)
                return false;
            code = 0x10000 + ((code - 0xd800) << 10) + (low - 0xdc00);
        }
        add_code_point(text, code);
    }
    return true;
}

static const char *refuse(struct load *load, const char *file, const char *cause)
{
    diag_error(load->diag, (struct location){.file = file}, "%s", cause);
    diag_mend(load->diag, "a spec is JSON, saved as UTF-8 or UTF-16");
    return NULL;
}

const char *spec_decode(struct load *load, const char *file, const char *data, size_t size)
{
    struct bytes bytes = {(const unsigned char *)data, size};
    struct text text = {.arena = load->arena};
    if (is_utf32(bytes))
        return refuse(load, file, "this file is in UTF-32");
    if (!is_utf16(bytes, false) && !is_utf16(bytes, true))
        text_append(&text, data, size);
    else if (!add_utf16(&text, bytes, is_utf16(bytes, true)))
        return refuse(load, file, "this file begins as UTF-16, but is damaged or cut short");

    const char *string = text_string(&text);
    if (strlen(string) != text.length)
        return refuse(load, file, "this file holds a zero byte, so it is not text");
    while (text_starts_with(string, "\xef\xbb\xbf"))
        string += 3;
    return string;
}
