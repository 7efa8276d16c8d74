foreach(folder IN ITEMS support runtime conformance simulator scenarios torture check libraries
    bench loading compat consumers docs)
  add_subdirectory(${folder})
endforeach()

if(CUSHIM_BUILD_GENERATOR)
  foreach(folder IN ITEMS generator render spec init fuzz)
    add_subdirectory(${folder})
  endforeach()
endif()
