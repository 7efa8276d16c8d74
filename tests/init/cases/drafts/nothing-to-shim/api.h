#define ONLY_A_MACRO(x) (x)
