"""Names that cushim 0.1 took from cuda.h 13.0, and that later headers dropped."""

import pytest

from cushim import driver as cu


def test_a_renamed_enum_keeps_its_name():
    assert cu.CUdevSmResourceSplit_flags is cu.CUdevSmResourceSplitByCount_flags


def test_dropped_constants_keep_their_values():
    assert (cu.RESOURCE_ABI_VERSION, cu.RESOURCE_ABI_EXTERNAL_BYTES) == (1, 48)


def test_a_renamed_keyword_is_still_taken():
    split, resource = cu.cuDevSmResourceSplitByCount, cu.CUdevResource()
    assert split(0, resource, useFlags=0, minCount=1)[0] == split(0, resource, 0, 1)[0]
    with pytest.raises(TypeError, match="multiple values"):
        split(0, resource, flags=0, useFlags=0, minCount=1)
