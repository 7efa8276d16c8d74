/* Alone in its file, so that the linker leaves it out of a program that has its own. */
#include "testing.h"

int main(int argc, char **argv)
{
    return run_tests(argc, argv);
}
