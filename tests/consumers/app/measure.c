/* Succeeds if shims that this project generated reach their library. */
#include <cushim_ruler.h>

int main(void)
{
    int length = 0;
    return cushim_ruler_measure("four", &length) != RULER_OK || length != 4;
}
