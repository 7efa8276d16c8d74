set(here "${CMAKE_CURRENT_SOURCE_DIR}")
cushim_add_test(docs_links ONCE COMMAND "${here}/links.sh")
cushim_add_test(docs_complete ONCE COMMAND "${here}/complete.sh")
find_program(CUSHIM_PYTHON python3)
if(CUSHIM_PYTHON)
  cushim_add_test(docs_spec_keys ONCE COMMAND "${CUSHIM_PYTHON}" "${here}/spec_keys.py")
endif()

# The samples use an installed cushim and this machine's plain compiler, as their readers will.
if(TARGET cushim AND CUSHIM_INSTALL AND NOT CUSHIM_SANITIZE AND NOT CMAKE_CROSSCOMPILING)
  cushim_add_test(docs_samples ONCE SLOW
    COMMAND "${here}/samples.sh" "${PROJECT_BINARY_DIR}" "${CUSHIM_CUDA_INCLUDE_DIR}"
    ENVIRONMENT "CC=${CMAKE_C_COMPILER}" "CMAKE_GENERATOR=${CMAKE_GENERATOR}")
  cushim_add_test(docs_tutorial ONCE
    COMMAND "${here}/transcripts.sh" "${PROJECT_BINARY_DIR}" "${PROJECT_SOURCE_DIR}/docs/tutorial.md")
  if(TARGET cushim_run)
    cushim_add_test(docs_readme ONCE
      COMMAND "${here}/transcripts.sh" "${PROJECT_BINARY_DIR}" "${PROJECT_SOURCE_DIR}/README.md"
        "${CUSHIM_CUDA_INCLUDE_DIR}")
  endif()
endif()
