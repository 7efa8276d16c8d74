# cmake -P PrintCudaHeaders.cmake: prints the folder of the cuda.h that a build would find.

cmake_minimum_required(VERSION 3.20...3.28)
cmake_host_system_information(RESULT CMAKE_SYSTEM_PROCESSOR QUERY OS_PLATFORM)
include("${CMAKE_CURRENT_LIST_DIR}/CushimCudaHeaders.cmake")
message("${CUSHIM_CUDA_INCLUDE_DIR}")
