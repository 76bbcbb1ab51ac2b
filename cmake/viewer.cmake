# Embeds viewer/ in the library `page`. It takes nothing but CMake.

file(GLOB viewer_files CONFIGURE_DEPENDS viewer/*.js viewer/*.css)
set(viewer_bundle ${CMAKE_CURRENT_BINARY_DIR}/viewer_bundle.cpp)
add_custom_command(
  OUTPUT ${viewer_bundle}
  COMMAND ${CMAKE_COMMAND} -DVIEWER=${PROJECT_SOURCE_DIR}/viewer -DOUTPUT=${viewer_bundle}
          -P ${CMAKE_CURRENT_LIST_DIR}/bundle_viewer.cmake
  DEPENDS ${viewer_files} ${CMAKE_CURRENT_LIST_DIR}/bundle_viewer.cmake
  COMMENT "Bundling the viewer"
  VERBATIM)
target_sources(page PRIVATE ${viewer_bundle})
