# The agent, the counter's library that it loads, and the copies of them that the program carries.

# It is loaded into every Python under `truestack count`, so it needs only the C library.
file(GLOB sources CONFIGURE_DEPENDS src/agent/count/*.cpp)
add_library(counter_objects OBJECT ${sources} src/agent/loader/library.cpp
  src/base/error.cpp src/base/text.cpp src/cpython/layout/layout.cpp
  src/cpython/layout/offsets.cpp src/cpython/layout/line_table.cpp)
# The callbacks inline all that they can see, so they must not see the whole library.
set_target_properties(counter_objects PROPERTIES UNITY_BUILD ${TRUESTACK_UNITY} UNITY_BUILD_BATCH_SIZE 0)
set_source_files_properties(src/agent/count/monitoring.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
target_include_directories(counter_objects PRIVATE src)
target_compile_definitions(counter_objects PRIVATE FMT_HEADER_ONLY)
target_compile_options(counter_objects PRIVATE -ffunction-sections -fdata-sections -fno-tree-slp-vectorize)

add_library(counter SHARED $<TARGET_OBJECTS:counter_objects>)
# Some distributions have only the shared library. A build there can count only where that is found.
find_library(UTF8PROC_ARCHIVE NAMES libutf8proc.a utf8proc)
target_link_libraries(counter PRIVATE ${UTF8PROC_ARCHIVE} ${CMAKE_DL_LIBS} pthread)
target_link_options(counter PRIVATE
  -static-libstdc++ -static-libgcc -Wl,--no-undefined -Wl,-z,nodelete)
truestack_loaded_library(counter truestack_counter)
if(SKBUILD)
  install(TARGETS counter DESTINATION truestack/lib)
endif()

# It is loaded into every process, whatever its C library. So it is not linked to ours, which would
# ask for symbol versions, and it has nothing that a compiler's runtime would have to provide.
file(GLOB sources CONFIGURE_DEPENDS src/agent/loader/*.cpp src/agent/timer/*.cpp
  src/agent/memory/*.cpp)
add_library(loader_objects OBJECT ${sources} src/cpython/layout/offsets.cpp)
set_target_properties(loader_objects PROPERTIES UNITY_BUILD ${TRUESTACK_UNITY} UNITY_BUILD_BATCH_SIZE 0)
set_source_files_properties(src/agent/timer/bytes.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
target_include_directories(loader_objects PRIVATE src)
target_compile_options(loader_objects PRIVATE -O2 -fno-exceptions -fno-stack-protector
  -fno-sanitize=all -U_FORTIFY_SOURCE -U_GLIBCXX_ASSERTIONS -fvisibility-inlines-hidden)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64")
  target_compile_options(loader_objects PRIVATE -mno-outline-atomics)
endif()

set(exports ${PROJECT_SOURCE_DIR}/cmake/loader.map)
add_library(loader SHARED $<TARGET_OBJECTS:loader_objects>)
set_target_properties(loader PROPERTIES OUTPUT_NAME truestack_loader SKIP_BUILD_RPATH ON
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib LINK_DEPENDS ${exports})
# Before glibc 2.34 dlsym is in libdl, and threads in libpthread; musl takes both names for its own.
# Empty libraries lend their names, since the real ones would lend their symbols' versions too.
file(CONFIGURE OUTPUT empty.cpp CONTENT "")
foreach(name libdl.so.2 libpthread.so.0)
  string(MAKE_C_IDENTIFIER named_${name} lender)
  add_library(${lender} SHARED ${PROJECT_BINARY_DIR}/empty.cpp)
  set_target_properties(${lender} PROPERTIES NO_SONAME ON)
  target_link_options(${lender} PRIVATE -nostdlib -fno-sanitize=all -Wl,-soname,${name})
  add_dependencies(loader ${lender})
  target_link_libraries(loader PRIVATE -Wl,--no-as-needed $<TARGET_FILE:${lender}>)
endforeach()
# Binding late would not be safe after vfork.
target_link_options(loader PRIVATE -nostdlib -fno-sanitize=all -Wl,--version-script=${exports}
  -Wl,-z,now -Wl,-z,nodelete)

# The launcher prepares its command as the loader does all later ones.
target_sources(app PRIVATE src/agent/loader/follower.cpp src/agent/loader/program.cpp)

# With its own copies, `count` and `timer` work wherever the program is.
truestack_embed(app kCounterLibrary $<TARGET_FILE:counter>)
truestack_embed(app kLoaderLibrary $<TARGET_FILE:loader>)
