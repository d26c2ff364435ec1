# The target `prebuilt` compiles the records of this folder into share/cktune/ARCH.db, where the
# library looks for them; `prebuilt_ARCH` does one architecture. Both need that architecture's
# compiler and take minutes, so neither is part of `all`.
include(GNUInstallDirs)
set(folder ${PROJECT_BINARY_DIR}/share/cktune)
file(GLOB texts CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *-*.txt)
list(TRANSFORM texts REPLACE "-.*" "" OUTPUT_VARIABLE architectures)
list(REMOVE_DUPLICATES architectures)

add_custom_target(prebuilt)
foreach(arch ${architectures})
  file(GLOB own ${arch}-*.txt)
  add_custom_command(OUTPUT ${folder}/${arch}.db
    COMMAND ${CMAKE_COMMAND} -DPROGRAM=$<TARGET_FILE:cktune_program> "-DTEXTS=${own}"
      -DOUTPUT=${folder}/${arch}.db -P ${CMAKE_CURRENT_SOURCE_DIR}/build.cmake
    DEPENDS cktune_program build.cmake ${own} USES_TERMINAL VERBATIM)
  add_custom_target(prebuilt_${arch} DEPENDS ${folder}/${arch}.db)
  add_dependencies(prebuilt prebuilt_${arch})
  install(FILES ${folder}/${arch}.db DESTINATION ${CMAKE_INSTALL_DATADIR}/cktune OPTIONAL)
endforeach()
