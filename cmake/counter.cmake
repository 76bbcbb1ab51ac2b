# The counter's library, and the copy of it that the program carries.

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
truestack_embed(truestack kCounterLibrary $<TARGET_FILE:counter>)
