# cmake -DVIEWER=folder -DOUTPUT=file.js -P bundle_viewer.cmake
#
# Joins the viewer's ES modules into one script.
# Each module becomes a function that returns its exports. That takes these forms only, and no
# cycles:
#
#   import { a, b } from "./name.js";
#   export function f    export async function f    export class C    export const c

cmake_minimum_required(VERSION 3.22)

function(add_module name)
  if(name IN_LIST added)
    return()
  endif()
  list(APPEND added ${name})
  file(READ ${VIEWER}/${name}.js text)
  set(text "\n${text}")

  string(REGEX MATCHALL "} from \"\\./[a-z_]+\\.js\"" imports "${text}")
  foreach(import IN LISTS imports)
    string(REGEX REPLACE ".*/([a-z_]+)\\.js\"" "\\1" imported "${import}")
    add_module(${imported})
  endforeach()

  set(declaration "\nexport (async function|function|class|const) ([A-Za-z0-9_]+)")
  string(REGEX MATCHALL "${declaration}" exports "${text}")
  list(TRANSFORM exports REPLACE "${declaration}" "\\2")
  list(JOIN exports ", " exports)
  string(REGEX REPLACE "${declaration}" "\n\\1 \\2" text "${text}")
  string(REGEX REPLACE "\nimport ({[^}]*}) from \"\\./([a-z_]+)\\.js\"" "\nconst \\1 = $\\2" text
                       "${text}")
  if(text MATCHES "\n(import|export) |</script|<!--")
    message(FATAL_ERROR "${name}.js cannot be embedded, because of: ${CMAKE_MATCH_0}")
  endif()

  set(script "${script}const $${name} = (() => {${text}return { ${exports} };\n})();\n" PARENT_SCOPE)
  set(added ${added} PARENT_SCOPE)
endfunction()

set(added "")
set(script "")
add_module(main)
file(WRITE ${OUTPUT} "${script}")
