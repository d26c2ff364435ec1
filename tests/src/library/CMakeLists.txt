foreach(function malloc calloc aligned_alloc realloc strdup free)
  target_link_options(test_src_library_exhaustion_long PRIVATE LINKER:--wrap=${function})
endforeach()

# The program in the manual.
set(page ${PROJECT_SOURCE_DIR}/docs/library.md)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${page})
file(READ ${page} text)
string(REGEX MATCH "```c\n([^`]*)```" block "${text}")
file(GENERATE OUTPUT manual.c CONTENT "${CMAKE_MATCH_1}")
add_executable(manual_program ${CMAKE_CURRENT_BINARY_DIR}/manual.c)
target_compile_options(manual_program PRIVATE -Wno-missing-prototypes)
target_link_libraries(manual_program PRIVATE cktune::cktune_static)
