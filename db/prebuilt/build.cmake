# Imports TEXTS with PROGRAM and packs them into OUTPUT, in under MOST_BYTES. A machine that lacks
# the architecture's compiler gets a warning and no database, so that it can still build the others.
if(NOT MOST_BYTES)
  set(MOST_BYTES 20000000)
endif()
get_filename_component(whole ${OUTPUT} NAME)
get_filename_component(folder ${OUTPUT} DIRECTORY)
file(REMOVE ${whole} ${OUTPUT})
foreach(text ${TEXTS})
  execute_process(COMMAND ${PROGRAM} db import ${whole} ${text}
    RESULT_VARIABLE status ERROR_VARIABLE notices ECHO_ERROR_VARIABLE)
  if(notices MATCHES "found no compiler")
    message(WARNING "${whole} is left out")
    return()
  elseif(status)
    message(FATAL_ERROR "cannot import ${text}")
  endif()
endforeach()
file(MAKE_DIRECTORY ${folder})

# Each round leaves out the least useful kernels, in proportion to the excess.
while(1)
  execute_process(COMMAND ${PROGRAM} db pack ${whole} ${OUTPUT} ${limit}
    OUTPUT_VARIABLE summary ECHO_OUTPUT_VARIABLE COMMAND_ERROR_IS_FATAL ANY)
  file(SIZE ${OUTPUT} bytes)
  if(bytes LESS MOST_BYTES)
    break()
  endif()
  string(REGEX MATCH "([0-9]+) of [0-9]+ kernels" summary "${summary}")
  math(EXPR kernels "${CMAKE_MATCH_1} * ${MOST_BYTES} / ${bytes} * 99 / 100")
  set(limit --max-kernels ${kernels})
endwhile()
