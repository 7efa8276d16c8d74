cushim_add_present(support runtime conformance simulator scenarios torture check libraries bench
  loading compat consumers docs)
if(TARGET cushim)
  cushim_add_present(generator render spec init fuzz)
endif()
