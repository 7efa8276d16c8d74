#include "ruler.h"

#include <string.h>

ruler_status ruler_measure(const char *text, int *length)
{
    *length = (int)strlen(text);
    return RULER_OK;
}
