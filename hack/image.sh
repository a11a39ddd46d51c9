#!/bin/sh
# Usage: image.sh ARCHIVE VERSION OS/ARCH...
#
# Writes the image as an OCI archive, with no container engine.
set -eu
mkdir -p "$(dirname "$1")"
archive=$(cd "$(dirname "$1")" && pwd)/$(basename "$1") version=$2
shift 2
cd "$(dirname "$0")/.."

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
trap 'exit 130' INT TERM

for platform; do
	echo "Building for $platform" >&2
	# A binary records whether it was built from vendor/, so one that happens to
	# be there would change the digest.
	GOFLAGS=-mod=readonly hack/image-files.sh "$version" "$platform" "$work/$platform"
done
go -C hack/image run . pack "$archive" "$version" "$work"
