/* Looks into macros' bodies, to keep those out of the probes that could derail the parser or
 * whose value depends on when and where they are expanded. */
#include "header/reader.h"

#include <string.h>

enum { DEEPEST_MACRO = 256 };

static bool is_forbidden(const char *token)
{
    static const char *const forbidden[] = {";",
                                            "{",
                                            "}",
                                            "_Pragma",
                                            "__FILE__",
                                            "__LINE__",
                                            "__DATE__",
                                            "__TIME__",
                                            "__TIMESTAMP__",
                                            "__COUNTER__",
                                            "__func__",
                                            "__VERSION__",
                                            "__FILE_NAME__",
                                            "__BASE_FILE__"};
    for (size_t i = 0; i < sizeof forbidden / sizeof *forbidden; i++)
        if (token[0] == forbidden[i][0] && strcmp(token, forbidden[i]) == 0)
            return true;
    return false;
}

/* All that follows the macro's name. */
static struct strings macro_tokens(struct reader *reader, const struct item *macro)
{
    CXToken *tokens = NULL;
    unsigned count = 0;
    struct strings spellings = {0};
    clang_tokenize(reader->unit, clang_getCursorExtent(macro->cursor), &tokens, &count);
    for (unsigned i = 1; i < count; i++)
        if (clang_getTokenKind(tokens[i]) != CXToken_Comment)
            strings_add(reader->arena, &spellings,
                        take_string(reader, clang_getTokenSpelling(reader->unit, tokens[i])));
    clang_disposeTokens(reader->unit, tokens, count);
    return spellings;
}

static bool check_macro(struct reader *reader, struct item *macro, int depth)
{
    if (macro->use != MACRO_UNCHECKED)
        return macro->use == MACRO_USABLE;
    macro->use = MACRO_USABLE; /* a macro may name itself */

    struct strings tokens = macro_tokens(reader, macro);
    macro->empty = tokens.count == 0;
    if (tokens.count == 1 && text_is_identifier(tokens.items[0]))
        macro->same_as = tokens.items[0];

    int open = 0;
    bool usable = depth < DEEPEST_MACRO;
    for (size_t i = 0; usable && i < tokens.count; i++) {
        const char *token = tokens.items[i];
        struct item *inner = table_get_name(&reader->macro_by_name, token);
        open += (*token == '(' || *token == '[') - (*token == ')' || *token == ']');
        usable = open >= 0 && (open > 0 || *token != ',') && !is_forbidden(token) &&
                 (!inner || check_macro(reader, inner, depth + 1));
    }
    if (!usable || open != 0)
        macro->use = MACRO_UNUSABLE;
    return macro->use == MACRO_USABLE;
}

bool macro_is_usable(struct reader *reader, struct item *macro)
{
    return check_macro(reader, macro, 0) && !macro->empty &&
           !clang_Cursor_isMacroFunctionLike(macro->cursor);
}

const char *macro_resolve(struct reader *reader, const char *name)
{
    for (int depth = 0; depth < DEEPEST_MACRO; depth++) {
        struct item *macro = table_get_name(&reader->macro_by_name, name);
        if (!macro || !macro_is_usable(reader, macro) || !macro->same_as ||
            strcmp(macro->same_as, name) == 0)
            break;
        name = macro->same_as;
    }
    return name;
}
