# Finds what the build needs, and names everything that is missing in one message.

function(truestack_stop_for_missing packages)
  list(JOIN packages " " names)
  message(FATAL_ERROR
    "truestack cannot be built without: ${names}\n"
    "On Debian or Ubuntu, install with:\n"
    "  sudo apt-get install ${names}\n")
endfunction()

set(missing_packages "")

include(CheckLanguage)
check_language(CXX)
if(NOT CMAKE_CXX_COMPILER)
  unset(CMAKE_CXX_COMPILER CACHE)
  truestack_stop_for_missing(g++)
endif()
enable_language(CXX)

# truestack_require(PREFIX PACKAGE HEADER [LIBRARY]) sets PREFIX_LIBRARY.
macro(truestack_require prefix package header)
  find_path(${prefix}_INCLUDE_DIR ${header})
  if(${ARGC} GREATER 3)
    find_library(${prefix}_LIBRARY ${ARGV3})
  endif()
  if(NOT ${prefix}_INCLUDE_DIR OR (${ARGC} GREATER 3 AND NOT ${prefix}_LIBRARY))
    list(APPEND missing_packages ${package})
  else()
    include_directories(SYSTEM ${${prefix}_INCLUDE_DIR})
  endif()
endmacro()

# The bpf engine's programs are compiled for the kernel, which only clang can do.
find_program(CLANG_PROGRAM clang)
if(NOT CLANG_PROGRAM)
  list(APPEND missing_packages clang)
endif()

truestack_require(BPF libbpf-dev bpf/libbpf.h bpf)
truestack_require(CLI11 libcli11-dev CLI/CLI.hpp)
truestack_require(CURL libcurl4-openssl-dev curl/curl.h)
truestack_require(DEBUGINFOD libdebuginfod-dev elfutils/debuginfod.h)
truestack_require(DW libdw-dev elfutils/libdw.h dw)
truestack_require(ELF libelf-dev gelf.h elf)
truestack_require(FMT libfmt-dev fmt/format.h fmt)
truestack_require(IBERTY libiberty-dev libiberty/demangle.h iberty)
truestack_require(LZMA liblzma-dev lzma.h lzma)
truestack_require(MINIZIP libminizip-dev minizip/unzip.h minizip)
truestack_require(PROTOZERO libprotozero-dev protozero/pbf_reader.hpp)
truestack_require(RAPIDJSON rapidjson-dev rapidjson/reader.h)
truestack_require(UTF8PROC libutf8proc-dev utf8proc.h utf8proc)
truestack_require(ZLIB zlib1g-dev zlib.h z)
truestack_require(ZSTD libzstd-dev zstd.h zstd)

if(missing_packages)
  truestack_stop_for_missing("${missing_packages}")
endif()
