#include "testing.h"

#include <stdio.h>

BEFORE_EACH
{
    printf("(shared ");
}

AFTER_EACH
{
    puts("shared)");
}
