#include "simulator.h"

int main(void)
{
    if (!simulator())
        skip("CUSHIM_CUDA_LIBRARY does not name the simulator");
    Suite *suite = suite_create("simulator");
    TCase *tests = tcase_create("simulator");
    add_hook_tests(tests);
    add_setting_tests(tests);
    add_evidence_tests(tests);
    add_stress_tests(tests);
    suite_add_tcase(suite, tests);
    return run_suite(suite);
}
