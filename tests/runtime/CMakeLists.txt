cushim_add_test(runtime_structures SOURCES structures.c
  LIBRARIES cushim_runtime_static Threads::Threads)
