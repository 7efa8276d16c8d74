add_subdirectory(callbacks)
add_subdirectory(objects)
