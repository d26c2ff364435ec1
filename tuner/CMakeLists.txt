file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
list(FILTER sources EXCLUDE REGEX "/main\\.c$")

add_library(cktune_tuner STATIC ${sources})
target_link_libraries(cktune_tuner PUBLIC cktune_inner)

add_executable(cktune_program main.c)
set_target_properties(cktune_program PROPERTIES OUTPUT_NAME cktune)
target_link_libraries(cktune_program PRIVATE cktune_tuner)
