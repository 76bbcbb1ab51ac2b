# Compiles the kernel's side of the bpf engine, and makes it a string for kernel_sampler.cpp.

if(CMAKE_SCRIPT_MODE_FILE)
  file(READ ${OBJECT} digits HEX)
  string(LENGTH "${digits}" digit_count)
  string(REGEX REPLACE "(..)" "\\\\x\\1" escaped "${digits}")
  file(WRITE ${OUTPUT} "\"${escaped}\", ${digit_count} / 2\n")
  return()
endif()

set(bpf_folder ${PROJECT_BINARY_DIR}/bpf)
set(bpf_source ${PROJECT_SOURCE_DIR}/src/sampler/bpf/kernel/sampler.c)
file(GLOB bpf_headers CONFIGURE_DEPENDS src/sampler/bpf/abi.h src/sampler/bpf/kernel/*.h)
set(bpf_flags -target bpf -mcpu=v3 -O2 -g -ffreestanding -fno-strict-aliasing -Wall -Wextra
  -I${PROJECT_SOURCE_DIR}/src
  -fdebug-prefix-map=${PROJECT_SOURCE_DIR}=. -fdebug-compilation-dir=.)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64|arm64")
  list(APPEND bpf_flags -D__TARGET_ARCH_arm64)
endif()
if(TRUESTACK_WERROR)
  list(APPEND bpf_flags -Werror)
endif()
foreach(folder ${CMAKE_CXX_IMPLICIT_INCLUDE_DIRECTORIES} ${BPF_INCLUDE_DIR})
  list(APPEND bpf_flags -idirafter${folder})
endforeach()
# clang-tidy finds its flags for this folder's C there.
string(REPLACE ";" "\n" bpf_flag_lines "${bpf_flags}")
file(WRITE ${bpf_folder}/compile_flags.txt "${bpf_flag_lines}\n")

add_custom_command(OUTPUT ${bpf_folder}/bpf_object.inc
  COMMAND ${CLANG_PROGRAM} ${bpf_flags} -c ${bpf_source} -o ${bpf_folder}/sampler.o
  COMMAND ${CMAKE_COMMAND} -DOBJECT=${bpf_folder}/sampler.o -DOUTPUT=${bpf_folder}/bpf_object.inc
    -P ${CMAKE_CURRENT_LIST_FILE}
  DEPENDS ${bpf_source} ${bpf_headers} ${CMAKE_CURRENT_LIST_FILE}
  COMMENT "Compiling the BPF programs" VERBATIM)
target_sources(sampler PRIVATE ${bpf_folder}/bpf_object.inc)
set_source_files_properties(src/sampler/bpf/kernel_sampler.cpp PROPERTIES
  INCLUDE_DIRECTORIES ${bpf_folder})
target_link_libraries(sampler PUBLIC ${BPF_LIBRARY})
