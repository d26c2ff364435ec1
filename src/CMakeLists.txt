file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c ${PROJECT_SOURCE_DIR}/db/*.c)
set(dependencies SQLite::SQLite3 PkgConfig::ZSTD Threads::Threads ${CMAKE_DL_LIBS} m)

# The library with its inner symbols in reach, for the tuner and the tests.
add_library(cktune_inner STATIC ${sources})
target_link_libraries(cktune_inner PUBLIC ${dependencies})
