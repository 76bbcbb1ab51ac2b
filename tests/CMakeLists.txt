find_package(GTest)
find_library(RAPIDCHECK_LIBRARY rapidcheck)
if(NOT GTest_FOUND OR NOT RAPIDCHECK_LIBRARY)
  truestack_stop_for_missing("libgtest-dev;libgmock-dev;librapidcheck-dev")
endif()

file(GLOB_RECURSE sources CONFIGURE_DEPENDS unit/*.cpp)
add_executable(unit_tests ${sources})
truestack_unite_by_folder(unit_tests ${sources})
target_compile_options(unit_tests PRIVATE -O0)  # they take far longer to compile than to run
target_include_directories(unit_tests PRIVATE unit)
target_compile_definitions(unit_tests PRIVATE
  TRUESTACK_FIXTURES="${CMAKE_CURRENT_SOURCE_DIR}/fixtures")
target_link_libraries(unit_tests PRIVATE cli GTest::gmock GTest::gtest_main ${RAPIDCHECK_LIBRARY})

add_executable(print_locations support/print_locations.cpp)
target_link_libraries(print_locations PRIVATE cpython)

add_executable(step_walker support/step_walker.cpp support/host_walker.cpp)
target_link_libraries(step_walker PRIVATE engines)

# fuzz/build.sh links these with clang. They are compiled here to be checked with all else.
file(GLOB fuzz_sources CONFIGURE_DEPENDS fuzz/*.cpp)
add_library(fuzz_harness OBJECT ${fuzz_sources})
target_link_libraries(fuzz_harness PRIVATE cli)
