#include "header/declare.h"

#include "support/text.h"

#include <string.h>

/* Whether the type is of this kind and written out, rather than named by a typedef. */
static bool is_written(const json_t *type, const char *kind)
{
    return member_is(type, "kind", kind) && !json_object_get(type, "typedef");
}

static const char *declare_pointer(struct arena *arena, const json_t *type, const char *name)
{
    static const char *const qualifiers[][2] = {
        {"const", "const"}, {"volatile", "volatile"}, {"restrict", "__restrict"}};
    const json_t *pointee = json_object_get(type, "pointee");
    bool wrap = is_written(pointee, "function") || is_written(pointee, "array");
    const char *gap = "";
    struct text text = {.arena = arena};
    text_add(&text, wrap ? "(*" : "*");
    for (size_t i = 0; i < sizeof qualifiers / sizeof *qualifiers; i++) {
        if (get_flag(type, qualifiers[i][0])) {
            text_printf(&text, "%s%s", gap, qualifiers[i][1]);
            gap = " ";
        }
    }
    text_add(&text, *name ? gap : "");
    text_add(&text, name);
    text_add(&text, wrap ? ")" : "");
    return type_declare(arena, pointee, text.data);
}

const char *type_declare(struct arena *arena, const json_t *type, const char *name)
{
    if (is_written(type, "pointer"))
        return declare_pointer(arena, type, name);
    if (is_written(type, "function"))
        return type_declare(arena, json_object_get(type, "result"),
                            arena_printf(arena, "%s(%s)", name, get_string(type, "declarations")));
    if (is_written(type, "array"))
        return type_declare(arena, json_object_get(type, "element"),
                            json_object_get(type, "length")
                                ? arena_printf(arena, "%s[%" JSON_INTEGER_FORMAT "]", name,
                                               get_integer(type, "length"))
                                : arena_printf(arena, "%s[]", name));
    return arena_printf(arena, "%s%s%s", get_string(type, "spelling"),
                        *name && *name != '[' ? " " : "", name);
}

const char *type_prefix(struct arena *arena, const json_t *type)
{
    const char *spelling = get_string(type, "spelling");
    if (text_ends_with(spelling, ")") || text_ends_with(spelling, "]"))
        return arena_printf(arena, "__typeof__(%s) ", spelling);
    return text_ends_with(spelling, "*") ? spelling : arena_printf(arena, "%s ", spelling);
}

bool type_is_nameable(const json_t *type)
{
    if (is_written(type, "pointer"))
        return type_is_nameable(json_object_get(type, "pointee"));
    if (is_written(type, "array")) {
        const json_t *element = json_object_get(type, "element");
        return (!is_written(element, "array") || json_object_get(element, "length")) &&
               type_is_nameable(element);
    }
    return json_object_get(type, "typedef") || !get_flag(type, "anonymous");
}

bool is_keyword(const char *name)
{
    /* Those of C11 cannot be in a header that parsed. These come from C++, C23 and standard
     * headers' macros. */
    static const char keywords[] =
        " alignas alignof and and_eq bitand bitor bool catch char8_t char16_t char32_t class"
        " co_await co_return co_yield compl complex concept const_cast consteval constexpr"
        " constinit decltype delete dynamic_cast errno explicit export false friend mutable"
        " namespace new noexcept noreturn not not_eq nullptr operator or or_eq private protected"
        " public reinterpret_cast requires static_assert static_cast template this thread_local"
        " throw true try typeid typename typeof_unqual using virtual wchar_t xor xor_eq ";
    size_t length = strlen(name);
    for (const char *at = keywords; length && (at = strstr(at, name)); at++)
        if (at[-1] == ' ' && at[length] == ' ')
            return true;
    return false;
}

bool is_padding(const char *name)
{
    const char *last = strrchr(name, '.');
    last = last ? last + 1 : name;
    last += strspn(last, "_");
    const char *number = text_starts_with(last, "padding") ? last + strlen("padding")
                         : text_starts_with(last, "pad")   ? last + strlen("pad")
                                                           : NULL;
    return text_starts_with(last, "reserved") || (number && !number[strspn(number, "_0123456789")]);
}
