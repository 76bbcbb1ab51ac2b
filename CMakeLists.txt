cmake_minimum_required(VERSION 3.22)
project(truestack VERSION 0.1.0 LANGUAGES NONE)

include(cmake/dependencies.cmake)
include(cmake/embed.cmake)

option(TRUESTACK_TESTS "Build the unit tests" OFF)
option(TRUESTACK_PRECOMPILE "Precompile the standard headers" ON)
option(TRUESTACK_UNITY "Compile the files of each folder as one" ON)
option(TRUESTACK_WERROR "Treat compiler warnings as errors" OFF)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")

add_compile_options(-Wall -Wextra -Wshadow -Wno-missing-field-initializers
  $<$<COMPILE_LANG_AND_ID:CXX,GNU>:-Wno-subobject-linkage>)  # it takes a united file for a header
# GCC spends a fifth of its time collecting its own garbage, to save memory that it hardly needs.
add_compile_options($<$<COMPILE_LANG_AND_ID:CXX,GNU>:--param=ggc-min-heapsize=500000>)
if(TRUESTACK_WERROR)
  add_compile_options(-Werror)
endif()

# Each folder's files are compiled as one, because most of a compile goes on the headers and the
# templates that they share. So the names that are private to a file must differ within a folder.
function(truestack_unite_by_folder target)
  set_target_properties(${target} PROPERTIES UNITY_BUILD ${TRUESTACK_UNITY} UNITY_BUILD_MODE GROUP)
  foreach(source IN LISTS ARGN)
    cmake_path(GET source PARENT_PATH folder)
    cmake_path(GET folder FILENAME group)
    set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${group})
  endforeach()
endfunction()

# One library per folder of src/, linked to what is listed after its name.
function(truestack_layer name)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS src/${name}/*.cpp)
  list(FILTER sources EXCLUDE REGEX "/main\\.cpp$")
  add_library(${name} STATIC ${sources})
  target_include_directories(${name} PUBLIC src)
  target_link_libraries(${name} PUBLIC ${ARGN})
  truestack_unite_by_folder(${name} ${sources})
  if(TRUESTACK_PRECOMPILE AND NOT name STREQUAL base)
    target_precompile_headers(${name} REUSE_FROM base)
  endif()
endfunction()

truestack_layer(base ${FMT_LIBRARY} ${UTF8PROC_LIBRARY})
if(TRUESTACK_PRECOMPILE)
  target_precompile_headers(base PRIVATE <algorithm> <array> <charconv> <cmath> <deque> <filesystem>
    <functional> <map> <memory> <mutex> <optional> <random> <set> <span> <string> <unordered_map>
    <unordered_set> <variant> <vector> <fmt/core.h>)
endif()
truestack_layer(model base)
truestack_layer(os base)
truestack_layer(analysis model)
truestack_layer(native model os ${DW_LIBRARY} ${ELF_LIBRARY} ${IBERTY_LIBRARY} ${LZMA_LIBRARY}
  ${ZLIB_LIBRARY} ${ZSTD_LIBRARY} ${CMAKE_DL_LIBS})
truestack_layer(formats analysis native os ${ZSTD_LIBRARY} ${ZLIB_LIBRARY})
truestack_layer(cpython model os)
truestack_layer(source analysis native pthread ${MINIZIP_LIBRARY})
truestack_layer(target source cpython)
truestack_layer(engines target)
truestack_layer(record engines pthread)
truestack_layer(dump target)
truestack_layer(present formats source)
include(cmake/viewer.cmake)
truestack_layer(sending formats pthread ${CMAKE_DL_LIBS})
truestack_layer(app sending present record)
truestack_layer(cli app dump)
target_compile_definitions(base PUBLIC TRUESTACK_VERSION="${PROJECT_VERSION}")

add_executable(truestack src/cli/main.cpp)
target_link_libraries(truestack PRIVATE cli)

# No loop over samples is in these, so they are not worth the compiler's time.
foreach(target sending app dump cli truestack)
  target_compile_options(${target} PRIVATE $<$<CONFIG:Release>:-O1>)
endforeach()

include(cmake/bpf.cmake)
include(cmake/package.cmake)

if(TRUESTACK_TESTS)
  add_subdirectory(tests)
endif()
