# Sets CUSHIM_CUDA_INCLUDE_DIR to the folder of cuda.h, looking in the order that the generator
# does. FindCUDAToolkit would insist on a compiler and libcudart, and cushim needs neither.

function(_cushim_find_cuda_headers)
  find_program(CUSHIM_NVCC nvcc NO_CMAKE_FIND_ROOT_PATH)
  mark_as_advanced(CUSHIM_NVCC)
  set(roots ${CUDAToolkit_ROOT} $ENV{CUDA_PATH} $ENV{CUDA_HOME})
  if(CUSHIM_NVCC)
    file(REAL_PATH "${CUSHIM_NVCC}" nvcc)
    cmake_path(GET nvcc PARENT_PATH bin)
    cmake_path(GET bin PARENT_PATH toolkit)
    list(APPEND roots "${toolkit}")
  endif()
  list(APPEND roots /usr/local/cuda /opt/cuda /usr $ENV{CONDA_PREFIX})
  foreach(environment IN ITEMS $ENV{VIRTUAL_ENV} $ENV{CONDA_PREFIX})
    set(packages "${environment}/lib/python3*/site-packages/nvidia")
    file(GLOB wheels "${packages}/cu1[0-9]" "${packages}/cuda_runtime")
    list(APPEND roots ${wheels})
  endforeach()
  find_path(CUSHIM_CUDA_INCLUDE_DIR cuda.h
    PATHS ${roots}
    PATH_SUFFIXES include targets/${CMAKE_SYSTEM_PROCESSOR}-linux/include targets/sbsa-linux/include
    DOC "The folder that holds cuda.h"
    NO_DEFAULT_PATH NO_CMAKE_FIND_ROOT_PATH)
endfunction()

if(NOT CUSHIM_CUDA_INCLUDE_DIR)
  _cushim_find_cuda_headers()
endif()
