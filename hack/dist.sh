#!/bin/sh
# Usage: dist.sh VERSION TAGS LDFLAGS OS/ARCH...
#
# Writes one archive for each platform into dist/, with checksums. Each holds
# the plugin, config/ and the manual; those for Linux hold the controller too.
set -eu
cd "$(dirname "$0")/.."

version=$1 tags=$2 ldflags=$3
shift 3

rm -rf dist
for platform; do
	os=${platform%/*} arch=${platform#*/}
	name=machine-api-provider-ibmcloud_${version}_${os}_$arch
	commands=./cmd/kubectl-ibmcloud
	[ "$os" != linux ] || commands="$commands ./cmd/machine-controller-manager"

	mkdir -p "dist/$name"
	# shellcheck disable=SC2086 # a list
	GOOS=$os GOARCH=$arch go build -tags "$tags" -ldflags "$ldflags" -o "dist/$name/" $commands
	cp -R README.md config docs "dist/$name/"
	tar -czf "dist/$name.tar.gz" -C dist "$name"
	rm -r "dist/$name"
	echo "dist/$name.tar.gz"
done

cd dist
if command -v sha256sum >/dev/null; then
	sha256sum -- *.tar.gz
else
	shasum -a 256 -- *.tar.gz
fi >checksums.txt
