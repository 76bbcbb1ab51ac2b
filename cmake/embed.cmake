# truestack_embed(TARGET NAME FILE) compiles a file of any bytes into the target, as:
#
#   extern const std::string_view truestack::NAME, truestack::NAMESha256;

if(CMAKE_SCRIPT_MODE_FILE)
  function(define name digits)
    string(REGEX REPLACE "(..)" "\\\\x\\1" escaped "${digits}")
    file(APPEND ${OUTPUT} "extern const std::string_view ${name} = \"${escaped}\"sv;\n")
  endfunction()

  file(READ ${INPUT} content HEX)
  file(SHA256 ${INPUT} hash)
  file(WRITE ${OUTPUT} "#include <string_view>\nusing namespace std::string_view_literals;\n")
  file(APPEND ${OUTPUT} "namespace truestack {\n")
  define(${NAME} "${content}")
  define(${NAME}Sha256 ${hash})
  file(APPEND ${OUTPUT} "}\n")
  return()
endif()

function(truestack_embed target name file)
  set(source ${PROJECT_BINARY_DIR}/embedded/${name}.cpp)
  add_custom_command(OUTPUT ${source}
    COMMAND ${CMAKE_COMMAND} -DNAME=${name} -DINPUT=${file} -DOUTPUT=${source}
      -P ${CMAKE_CURRENT_FUNCTION_LIST_FILE}
    DEPENDS ${file} ${CMAKE_CURRENT_FUNCTION_LIST_FILE} VERBATIM)
  target_sources(${target} PRIVATE ${source})
endfunction()
