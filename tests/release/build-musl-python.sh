#!/bin/sh
# build-musl-python.sh ROOT: builds CPython for musl, with a shared libpython as Alpine's has, and
# installs it in ROOT/usr. It needs musl-gcc.
set -eu

root=$1
mirror=$("$(dirname "$0")/../../packaging/debian-mirror.sh")
work="$(mktemp -d)"
trap 'rm -rf "$work"' EXIT
trap 'exit 130' INT TERM

# build PATH SHA256 OPTION...
build() {
  cd "$(mktemp -d -p "$work")"
  curl -fsSL -o archive "$mirror/pool/main/$1"
  echo "$2  archive" | sha256sum --check --quiet
  tar -xf archive --strip-components=1
  shift 2
  ./configure "$@"
  make -j "$(nproc)"
}

# musl-gcc knows none of the kernel's headers, and would tell CPython that it builds for glibc.
printf '#!/bin/sh\n[ "$1" = --print-multiarch ] || exec musl-gcc "$@"\n' >"$work/cc"
chmod +x "$work/cc"
mkdir "$work/include"
ln -s /usr/include/linux /usr/include/asm-generic /usr/include/x86_64-linux-gnu/asm "$work/include"
export CC="$work/cc" CFLAGS="-O1 -fPIC" CPPFLAGS="-I$work/include" LDFLAGS="-L$work/lib" \
  PKG_CONFIG_LIBDIR="$work/lib/pkgconfig"

build z/zlib/zlib_1.3.dfsg+really1.3.1.orig.tar.gz \
  60dd315c07f616887caa029408308a018ace66e3d142726a97db164b3b8f69fb --prefix="$work" --static
make install
build libf/libffi/libffi_3.4.4.orig.tar.gz \
  d66c56ad259a82cf2a9dfc408b32bf5da52371500b84745f7fb8b645712df676 --prefix="$work" \
  --disable-shared --disable-docs --disable-multi-os-directory
make install
build p/python3.13/python3.13_3.13.5.orig.tar.xz \
  93e583f243454e6e9e4588ca2c2662206ad961659863277afcdb96801647d640 --prefix=/usr \
  --enable-shared --disable-test-modules --without-ensurepip --without-static-libpython OPT=-DNDEBUG
make install DESTDIR="$root"
