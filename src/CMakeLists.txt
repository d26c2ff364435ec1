include(GNUInstallDirs)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c ${PROJECT_SOURCE_DIR}/db/*.c)
set(dependencies SQLite::SQLite3 PkgConfig::ZSTD Threads::Threads ${CMAKE_DL_LIBS} m)

add_library(cktune_objects OBJECT ${sources})
target_link_libraries(cktune_objects PRIVATE ${dependencies})
target_compile_options(cktune_objects PRIVATE -ffunction-sections -fdata-sections)
# Nothing reads errno or traps after arithmetic. Saying so lets the cost model be vectorized.
target_compile_options(cktune_objects PRIVATE -fno-math-errno -fno-trapping-math)
set_source_files_properties(library/databases.c PROPERTIES
  COMPILE_DEFINITIONS CKTUNE_DATA_FOLDER="${CMAKE_INSTALL_FULL_DATADIR}")

# The library with its inner symbols in reach, for the tuner and the tests.
add_library(cktune_inner STATIC $<TARGET_OBJECTS:cktune_objects>)
target_link_libraries(cktune_inner PUBLIC ${dependencies})

# libcktune.so
set(exports ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
add_library(cktune SHARED $<TARGET_OBJECTS:cktune_objects>)
target_link_libraries(cktune PRIVATE ${dependencies})
target_link_options(cktune PRIVATE LINKER:--version-script=${exports} LINKER:--gc-sections)
if(NOT CKTUNE_SANITIZE)
  target_link_options(cktune PRIVATE LINKER:--no-undefined)
endif()
set_target_properties(cktune PROPERTIES
  VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR} LINK_DEPENDS ${exports})

# libcktune.a: one object whose inner symbols are local, so that none clashes with a program's.
add_custom_command(OUTPUT cktune.o
  COMMAND ${CMAKE_LINKER} -r -o cktune.o $<TARGET_OBJECTS:cktune_objects>
  COMMAND ${CMAKE_OBJCOPY} --localize-hidden cktune.o
  DEPENDS cktune_objects $<TARGET_OBJECTS:cktune_objects> COMMAND_EXPAND_LISTS VERBATIM)
add_library(cktune_static STATIC ${CMAKE_CURRENT_BINARY_DIR}/cktune.o)
target_link_libraries(cktune_static PRIVATE "$<BUILD_INTERFACE:${dependencies}>"
  "$<INSTALL_INTERFACE:sqlite3;zstd;pthread;dl;m>")
set_target_properties(cktune_static PROPERTIES OUTPUT_NAME cktune LINKER_LANGUAGE C)

foreach(library cktune cktune_static)
  target_include_directories(${library} INTERFACE
    $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>
    $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
  add_library(cktune::${library} ALIAS ${library})
endforeach()
