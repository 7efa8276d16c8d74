#include <stdarg.h>
#include <stdio.h>

int demoLog(FILE *stream, va_list arguments);
