#include "conformance.h"

int main(void)
{
    static const struct {
        const char *name;
        void (*add)(TCase *tests);
    } areas[] = {
        {"loading", add_loading_tests}, {"callbacks", add_callback_tests},
        {"graphs", add_graph_tests},    {"contexts", add_context_tests},
        {"faults", add_fault_tests},    {"memory", add_memory_tests},
        {"copies", add_copy_tests},     {"capture", add_capture_tests},
        {"code", add_code_tests},       {"crashes", add_crash_tests},
    };
    Suite *suite = suite_create("conformance");
    for (size_t i = 0; i < sizeof areas / sizeof *areas; i++) {
        TCase *tests = tcase_create(areas[i].name);
        areas[i].add(tests);
        suite_add_tcase(suite, tests);
    }
    return run_suite(suite);
}
