# Imports TEXTS with PROGRAM and packs them into OUTPUT. A machine that lacks the architecture's
# compiler gets a warning and no database, so that it can still build the others.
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
execute_process(COMMAND ${PROGRAM} db pack ${whole} ${OUTPUT} COMMAND_ERROR_IS_FATAL ANY)
