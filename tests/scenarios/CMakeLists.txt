add_subdirectory(silence)
add_subdirectory(callbacks)
add_subdirectory(objects)
add_subdirectory(lifetimes)
