set(here "${CMAKE_CURRENT_SOURCE_DIR}")

cushim_add_test(init
  SOURCES drafts.c
  LIBRARIES cushim_case_fixture
  ENVIRONMENT "CASES=${here}/cases/drafts")

add_library(fake_driver MODULE fake_driver.c)
add_library(odd_library MODULE odd_library.c)
cushim_add_test(doctor COMMAND "${here}/doctor.sh"
  $<TARGET_FILE:cushim> $<TARGET_FILE:fake_driver> $<TARGET_FILE:odd_library>)

function(add_shims_test name header soname)
  cushim_add_test(init_${name} ONCE COMMAND "${here}/through-shims.sh"
    $<TARGET_FILE:cushim> "${CMAKE_C_COMPILER}" $<TARGET_FILE:cushim_runtime>
    "${header}" "${soname}" "${here}/cases/programs/${name}.c")
endfunction()

# The programs are compiled as a user would, so they cannot link a sanitized runtime.
if(NOT CUSHIM_SANITIZE)
  add_shims_test(odd "${here}/cases/drafts/no-status/api.h" $<TARGET_FILE:odd_library>)
  add_shims_test(acme "${here}/cases/drafts/enum-status/api.h" libcushim-absent.so.1)
  add_shims_test(px "${here}/cases/drafts/status-by-pointer/api.h" libcushim-absent.so.1)
  add_shims_test(jansson jansson.h libjansson.so.4)
  add_shims_test(zlib zlib.h libz.so.1)
  add_shims_test(sqlite3 sqlite3.h libsqlite3.so.0)
endif()
