# What the Python package loads or runs. It has one layout, below the build folder and below the
# package's own folder in a wheel, but for the program. python/truestack/_files.py finds them.

add_custom_target(libraries)

# truestack_loaded_library(TARGET FILE_NAME): a shared library for other people's processes. Only
# its own truestack_* functions are exported, so that it can't clash with theirs.
function(truestack_loaded_library target name)
  set(exports ${PROJECT_SOURCE_DIR}/cmake/exports.map)
  set_target_properties(${target} PROPERTIES
    OUTPUT_NAME ${name} LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib LINK_DEPENDS ${exports})
  target_link_options(${target} PRIVATE
    -Wl,--version-script=${exports} -Wl,--as-needed -Wl,--gc-sections)
  add_dependencies(libraries ${target})
endfunction()

file(GLOB sources CONFIGURE_DEPENDS src/capi/*.cpp)
add_library(capi SHARED ${sources})
truestack_unite_by_folder(capi ${sources})
target_link_libraries(capi PRIVATE app)
truestack_loaded_library(capi truestack)

include(cmake/agent.cmake)

if(SKBUILD)
  set(TRUESTACK_PERFMAP_SUBFOLDER truestack/)
endif()
add_subdirectory(src/perfmap)
add_dependencies(libraries perfmap perfmap_static)

set(TRUESTACK_NOTICES "" CACHE FILEPATH "The licences of the libraries that are linked into a wheel")

if(SKBUILD)
  install(TARGETS truestack DESTINATION ${SKBUILD_SCRIPTS_DIR})
  install(TARGETS capi DESTINATION truestack/lib)
  if(TRUESTACK_NOTICES)
    install(FILES ${TRUESTACK_NOTICES} DESTINATION ${SKBUILD_METADATA_DIR}/licenses
      RENAME THIRD-PARTY-NOTICES.txt)
  endif()
else()
  install(TARGETS truestack)
endif()
