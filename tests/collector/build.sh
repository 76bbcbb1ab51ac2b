#!/bin/sh
# Builds an OpenTelemetry Collector from its Go modules, once, in the user's cache.
set -eu

version=v0.166.0
stable_version=v1.72.0 # of the same release
source="$(cd "$(dirname "$0")" && pwd)/main.go"
folder="${XDG_CACHE_HOME:-$HOME/.cache}/truestack/tools/collector-$version"

[ -x "$folder/collector" ] && cmp -s "$source" "$folder/main.go" && exit
echo "Building the OpenTelemetry Collector $version in $folder. It takes a few minutes."
rm -rf "$folder"
mkdir -p "$folder"
cd "$folder"
cp "$source" .
go mod init collector
modules=go.opentelemetry.io/collector
go mod edit -require "$modules/otelcol@$version" -require "$modules/service@$version" \
  -require "$modules/exporter/debugexporter@$version" \
  -require "$modules/receiver/otlpreceiver@$version" \
  -require "$modules/confmap/provider/fileprovider@$stable_version"
# Without optimisation and debug information, which would only make the build longer.
CGO_ENABLED=0 go build -mod=mod -gcflags='all=-N -l -dwarf=false' -ldflags='-s -w' -o collector .
