# The libraries that a wheel has inside, for one target: static, and installed with their headers
# and NOTICES.txt. Their own builds are passed over, as they would take longer than the compiles.
cmake_minimum_required(VERSION 3.22)
project(truestack_libraries LANGUAGES C CXX)

set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_CXX_STANDARD 20)
add_compile_options(-O2 -w)
add_compile_definitions(NDEBUG _GNU_SOURCE)

include(sources.cmake)

# library(NAME FOLDER PATTERN... [EXCEPT REGEX])
function(library name folder)
  cmake_parse_arguments(PARSE_ARGV 2 "" "" EXCEPT "")
  list(TRANSFORM _UNPARSED_ARGUMENTS PREPEND ${folder}/)
  file(GLOB files ${_UNPARSED_ARGUMENTS})
  if(_EXCEPT)
    list(FILTER files EXCLUDE REGEX "/(${_EXCEPT})\\.c$")
  endif()
  add_library(${name} STATIC ${files})
  install(TARGETS ${name})
endfunction()

# headers(INTO FOLDER PATTERN...)
function(headers into folder)
  list(TRANSFORM ARGN PREPEND ${folder}/)
  file(GLOB files ${ARGN})
  file(COPY ${files} DESTINATION include/${into})
endfunction()
include_directories(${PROJECT_BINARY_DIR}/include)
install(DIRECTORY ${PROJECT_BINARY_DIR}/include DESTINATION .)

headers(. ${cli11} include/CLI)
headers(. ${protozero} include/protozero)
headers(. ${rapidjson} include/rapidjson)
# These two are loaded from the user's machine.
headers(curl ${curl} include/curl/*.h)
headers(elfutils ${elfutils} debuginfod/debuginfod.h)

library(fmt ${fmt} src/format.cc)
headers(. ${fmt} include/fmt)

library(utf8proc ${utf8proc} utf8proc.c)
target_compile_definitions(utf8proc PRIVATE UTF8PROC_STATIC)
headers(. ${utf8proc} utf8proc.h)

library(z ${zlib} *.c)
target_compile_definitions(z PRIVATE HAVE_UNISTD_H)
headers(. ${zlib} zlib.h zconf.h)
library(minizip ${zlib} contrib/minizip/unzip.c contrib/minizip/ioapi.c)
target_compile_definitions(minizip PRIVATE _LARGEFILE64_SOURCE)
headers(minizip ${zlib} contrib/minizip/unzip.h contrib/minizip/ioapi.h)

library(zstd ${zstd} lib/common/*.c lib/compress/*.c lib/decompress/*.c)
target_compile_definitions(zstd PRIVATE ZSTD_DISABLE_ASM)
headers(. ${zstd} lib/zstd.h lib/zstd_errors.h)

library(lzma ${xz}/src/liblzma check/check.c check/crc32_fast.c check/crc64_fast.c check/sha256.c
  common/*.c lz/lz_decoder.c lzma/*_decoder.c simple/*.c delta/*.c
  EXCEPT ".*encoder.*|.*_mt|outqueue|hardware_.*")
target_include_directories(lzma PRIVATE ${xz}/src/common)
foreach(folder api check common delta lz lzma rangecoder simple)
  target_include_directories(lzma PRIVATE ${xz}/src/liblzma/${folder})
endforeach()
target_compile_definitions(lzma PRIVATE HAVE_STDBOOL_H HAVE_STDINT_H HAVE_DECODERS
  HAVE_CHECK_CRC32 HAVE_CHECK_CRC64 HAVE_CHECK_SHA256 HAVE_DECODER_LZMA1 HAVE_DECODER_LZMA2
  HAVE_DECODER_X86 HAVE_DECODER_ARM64 HAVE_DECODER_DELTA)
headers(. ${xz} src/liblzma/api/lzma.h src/liblzma/api/lzma)

library(iberty ${libiberty} libiberty/rust-demangle.c libiberty/safe-ctype.c)
target_include_directories(iberty PRIVATE ${libiberty}/include)
target_compile_definitions(iberty PRIVATE HAVE_STRING_H HAVE_DECL_BASENAME)
headers(libiberty ${libiberty} include/demangle.h include/libiberty.h include/ansidecl.h)

library(elf ${elfutils} libelf/*.c lib/crc32.c lib/error.c lib/eu-search.c lib/next_prime.c)
library(dw ${elfutils} libdw/*.c libdwelf/*.c libdwfl/*.c libebl/*.c backends/*.c
  EXCEPT "argp-std|bzip2|lzma|linux-.*|common-reloc|x86_corenote")
target_sources(dw PRIVATE no_disassemblers.c)
configure_file(elfutils_config.h elfutils/config.h COPYONLY)
foreach(target elf dw)
  target_compile_definitions(${target} PRIVATE HAVE_CONFIG_H)
  target_compile_options(${target} PRIVATE -include features.h)
  target_include_directories(${target} BEFORE PRIVATE ${PROJECT_BINARY_DIR}/elfutils ${elfutils})
  foreach(folder lib libelf libdw libdwelf libdwfl libebl libasm libcpu)
    target_include_directories(${target} BEFORE PRIVATE ${elfutils}/${folder})
  endforeach()
endforeach()
headers(. ${elfutils} libelf/libelf.h libelf/gelf.h libdw/dwarf.h)
headers(elfutils ${elfutils} libdw/libdw.h libdwelf/libdwelf.h)

library(bpf ${libbpf} src/*.c)
target_include_directories(bpf PRIVATE ${libbpf}/include ${libbpf}/include/uapi)
target_compile_definitions(bpf PRIVATE _LARGEFILE64_SOURCE)
headers(bpf ${libbpf} src/*.h)
