# cmake -DVIEWER=folder -DSCRIPT=file.js -DSTYLE=file.css -P bundle_viewer.cmake
#
# Joins the viewer's ES modules into one script, and the sheets that style.css imports into one.
# Each module becomes a function that returns its exports. That takes these forms only, and no
# cycles:
#
#   import { a, b } from "../folder/name.js";
#   export function f    export async function f    export class C    export const c

cmake_minimum_required(VERSION 3.22)

function(add_module name)
  if(name IN_LIST added)
    return()
  endif()
  list(APPEND added ${name})
  file(READ ${VIEWER}/${name}.js text)
  set(text "\n${text}")

  cmake_path(GET name PARENT_PATH folder)
  string(REGEX MATCHALL "} from \"[./a-z_]+\\.js\"" imports "${text}")
  foreach(import IN LISTS imports)
    string(REGEX REPLACE ".*\"(.+)\\.js\"" "\\1" relative "${import}")
    cmake_path(APPEND folder ${relative} OUTPUT_VARIABLE imported)
    cmake_path(NORMAL_PATH imported)
    add_module(${imported})
    string(MAKE_C_IDENTIFIER ${imported} variable)
    string(REPLACE "${import}" "} = $${variable}" text "${text}")
  endforeach()

  set(declaration "\nexport (async function|function|class|const) ([A-Za-z0-9_]+)")
  string(REGEX MATCHALL "${declaration}" exports "${text}")
  list(TRANSFORM exports REPLACE "${declaration}" "\\2")
  list(JOIN exports ", " exports)
  string(REGEX REPLACE "${declaration}" "\n\\1 \\2" text "${text}")
  string(REGEX REPLACE "\nimport ({[^}]*} = )" "\nconst \\1" text "${text}")
  if(text MATCHES "\n(import|export) |</script|<!--")
    message(FATAL_ERROR "${name}.js cannot be embedded, because of: ${CMAKE_MATCH_0}")
  endif()

  string(MAKE_C_IDENTIFIER ${name} variable)
  set(script "${script}const $${variable} = (() => {${text}return { ${exports} };\n})();\n"
      PARENT_SCOPE)
  set(added ${added} PARENT_SCOPE)
endfunction()

set(added "")
set(script "")
add_module(main)
file(WRITE ${SCRIPT} "${script}")

file(READ ${VIEWER}/style.css imports)
string(REGEX MATCHALL "style/[a-z_]+\\.css" sheets "${imports}")
set(style "")
foreach(sheet IN LISTS sheets)
  file(READ ${VIEWER}/${sheet} text)
  string(APPEND style "${text}")
endforeach()
file(WRITE ${STYLE} "${style}")
