#!/bin/sh
# Prints the URL of a mirror of Debian: DEBIAN_MIRROR, or else the one that apt uses.
set -eu

# shellcheck disable=SC2016
mirror=${DEBIAN_MIRROR:-$(apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' | head -n 1)}
[ -n "$mirror" ] || { echo "Set DEBIAN_MIRROR to the URL of a mirror of Debian." >&2; exit 2; }
echo "${mirror%/}"
