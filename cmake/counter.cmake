# The counter's library, and the copy of it that the program carries.

if(CMAKE_SCRIPT_MODE_FILE)
  # A compiler cache doesn't look into an included binary, but it sees the hash.
  file(SHA256 ${LIBRARY} hash)
  file(CONFIGURE OUTPUT ${OUTPUT} @ONLY CONTENT [[
asm("/* @hash@ */\n"
    ".pushsection .rodata\n"
    ".globl truestack_counter_first, truestack_counter_end\n"
    "truestack_counter_first: .incbin \"@LIBRARY@\"\n"
    "truestack_counter_end: .byte 0\n"
    ".popsection\n");
]])
  return()
endif()

# It is loaded into every process under `truestack count`, so it needs only the C library.
file(GLOB sources CONFIGURE_DEPENDS src/counter/*.cpp)
add_library(counter_objects OBJECT ${sources}
  src/base/error.cpp src/base/text.cpp src/cpython/layout.cpp src/cpython/line_table.cpp)
target_include_directories(counter_objects PRIVATE src)
target_compile_definitions(counter_objects PRIVATE FMT_HEADER_ONLY)
target_compile_options(counter_objects PRIVATE -ffunction-sections -fdata-sections -fno-tree-slp-vectorize)
if(CMAKE_CROSSCOMPILING)
  add_dependencies(cli counter_objects)
endif()

add_library(counter SHARED $<TARGET_OBJECTS:counter_objects>)
target_link_libraries(counter PRIVATE ${CMAKE_DL_LIBS} pthread)
target_link_options(counter PRIVATE
  -static-libstdc++ -static-libgcc LINKER:--no-undefined LINKER:-z,nodelete)
truestack_loaded_library(counter truestack_counter)
if(SKBUILD)
  install(TARGETS counter DESTINATION truestack/lib)
endif()

# With its own copy, `count` works wherever the program is.
set(embedded ${PROJECT_BINARY_DIR}/embedded_counter.cpp)
add_custom_command(OUTPUT ${embedded}
  COMMAND ${CMAKE_COMMAND} -DLIBRARY=$<TARGET_FILE:counter> -DOUTPUT=${embedded}
    -P ${CMAKE_CURRENT_LIST_FILE}
  DEPENDS counter ${CMAKE_CURRENT_LIST_FILE} VERBATIM)
set_source_files_properties(${embedded} PROPERTIES COMPILE_OPTIONS -fno-lto)
target_sources(truestack PRIVATE ${embedded})
