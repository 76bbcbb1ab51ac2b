# Embeds viewer/ in the library `present`. It takes nothing but CMake.

file(GLOB viewer_files CONFIGURE_DEPENDS viewer/*.js viewer/data/*.js viewer/views/*.js
  viewer/widgets/*.js viewer/*.css viewer/style/*.css)
set(viewer_script ${CMAKE_CURRENT_BINARY_DIR}/viewer.js)
set(viewer_style ${CMAKE_CURRENT_BINARY_DIR}/viewer.css)
add_custom_command(
  OUTPUT ${viewer_script} ${viewer_style}
  COMMAND ${CMAKE_COMMAND} -DVIEWER=${PROJECT_SOURCE_DIR}/viewer -DSCRIPT=${viewer_script}
          -DSTYLE=${viewer_style} -P ${CMAKE_CURRENT_LIST_DIR}/bundle_viewer.cmake
  DEPENDS ${viewer_files} ${CMAKE_CURRENT_LIST_DIR}/bundle_viewer.cmake
  COMMENT "Bundling the viewer"
  VERBATIM)
truestack_embed(present kViewerScript ${viewer_script})
truestack_embed(present kViewerStyle ${viewer_style})
