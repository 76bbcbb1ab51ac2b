# The perf map library stands alone: this folder builds and installs without the rest of truestack.
cmake_minimum_required(VERSION 3.22)
project(TruestackPerfmap VERSION 1.0.0 LANGUAGES CXX)

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()

# The build folder gets the layout of an installation, so that it can be used as one.
set(stage ${CMAKE_BINARY_DIR})
set(into "${TRUESTACK_PERFMAP_SUBFOLDER}")  # empty, or ends in a slash
set(package lib/cmake/TruestackPerfmap)

add_library(perfmap SHARED perfmap.cpp)
add_library(perfmap_static STATIC perfmap.cpp)
foreach(target perfmap perfmap_static)
  add_library(truestack::${target} ALIAS ${target})
  set_target_properties(${target} PROPERTIES
    OUTPUT_NAME truestack_perfmap CXX_STANDARD 20 POSITION_INDEPENDENT_CODE ON
    LIBRARY_OUTPUT_DIRECTORY ${stage}/lib ARCHIVE_OUTPUT_DIRECTORY ${stage}/lib)
  target_compile_options(${target} PRIVATE -fno-exceptions -fno-rtti)
  target_link_libraries(${target} PRIVATE -pthread)
  target_include_directories(${target} PUBLIC
    $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:${into}include>)
endforeach()
# Each static copy is private to whatever it is linked into.
set_target_properties(perfmap_static PROPERTIES CXX_VISIBILITY_PRESET hidden)
set_target_properties(perfmap PROPERTIES CXX_VISIBILITY_PRESET default)
target_link_options(perfmap PRIVATE
  -Wl,--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map -Wl,--as-needed)

include(CMakePackageConfigHelpers)
write_basic_package_version_file(${stage}/${package}/TruestackPerfmapConfigVersion.cmake
  COMPATIBILITY SameMajorVersion)
configure_file(truestack-perfmap.pc.in ${stage}/lib/pkgconfig/truestack-perfmap.pc @ONLY)
foreach(header perfmap.h perfmap.hpp)
  configure_file(include/truestack/${header} ${stage}/include/truestack/${header} COPYONLY)
endforeach()

install(TARGETS perfmap perfmap_static EXPORT perfmap DESTINATION ${into}lib)
install(DIRECTORY include/truestack DESTINATION ${into}include)
install(EXPORT perfmap NAMESPACE truestack:: FILE TruestackPerfmapConfig.cmake
  DESTINATION ${into}${package})
install(FILES ${stage}/${package}/TruestackPerfmapConfigVersion.cmake DESTINATION ${into}${package})
install(FILES ${stage}/lib/pkgconfig/truestack-perfmap.pc DESTINATION ${into}lib/pkgconfig)
export(EXPORT perfmap NAMESPACE truestack:: FILE ${stage}/${package}/TruestackPerfmapConfig.cmake)
