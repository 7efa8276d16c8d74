#include "cushim_lib.h"

#include <assert.h>
#include <string.h>

int main(void)
{
    const Bytef text[] = "123456789";
    assert(cushim_crc32(0, text, 9) == 0xcbf43926);

    Bytef packed[64], unpacked[64];
    uLongf packed_size = sizeof packed, size = sizeof unpacked;
    assert(cushim_compress(packed, &packed_size, text, sizeof text) == Z_OK);
    assert(cushim_uncompress(unpacked, &size, packed, packed_size) == Z_OK);
    assert(size == sizeof text && memcmp(text, unpacked, size) == 0);

#ifdef CONFIRMED
    /* The text reaches the file only when that is closed. */
    cushim_ref ref;
    assert(cushim_gzputs(cushim_gzopen_owned("text.gz", "w", &ref), "abc") == 3);
    assert(cushim_release(ref) == CUSHIM_OK);
    assert(cushim_gzread(cushim_gzopen("text.gz", "r"), unpacked, sizeof unpacked) == 3);
#endif
    return 0;
}
