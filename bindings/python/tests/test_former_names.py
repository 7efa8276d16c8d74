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


def test_reserved_fields_that_changed_can_still_be_zeroed():
    restore = cu.CUcheckpointRestoreArgs(gpuPairsCount=3, reserved=bytes(44), reserved1=0)
    assert (restore.gpuPairsCount, restore.reserved, int(restore.reserved1)) == (3, bytes(44), 0)
    checkpoint = cu.CUcheckpointCheckpointArgs(reserved=[0] * 8)
    assert [int(word) for word in checkpoint.reserved] == [0] * 8
