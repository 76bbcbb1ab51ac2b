# Fetches each library's source, as its makers released it and Debian 13 keeps it, and gathers the
# licences. SOURCES is the folder for the archives, and MIRROR a mirror of Debian.

set(notices ${PROJECT_BINARY_DIR}/NOTICES.txt)
configure_file(preface.txt ${notices} COPYONLY)
install(FILES ${notices} DESTINATION .)

function(add_notice title folder)
  string(REPEAT "=" 100 rule)
  foreach(name IN LISTS ARGN)
    file(READ ${folder}/${name} text)
    file(APPEND ${notices} "\n\n${rule}\n${title}: ${name}\n${rule}\n\n${text}")
  endforeach()
endfunction()

# unpack(NAME PATH SHA256 LICENCE...) sets NAME to the folder.
function(unpack name path hash)
  cmake_path(GET path FILENAME archive)
  file(DOWNLOAD ${MIRROR}/pool/main/${path} ${SOURCES}/${archive} EXPECTED_HASH SHA256=${hash})
  set(into ${PROJECT_BINARY_DIR}/source/${archive})
  if(NOT EXISTS ${into})
    file(ARCHIVE_EXTRACT INPUT ${SOURCES}/${archive} DESTINATION ${into})
  endif()
  file(GLOB folder ${into}/*)
  add_notice(${archive} ${folder} ${ARGN})
  install(FILES ${SOURCES}/${archive} DESTINATION sources)
  set(${name} ${folder} PARENT_SCOPE)
endfunction()

unpack(cli11 c/cli11/cli11_2.4.1+ds.orig.tar.xz
  0b8fbf2398875f15f30a675c7f412123a2aaa38df2863e991de72004fd5f1292
  LICENSE)
unpack(curl c/curl/curl_8.14.1.orig.tar.gz
  6766ada7101d292b42b8b15681120acd68effa4a9660935853cf6d61f0d984d4
  COPYING)
unpack(elfutils e/elfutils/elfutils_0.192.orig.tar.bz2
  616099beae24aba11f9b63d86ca6cc8d566d968b802391334c91df54eab416b4
  COPYING-LGPLV3 COPYING)
unpack(fmt f/fmtlib/fmtlib_10.1.1+ds1.orig.tar.gz
  7000f214d2628f04174822f8048c573f1608194408d7931121595a03f1c18a17
  LICENSE.rst)
unpack(libbpf libb/libbpf/libbpf_1.5.0.orig.tar.gz
  53492aff6dd47e4da04ef5e672d753b9743848bdb38e9d90eafbe190b7983c44
  LICENSE.BSD-2-Clause)
unpack(libiberty libi/libiberty/libiberty_20250315.orig.tar.xz
  5b510b5e0918dcb00a748900103365a00411855f202089ff81dc5ef99d8beeaa
  libiberty/COPYING.LIB)
unpack(protozero p/protozero/protozero_1.8.1.orig.tar.gz
  6c7a896f1dc08435e8cd4f3780ff688cd0bfce6890599b755f6f3cb36398dc25
  LICENSE.md LICENSE.from_folly)
unpack(rapidjson r/rapidjson/rapidjson_1.1.0+dfsg2.orig.tar.gz
  92aa6402743012e5f2c3db17def1ff5273df4f3ca7a8f8ed9f1041d392c14ce7
  license.txt)
unpack(utf8proc u/utf8proc/utf8proc_2.9.0.orig.tar.gz
  18c1626e9fc5a2e192311e36b3010bfc698078f692888940f1fa150547abb0c1
  LICENSE.md)
unpack(xz x/xz-utils/xz-utils_5.8.1.orig.tar.xz
  0b54f79df85912504de0b14aec7971e3f964491af1812d83447005807513cd9e
  COPYING.0BSD)
unpack(zlib z/zlib/zlib_1.3.dfsg+really1.3.1.orig.tar.gz
  60dd315c07f616887caa029408308a018ace66e3d142726a97db164b3b8f69fb
  LICENSE)
unpack(zstd libz/libzstd/libzstd_1.5.7+dfsg.orig.tar.xz
  0c092ef267edce57ba7f3f2645c861f72eaf5e76273c6c3632869423464b90a5
  LICENSE)

cmake_path(GET TRUESTACK_ZIG PARENT_PATH zig)
add_notice("The compiler's runtime, from Zig" ${zig} LICENSE lib/libcxx/LICENSE.TXT
  lib/libcxxabi/LICENSE.TXT lib/libunwind/LICENSE.TXT lib/libc/glibc/LICENSES lib/libc/musl/COPYRIGHT)
