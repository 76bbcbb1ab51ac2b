# One libFuzzer target for each reader in the table of formats. run.sh builds and runs them.
cmake_minimum_required(VERSION 3.22)
project(truestack_fuzz LANGUAGES CXX)

if(NOT CMAKE_CXX_COMPILER_ID STREQUAL "Clang")
  message(FATAL_ERROR "libFuzzer needs clang. Configure with -DCMAKE_CXX_COMPILER=clang++.")
endif()

set(root ${CMAKE_CURRENT_SOURCE_DIR}/../..)
set(CMAKE_BUILD_TYPE Fuzz)
set(CMAKE_CXX_STANDARD 20)
add_compile_options(-O1 -gline-tables-only -fsanitize=fuzzer-no-link,address,undefined
                    -fno-sanitize-recover=all -D_GLIBCXX_ASSERTIONS)
if(CMAKE_CXX_COMPILER_VERSION VERSION_LESS 16)
  include_directories(BEFORE old_clang)
endif()
add_subdirectory(${root} truestack EXCLUDE_FROM_ALL)

add_executable(fuzz_reader fuzz_reader.cpp ${root}/src/cli/formats.cpp)
target_link_libraries(fuzz_reader PRIVATE formats page)
target_link_options(fuzz_reader PRIVATE -fsanitize=fuzzer,address,undefined)

# The program fuzzes the reader that it is named after.
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${root}/src/cli/formats.cpp)
file(READ ${root}/src/cli/formats.cpp table)
string(REGEX MATCHALL "\\.read = read_[a-z_]+" readers "${table}")
foreach(reader IN LISTS readers)
  string(REPLACE ".read = read_" "" name ${reader})
  string(REPLACE "_" "-" name ${name})
  file(CREATE_LINK fuzz_reader ${CMAKE_CURRENT_BINARY_DIR}/fuzz-${name} SYMBOLIC)
endforeach()
