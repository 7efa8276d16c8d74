/* Weak functions give the whole program one copy of the state. */
__attribute__((weak, visibility("hidden"))) int api_depth(int change);

static inline int api_push(void)
{
    return api_depth(1);
}

__attribute__((weak, visibility("hidden"))) int api_depth(int change)
{
    static int depth;
    return depth += change;
}
