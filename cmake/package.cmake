# What the Python package loads or runs. It has one layout, below the build folder and below the
# package's own folder in a wheel: python/truestack/_files.py finds either.

add_custom_target(libraries)

# truestack_loaded_library(TARGET FILE_NAME): a shared library for other people's processes. Only
# its own truestack_* functions are exported, so that it can't clash with theirs.
function(truestack_loaded_library target name)
  set(exports ${PROJECT_SOURCE_DIR}/cmake/exports.map)
  set_target_properties(${target} PROPERTIES
    OUTPUT_NAME ${name} LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib LINK_DEPENDS ${exports})
  target_link_options(${target} PRIVATE
    LINKER:--version-script=${exports} LINKER:--as-needed LINKER:--gc-sections)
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

option(TRUESTACK_MANYLINUX "Build a wheel that auditwheel will add its libraries to" OFF)

if(SKBUILD)
  # Installers put scripts where the package can't reliably find them, so it has its own copy.
  install(TARGETS truestack DESTINATION truestack)
  install(TARGETS capi DESTINATION truestack/lib)
  if(TRUESTACK_MANYLINUX)
    include(cmake/spare_curl.cmake)
    # auditwheel would move a program out of the scripts, and leave a script that changes its signals.
    install(PROGRAMS scripts/launcher.py DESTINATION ${SKBUILD_SCRIPTS_DIR} RENAME truestack)
  else()
    install(TARGETS truestack DESTINATION ${SKBUILD_SCRIPTS_DIR})
  endif()
else()
  install(TARGETS truestack)
endif()
