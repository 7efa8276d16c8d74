cushim_add_present(support runtime conformance simulator loading scenarios torture check libraries
  compat consumers bench)
if(TARGET cushim)
  cushim_add_present(generator render spec init fuzz)
endif()
