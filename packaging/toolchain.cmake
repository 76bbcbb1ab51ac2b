# Compiles with Zig's clang, which has every C library's headers and symbol versions, and libc++.
# TRUESTACK_ZIG is the program, and TRUESTACK_TARGET one of its targets: x86_64-linux-gnu.2.17.

list(APPEND CMAKE_TRY_COMPILE_PLATFORM_VARIABLES TRUESTACK_ZIG TRUESTACK_TARGET)
set(CMAKE_SYSTEM_NAME Linux)
string(REGEX MATCH "^[^-]+" CMAKE_SYSTEM_PROCESSOR ${TRUESTACK_TARGET})

set(CMAKE_C_COMPILER ${TRUESTACK_ZIG} cc -target ${TRUESTACK_TARGET})
set(CMAKE_CXX_COMPILER ${TRUESTACK_ZIG} c++ -target ${TRUESTACK_TARGET})
foreach(language C CXX)
  # Unless it is told otherwise, Zig adds debug information and checks for undefined behaviour.
  set(CMAKE_${language}_FLAGS_INIT
    "-g0 -fPIC -fno-sanitize=undefined -fomit-frame-pointer -ffunction-sections -fdata-sections")
  set(CMAKE_${language}_ARCHIVE_CREATE "${TRUESTACK_ZIG} ar qcs <TARGET> <OBJECTS>")
  set(CMAKE_${language}_ARCHIVE_FINISH "")
endforeach()
# This clang rejects how fmt 10 checks format strings. Other builds check ours.
string(APPEND CMAKE_CXX_FLAGS_INIT " -DFMT_CONSTEVAL=")
# For musl it would link statically, and a static program can't load libcurl.
set(CMAKE_EXE_LINKER_FLAGS_INIT "-s -pie -dynamic -Wl,--gc-sections")
set(CMAKE_SHARED_LINKER_FLAGS_INIT "-s -Wl,--gc-sections")
set(CMAKE_LINK_DEPENDS_USE_LINKER OFF)

# Nothing may come from the build machine.
set(CMAKE_FIND_ROOT_PATH_MODE_INCLUDE ONLY)
set(CMAKE_FIND_ROOT_PATH_MODE_LIBRARY ONLY)
set(CMAKE_FIND_ROOT_PATH_MODE_PROGRAM NEVER)
