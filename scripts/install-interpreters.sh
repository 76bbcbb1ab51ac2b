#!/bin/sh
# Installs the interpreters that the tests run on, from conda-forge, each in FOLDER/VERSION.
# 3.7 is there to be refused, and 3.13.0 and 3.14.0 because later patch releases moved fields.
set -eu

folder=$1
installer=$(command -v micromamba || command -v mamba || command -v conda) || true
for version in 3.7 3.8 3.9 3.10 3.11 3.12 3.13.0 3.13 3.13t 3.14.0 3.14 3.14t 3.15; do
  [ ! -x "$folder/$version/bin/python3" ] || continue
  if [ -z "$installer" ]; then
    echo "Python $version is missing, so its tests will be skipped. Install micromamba or conda to get it."
    continue
  fi
  case $version in
    *t) package="python-freethreading=${version%t}" ;;
    *) package="python=$version" ;;
  esac
  echo "Installing Python $version in $folder"
  "$installer" create --quiet --yes --prefix "$folder/$version" --override-channels -c conda-forge "$package"
done
