# Compiles the kernel's side of the bpf engine, and embeds it for kernel_sampler.cpp.

set(bpf_folder ${PROJECT_BINARY_DIR}/bpf)
set(bpf_source ${PROJECT_SOURCE_DIR}/src/engines/bpf/kernel/sampler.c)
file(GLOB bpf_headers CONFIGURE_DEPENDS src/engines/bpf/abi.h src/engines/bpf/kernel/*.h src/cpython/walk/types.h
  src/cpython/walk/walk*.h)
set(bpf_flags -target bpf -mcpu=v3 -O2 -g -ffreestanding -nostdlibinc -fno-strict-aliasing -Wall -Wextra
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

add_custom_command(OUTPUT ${bpf_folder}/sampler.o
  COMMAND ${CLANG_PROGRAM} ${bpf_flags} -c ${bpf_source} -o ${bpf_folder}/sampler.o
  DEPENDS ${bpf_source} ${bpf_headers}
  COMMENT "Compiling the BPF programs" VERBATIM)
truestack_embed(engines kBpfObject ${bpf_folder}/sampler.o)
target_link_libraries(engines PUBLIC ${BPF_LIBRARY})
