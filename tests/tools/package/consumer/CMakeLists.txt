# A project that uses cktune: from the git URL in CKTUNE_GIT, or else as installed.
cmake_minimum_required(VERSION 3.21)
project(consumer C)

if(CKTUNE_GIT)
  include(FetchContent)
  FetchContent_Declare(cktune GIT_REPOSITORY ${CKTUNE_GIT} GIT_TAG ${CKTUNE_TAG})
  FetchContent_MakeAvailable(cktune)
else()
  find_package(cktune 0.1 REQUIRED)
endif()

foreach(library cktune cktune_static)
  add_executable(with_${library} gemm.c gpu_memory.c)
  target_link_libraries(with_${library} PRIVATE cktune::${library} ${CMAKE_DL_LIBS} m)
endforeach()
