#!/bin/sh
# run.sh WHEEL: installs the wheel in a minimal Debian that has only Python added, and runs
# check.py there, as root and as an ordinary user. It needs root, debootstrap, and pip on PATH.
#
# SUITE chooses the Debian release, and MIRROR where it comes from. The system is kept as
# build/bare-SUITE.tar for the next run.
set -eu

if [ "${1-}" != --unshared ]; then
  wheel=$(realpath "$1")
  pip=$("$(dirname "$(command -v pip)")/python3" -c 'import pip; print(pip.__path__[0])')
  as_root=""
  [ "$(id -u)" = 0 ] || as_root=sudo
  root=$(mktemp -d)
  trap 'rmdir "$root"' EXIT
  trap 'exit 130' INT TERM
  # All mounts and processes belong to these namespaces, and end with them however the run ends.
  $as_root unshare --mount --pid --fork --kill-child --mount-proc \
    "$0" --unshared "$root" "$wheel" "$pip" "${SUITE:-bookworm}" "${MIRROR-}"
  exit
fi

root=$2 wheel=$3 pip=$4 suite=$5 mirror=$6
here=$(cd "$(dirname "$0")" && pwd)
system=$here/../../build/bare-$suite.tar

mount -t tmpfs -o mode=755 bare "$root"
if [ -f "$system" ]; then
  tar -xf "$system" -C "$root" --numeric-owner
else
  echo "Making a minimal Debian $suite with Python"
  debootstrap --variant=minbase --include=python3 "$suite" "$root" ${mirror:+"$mirror"} \
    >"$root/log" 2>&1 || { tail "$root/log"; exit 1; }
  rm "$root/log" "$root"/var/cache/apt/archives/*.deb
  tar -cf "$system.new" -C "$root" --one-file-system --numeric-owner .
  mv "$system.new" "$system"
fi
mount -t proc proc "$root/proc"
mount -t sysfs -o ro sysfs "$root/sys"
mount -t devpts -o newinstance,ptmxmode=666 devpts "$root/dev/pts"

# inside UID COMMAND...
inside() {
  user=$1
  shift
  chroot --userspec="$user:$user" --groups="$user" "$root" \
    env -i PATH=/opt/env/bin:/usr/bin LANG=C.UTF-8 TERM=xterm "$@"
}

# The system has neither pip nor openssl, and is to stay without.
given=$root/opt/given
mkdir "$given"
cp -r "$wheel" "$pip" "$here/check.py" "$here/target.py" "$given"
openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test \
  -addext subjectAltName=IP:127.0.0.1 -keyout "$given/key.pem" -out "$given/cert.pem" 2>/dev/null
chmod -R a+rX "$given"
umask 022
inside 0 python3 -m venv --without-pip /opt/env
inside 0 python /opt/given/pip install --quiet --no-index --no-cache-dir \
  --disable-pip-version-check "/opt/given/$(basename "$wheel")"
rm -r "$given/pip"

for user in 0 65534; do
  echo "== As user $user"
  inside "$user" python /opt/given/check.py
done
