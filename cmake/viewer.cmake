# Embeds viewer/ in the library `present`. It takes nothing but CMake.

file(GLOB viewer_files CONFIGURE_DEPENDS viewer/*.js viewer/data/*.js viewer/views/*.js
  viewer/widgets/*.js)
set(viewer_bundle ${CMAKE_CURRENT_BINARY_DIR}/viewer.js)
add_custom_command(
  OUTPUT ${viewer_bundle}
  COMMAND ${CMAKE_COMMAND} -DVIEWER=${PROJECT_SOURCE_DIR}/viewer -DOUTPUT=${viewer_bundle}
          -P ${CMAKE_CURRENT_LIST_DIR}/bundle_viewer.cmake
  DEPENDS ${viewer_files} ${CMAKE_CURRENT_LIST_DIR}/bundle_viewer.cmake
  COMMENT "Bundling the viewer"
  VERBATIM)
truestack_embed(present kViewerScript ${viewer_bundle})
truestack_embed(present kViewerStyle ${PROJECT_SOURCE_DIR}/viewer/style.css)
