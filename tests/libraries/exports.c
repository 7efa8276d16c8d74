/* Loads the real library as its shims do, and asks it for every shimmed symbol. It is built once
 * for each spec, with that spec's facts.h. */
#include <facts.h>

#include <stdbool.h>
#include <stdio.h>
#include <string.h>

enum { SKIPPED = 77 };

static bool is_excused(const char *symbol)
{
    for (const char *const *name = unexported; *name; name++)
        if (strcmp(*name, symbol) == 0)
            return true;
    return false;
}

int main(void)
{
    if (LOAD(NULL) != CUSHIM_OK) {
        printf("exports not checked: %s\n", cushim_last_error());
        return SKIPPED;
    }
    int present = 0, excused = 0, missing = 0;
    for (const char *const *symbol = symbols; *symbol; symbol++) {
        if (HAS(*symbol)) {
            present++;
        } else if (is_excused(*symbol)) {
            excused++;
        } else {
            puts(cushim_last_error());
            missing++;
        }
    }
    printf("%d symbols are exported, %d are known not to be, %d are missing\n", present, excused,
           missing);
    return missing > 0 || present == 0;
}
