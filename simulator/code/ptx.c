/* Reads just enough PTX to know the kernels, their parameters and the global variables. */
#include "code/code.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* The current token is the `length` bytes at `at`; it is empty at the end. */
struct scanner {
    const char *at;
    size_t length;
};

static bool is_word(char c)
{
    return isalnum((unsigned char)c) || c == '_' || c == '$' || c == '%';
}

static const char *skip_blanks(const char *at)
{
    for (;;) {
        if (isspace((unsigned char)*at))
            at++;
        else if (at[0] == '/' && at[1] == '/')
            at += strcspn(at, "\n");
        else if (at[0] == '/' && at[1] == '*' && strstr(at + 2, "*/"))
            at = strstr(at + 2, "*/") + 2;
        else
            return at;
    }
}

static void advance(struct scanner *scanner)
{
    const char *at = skip_blanks(scanner->at + scanner->length);
    const char *end = *at ? at + 1 : at;
    if (*at == '"' && strchr(end, '"'))
        end = strchr(end, '"') + 1;
    else if (*at == '.' || is_word(*at))
        while (is_word(*end))
            end++;
    *scanner = (struct scanner){at, (size_t)(end - at)};
}

static bool take(struct scanner *scanner, const char *token)
{
    if (strlen(token) != scanner->length || memcmp(scanner->at, token, scanner->length) != 0)
        return false;
    advance(scanner);
    return true;
}

static size_t take_number(struct scanner *scanner)
{
    size_t number = strtoul(scanner->at, NULL, 0);
    advance(scanner);
    return number;
}

static char *take_name(struct scanner *scanner)
{
    char *name = is_word(*scanner->at) ? duplicate(scanner->at, scanner->length) : NULL;
    advance(scanner);
    return name;
}

/* Such as ".align 8 .b8 name[16]". What follows ".ptr" describes the target, not the variable. */
static char *take_variable(struct scanner *scanner, size_t *size, size_t *alignment)
{
    *size = *alignment = 0;
    for (bool pointee = false; *scanner->at == '.';) {
        const char *at = scanner->at;
        if (take(scanner, ".align")) {
            size_t number = take_number(scanner);
            *alignment = pointee ? *alignment : number;
        } else if (take(scanner, ".ptr")) {
            pointee = true;
        } else {
            if (at[1] && strchr("busf", at[1]) && isdigit((unsigned char)at[2]))
                *size = strtoul(at + 2, NULL, 10) / 8;
            advance(scanner);
        }
    }
    if (*alignment < *size)
        *alignment = *size;
    char *name = take_name(scanner);
    while (take(scanner, "[")) {
        *size *= *scanner->at == ']' ? 0 : take_number(scanner);
        take(scanner, "]");
    }
    return name;
}

static bool take_kernel(struct scanner *scanner, struct declaration *kernel)
{
    kernel->is_kernel = true;
    kernel->name = take_name(scanner);
    if (!take(scanner, "("))
        return true;
    while (take(scanner, ".param")) {
        size_t size, alignment;
        free(take_variable(scanner, &size, &alignment));
        if (size == 0 || alignment == 0)
            return false;
        size_t offset = (kernel->size + alignment - 1) / alignment * alignment;
        kernel->parameters =
            resize(kernel->parameters, kernel->parameter_count + 1, sizeof *kernel->parameters);
        kernel->parameters[kernel->parameter_count++] = (struct parameter){offset, size};
        kernel->size = offset + size;
        take(scanner, ",");
    }
    return take(scanner, ")");
}

/* Passes over the rest of a statement, with its body or initializer. */
static bool skip_statement(struct scanner *scanner)
{
    for (int depth = 0; scanner->length > 0;) {
        char c = *scanner->at;
        advance(scanner);
        depth += (c == '{') - (c == '}');
        if (depth <= 0 && (c == ';' || c == '}'))
            return depth == 0;
    }
    return false;
}

static struct declaration *declare(struct list *declarations)
{
    struct declaration *declaration = allocate(sizeof *declaration);
    list_add(declarations, declaration);
    return declaration;
}

static bool take_statement(struct scanner *scanner, struct list *declarations)
{
    if (take(scanner, ";") || take(scanner, ".visible") || take(scanner, ".weak"))
        return true;
    if (take(scanner, ".version") || take(scanner, ".target") || take(scanner, ".address_size") ||
        take(scanner, ".file")) {
        *scanner = (struct scanner){scanner->at + strcspn(scanner->at, "\n"), 0};
        advance(scanner);
        return true;
    }
    if (take(scanner, ".entry")) {
        struct declaration *kernel = declare(declarations);
        return take_kernel(scanner, kernel) && kernel->name && skip_statement(scanner);
    }
    if (take(scanner, ".global") || take(scanner, ".const")) {
        struct declaration *variable = declare(declarations);
        size_t alignment;
        bool attributed = take(scanner, ".attribute") && take(scanner, "(");
        while (attributed && scanner->length > 0 && !take(scanner, ")"))
            advance(scanner);
        variable->name = take_variable(scanner, &variable->size, &alignment);
        variable->initialized = take(scanner, "=");
        return variable->name && skip_statement(scanner);
    }
    return *scanner->at == '.' && skip_statement(scanner);
}

static bool is_binary(const char *image)
{
    return strncmp(image, "\177ELF", 4) == 0 || strncmp(image, "\x50\xed\x55\xba", 4) == 0 ||
           strncmp(image, "\xb1\x43\x62\x46", 4) == 0;
}

CUresult ptx_parse(const char *image, struct list *declarations)
{
    REQUIRE(image);
    if (is_binary(image))
        return CUDA_ERROR_NOT_SUPPORTED;
    struct scanner scanner = {image, 0};
    advance(&scanner);
    if (strncmp(scanner.at, ".version", strlen(".version")) != 0)
        return CUDA_ERROR_INVALID_IMAGE;
    while (scanner.length > 0) {
        if (!take_statement(&scanner, declarations)) {
            ptx_free(declarations);
            return CUDA_ERROR_INVALID_PTX;
        }
    }
    return CUDA_SUCCESS;
}

void ptx_free(struct list *declarations)
{
    for (size_t i = 0; i < declarations->count; i++) {
        struct declaration *declaration = declarations->items[i];
        free(declaration->name);
        free(declaration->parameters);
        free(declaration);
    }
    list_clear(declarations);
}

CUresult ptx_read_file(const char *path, char **image)
{
    REQUIRE(path);
    FILE *file = fopen(path, "rb");
    if (!file)
        return CUDA_ERROR_FILE_NOT_FOUND;
    size_t size = 0;
    *image = NULL;
    do {
        *image = resize(*image, size + BUFSIZ + 1, 1);
        size += fread(*image + size, 1, BUFSIZ, file);
    } while (!feof(file) && !ferror(file) && !memchr(*image + size - BUFSIZ, '\0', BUFSIZ));
    (*image)[size] = '\0';
    fclose(file);
    if (size > 0)
        return CUDA_SUCCESS;
    free(*image);
    return CUDA_ERROR_INVALID_IMAGE;
}
