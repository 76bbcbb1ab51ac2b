/* What elfutils' configure would find in glibc 2.17 and in musl. It refuses the latter, for the
   sake of programs that we don't build. */
#define HAVE_DECL_MEMPCPY 1
#define HAVE_DECL_MEMRCHR 1
#define HAVE_DECL_POWEROF2 1
#define HAVE_ERR_H 1
#define HAVE_FALLTHROUGH 1
#define HAVE_MREMAP 1
#define HAVE_STDATOMIC_H 1
#define HAVE_SYS_USER_REGS 1
#define HAVE_VISIBILITY 1
#define PACKAGE_VERSION ""
#define SIZEOF_LONG 8
#define USE_ZLIB 1
#define USE_ZSTD 1
#ifdef __GLIBC__
#define STRERROR_R_CHAR_P 1
#else
#define HAVE_DECL_REALLOCARRAY 1
#endif

#include <eu-config.h>
