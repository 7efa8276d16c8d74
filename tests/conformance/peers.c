/* Peer access, as the header documents it. */
#include "conformance.h"

static CUcontext own, peer;

BEFORE_EACH
{
    int count, can = 0;
    if (sim)
        sim->set_device_count(2);
    own = use_primary_context();
    OK(RAW(cuDeviceGetCount)(&count));
    if (count > 1)
        OK(RAW(cuDeviceCanAccessPeer)(&can, 0, 1));
    if (!can && !sim)
        skip("needs two devices that are peers");
    EXPECT(can);
    OK(RAW(cuDevicePrimaryCtxRetain)(&peer, 1));
}

TEST(peer_access_goes_one_way_and_ends_with_the_peer)
{
    EXPECT_EQ(RAW(cuCtxEnablePeerAccess)(peer, 1), CUDA_ERROR_INVALID_VALUE);
    EXPECT_EQ(RAW(cuCtxEnablePeerAccess)(NULL, 0), CUDA_ERROR_INVALID_CONTEXT);
    EXPECT_EQ(RAW(cuCtxDisablePeerAccess)(peer), CUDA_ERROR_PEER_ACCESS_NOT_ENABLED);
    OK(RAW(cuCtxEnablePeerAccess)(peer, 0));
    EXPECT_EQ(RAW(cuCtxEnablePeerAccess)(peer, 0), CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED);
    OK(RAW(cuCtxSetCurrent)(peer));
    EXPECT_EQ(RAW(cuCtxDisablePeerAccess)(own), CUDA_ERROR_PEER_ACCESS_NOT_ENABLED);
    OK(RAW(cuCtxSetCurrent)(own));

    OK(RAW(cuDevicePrimaryCtxReset)(1));
    OK(RAW(cuDevicePrimaryCtxRetain)(&peer, 1));
    OK(RAW(cuCtxEnablePeerAccess)(peer, 0));
    OK(RAW(cuCtxDisablePeerAccess)(peer));
    EXPECT_EQ(RAW(cuCtxDisablePeerAccess)(peer), CUDA_ERROR_PEER_ACCESS_NOT_ENABLED);
}

TEST(a_device_is_not_its_own_peer)
{
    int value;
    OK(RAW(cuDeviceCanAccessPeer)(&value, 0, 0));
    EXPECT_EQ(value, 0);
    OK(RAW(cuDeviceGetP2PAttribute)(&value, CU_DEVICE_P2P_ATTRIBUTE_ACCESS_SUPPORTED, 0, 1));
    EXPECT_EQ(value, 1);
    EXPECT_EQ(RAW(cuDeviceGetP2PAttribute)(&value, CU_DEVICE_P2P_ATTRIBUTE_ACCESS_SUPPORTED, 0, 0),
              CUDA_ERROR_INVALID_DEVICE);
    EXPECT_EQ(RAW(cuDeviceGetP2PAttribute)(&value, (CUdevice_P2PAttribute)99, 0, 1),
              CUDA_ERROR_INVALID_VALUE);
}

TEST(a_peer_copy_needs_no_access)
{
    char bytes[5] = "";
    CUdeviceptr here = allocate(4);
    OK(RAW(cuCtxPushCurrent)(peer));
    CUdeviceptr there = allocate(4);
    OK(RAW(cuCtxPopCurrent)(NULL));
    OK(RAW(cuMemcpyHtoD)(here, "abcd", 4));
    OK(RAW(cuMemcpyPeer)(there, peer, here, own, 4));
    OK(RAW(cuMemcpy3DPeer)(&(CUDA_MEMCPY3D_PEER){.srcMemoryType = CU_MEMORYTYPE_DEVICE,
                                                 .srcDevice = there,
                                                 .srcContext = peer,
                                                 .srcPitch = 2,
                                                 .srcHeight = 2,
                                                 .dstMemoryType = CU_MEMORYTYPE_DEVICE,
                                                 .dstDevice = here,
                                                 .dstContext = own,
                                                 .dstXInBytes = 1,
                                                 .dstPitch = 2,
                                                 .dstHeight = 2,
                                                 .WidthInBytes = 1,
                                                 .Height = 2,
                                                 .Depth = 1}));
    OK(RAW(cuMemcpyDtoH)(bytes, here, 4));
    EXPECT_STR(bytes, "aacc");
}
