/* Prints the file that the plain toy's shims load, or why there is none. */
#include <cushim_plain.h>
#include <stdio.h>

int main(void)
{
    const char *file = cushim_plain_file();
    puts(file ? file : cushim_last_error());
    return file == NULL;
}
