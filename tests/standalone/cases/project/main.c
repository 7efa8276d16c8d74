#include <cushim_awkward.h>
#include <cushim_second.h>
#include <string.h>

/* Neither library exists. One runtime has the latest explanation of both. */
int main(void)
{
    return cushim_awkward_load(NULL) == CUSHIM_OK || !strstr(cushim_last_error(), "libawkward.so") ||
           cushim_second_load(NULL) == CUSHIM_OK || !strstr(cushim_last_error(), "libsecond.so");
}
