# The simulated CUDA runtime. It lies beside the simulated driver, and is for the same release.

if(TARGET cushim::cushim)
  set(folders "${CUSHIM_CUDA_INCLUDE_DIR}" ${CUSHIM_INCLUDE_DIRS})
  foreach(header IN ITEMS cuda_runtime_api.h crt/host_defines.h)
    set(found "")
    foreach(candidate IN LISTS folders)
      if(EXISTS "${candidate}/${header}")
        set(found TRUE)
      endif()
    endforeach()
    if(NOT found)
      message(STATUS "The simulator gets no CUDA runtime: there is no ${header}")
      return()
    endif()
  endforeach()
  cushim_generate_files(cushim_cudart_sim_files SPEC cudart TARGET sim INCLUDE_DIRS ${folders}
    OUTPUT_DIR "${generated}"
    OUTPUTS cushim_cudart_sim.c cushim_cudart_sim.h cushim_cudart_sim_symbols.h)
else()
  # The committed types stand in for the toolkit's.
  set(folders "${CMAKE_CURRENT_BINARY_DIR}/types")
  file(CONFIGURE OUTPUT "${folders}/cuda_runtime_api.h"
    CONTENT "#include \"${PROJECT_SOURCE_DIR}/generated/c/cushim_cudart_types.h\"\n")
  file(CONFIGURE OUTPUT "${folders}/cuda.h"
    CONTENT "#include \"${PROJECT_SOURCE_DIR}/generated/c/cushim_cuda_types.h\"\n")
  add_custom_target(cushim_cudart_sim_files)
endif()

file(GLOB sources CONFIGURE_DEPENDS cudart/*.c)
add_library(cushim_sim_cudart SHARED ${sources} "${generated}/cushim_cudart_sim.c")
add_dependencies(cushim_sim_cudart cushim_cudart_sim_files)
target_include_directories(cushim_sim_cudart PRIVATE "${CMAKE_CURRENT_SOURCE_DIR}" "${generated}")
target_include_directories(cushim_sim_cudart SYSTEM BEFORE PRIVATE ${folders})
target_link_libraries(cushim_sim_cudart PRIVATE cushim_sim)
if(CUSHIM_SANITIZE AND CMAKE_C_COMPILER_ID MATCHES "Clang")
  # A twin is called with the runtime's types, which have the layout of the driver's.
  target_compile_options(cushim_sim_cudart PRIVATE -fno-sanitize=function)
endif()

math(EXPR major "${CUSHIM_SHIMS_VERSION} / 1000")
if(WIN32)
  set_target_properties(cushim_sim_cudart PROPERTIES OUTPUT_NAME cudart64_${major}
    RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/bin/sim")
  target_link_options(cushim_sim_cudart PRIVATE -static) # libgcc has the thread-local storage
else()
  # A folder of its own, so that a program with the driver's on its path keeps the real runtime.
  set_target_properties(cushim_sim_cudart PROPERTIES OUTPUT_NAME cudart SUFFIX .so.${major}
    C_VISIBILITY_PRESET hidden INSTALL_RPATH "$ORIGIN/.."
    LIBRARY_OUTPUT_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}/cudart")
endif()
# A program that was linked with the real one asks for symbols of that version.
cushim_export_only(cushim_sim_cudart "cuda*" VERSION libcudart.so.${major})
