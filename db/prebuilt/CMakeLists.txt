# The target `prebuilt` builds share/cktune/ARCH.db for every architecture, where the library looks
# for them; `prebuilt_ARCH` does one. Both need compilers and take long, so neither is part of `all`.
include(GNUInstallDirs)
set(CKTUNE_PREBUILT_LIST "" CACHE FILEPATH
  "The problems to tune the prebuilt databases for, in place of db/prebuilt/list.csv")
set(list ${CKTUNE_PREBUILT_LIST})
if(NOT list)
  set(list ${CMAKE_CURRENT_SOURCE_DIR}/list.csv)
endif()
set(folder ${PROJECT_BINARY_DIR}/share/cktune)

add_custom_target(prebuilt)
foreach(arch gfx90a gfx942 gfx950 gfx1100 gfx1101 gfx1102 gfx1151 gfx1200 gfx1201 sm_80 sm_89 sm_90)
  file(GLOB records CONFIGURE_DEPENDS ${arch}.txt)
  add_custom_command(OUTPUT ${folder}/${arch}.db
    COMMAND ${CMAKE_COMMAND} -DPROGRAM=$<TARGET_FILE:cktune_program> -DARCH=${arch}
      -DRECORDS=${records} -DLIST=${list} -DOUTPUT=${folder}/${arch}.db
      -P ${CMAKE_CURRENT_SOURCE_DIR}/build.cmake
    DEPENDS cktune_program build.cmake ${records} ${list} USES_TERMINAL VERBATIM)
  add_custom_target(prebuilt_${arch} DEPENDS ${folder}/${arch}.db)
  add_dependencies(prebuilt prebuilt_${arch})
  install(FILES ${folder}/${arch}.db DESTINATION ${CMAKE_INSTALL_DATADIR}/cktune
    PERMISSIONS OWNER_READ GROUP_READ WORLD_READ COMPONENT library OPTIONAL)
endforeach()
