# The libFuzzer programs. run.sh runs the one for readers, and walkers.py the one for walkers.
cmake_minimum_required(VERSION 3.22)
project(truestack_fuzz LANGUAGES CXX)

if(NOT CMAKE_CXX_COMPILER_ID STREQUAL "Clang")
  message(FATAL_ERROR "libFuzzer needs clang. Configure with -DCMAKE_CXX_COMPILER=clang++-19.")
endif()

set(root ${CMAKE_CURRENT_SOURCE_DIR}/../..)
set(CMAKE_BUILD_TYPE Fuzz)
set(CMAKE_CXX_STANDARD 20)
add_compile_options(-O1 -gline-tables-only -fsanitize=fuzzer-no-link,address,undefined
                    -fno-sanitize-recover=all -D_GLIBCXX_ASSERTIONS
                    -DFUZZING_BUILD_MODE_UNSAFE_FOR_PRODUCTION)
add_subdirectory(${root} truestack EXCLUDE_FROM_ALL)
add_link_options(-fsanitize=fuzzer,address,undefined)

set(memory_sources corrupted_memory.cpp image.cpp)
add_executable(fuzz_walkers fuzz_walkers.cpp walkers.cpp ${memory_sources} ../support/host_walker.cpp)
target_link_libraries(fuzz_walkers PRIVATE dump engines)
# The fuzzer can't put compared values into these inputs, and tracing them takes most of the time.
foreach(target fuzz_walkers dump target engines cpython native os)
  target_compile_options(${target} PRIVATE -fno-sanitize-coverage=trace-cmp)
endforeach()
# Paths through these say nothing about a walker.
set_source_files_properties(fuzz_walkers.cpp ${memory_sources} PROPERTIES
  COMPILE_OPTIONS -fno-sanitize=fuzzer-no-link)

add_executable(fuzz_source fuzz_source.cpp)
target_link_libraries(fuzz_source PRIVATE source native)

add_executable(fuzz_channel fuzz_channel.cpp)
target_link_libraries(fuzz_channel PRIVATE engines)

add_executable(fuzz_reader fuzz_reader.cpp ${root}/src/app/formats.cpp)
target_link_libraries(fuzz_reader PRIVATE present)

# The program fuzzes the reader that it is named after.
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${root}/src/app/formats.cpp)
file(READ ${root}/src/app/formats.cpp table)
string(REGEX MATCHALL "\\.name = \"[^}]*\\.read = " readers "${table}")
foreach(reader IN LISTS readers)
  string(REGEX REPLACE "^[^\"]*\"([^\"]*)\".*" "\\1" name "${reader}")
  file(CREATE_LINK fuzz_reader ${CMAKE_CURRENT_BINARY_DIR}/fuzz-${name} SYMBOLIC)
endforeach()
