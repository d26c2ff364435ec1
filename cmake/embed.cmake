# Writes the files below FOLDER as the C table NAME (tuner/compile/sources.h) to OUTPUT.
file(GLOB_RECURSE names RELATIVE "${FOLDER}" "${FOLDER}/*")
list(SORT names)

set(texts "")
set(rows "")
set(index 0)
foreach(name IN LISTS names)
  file(READ "${FOLDER}/${name}" text)
  string(REPLACE "\\" "\\\\" text "${text}")
  string(REPLACE "\"" "\\\"" text "${text}")
  string(REPLACE "?" "\\?" text "${text}")
  string(REPLACE "\n" "\\n\"\n\"" text "${text}")
  string(APPEND texts "static const char text_${index}[] =\n\"${text}\";\n")
  string(APPEND rows "    {\"${name}\", text_${index}},\n")
  math(EXPR index "${index} + 1")
endforeach()

file(WRITE "${OUTPUT}" "#include \"tuner/compile/sources.h\"\n${texts}"
  "const struct source_file ${NAME}[] = {\n${rows}    {0},\n};\n")
