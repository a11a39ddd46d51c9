#!/bin/sh
# Checks, in a temporary copy of the checkout, that generated code and go.mod
# are current, and that the Dockerfile's build command works with no network.
# It does not build the image.
set -eu
cd "$(dirname "$0")/.."
. hack/lib.sh

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
trap 'exit 130' INT TERM

mkdir "$work/committed" "$work/image"
git ls-files --cached --others --exclude-standard | while read -r file; do
	[ ! -e "$file" ] || echo "$file"
done | tar -cf - -T - | tar -xf - -C "$work/committed"
cp -R "$work/committed" "$work/regenerated"
cd "$work/regenerated"

say "Checking generated code and go.mod"
go generate ./...
go mod tidy
go -C hack/image mod tidy
(cd .. && diff -ru committed regenerated) || die "Out of date: run 'make generate' and 'go mod tidy'."

say "Running the Dockerfile's build command offline"
go mod vendor
awk '$1 == "COPY" && $2 !~ /^--/ { for (i = 2; i < NF; i++) print $i }' Dockerfile | while read -r source; do
	mv "$source" "$work/image/"
done
build=$(sed -n 's/^RUN //p' Dockerfile)
cd "$work/image"
GOPROXY=off GOFLAGS='' GOMODCACHE="$work/no-modules" PATH="$(go env GOROOT)/bin:$PATH" VERSION=v0.0.0-verify sh -ec "$build"
rootfs/machine-controller-manager --version | grep -F v0.0.0-verify || die "The image's binary does not report its version."
if grep -qF '(*VpcV1).CreateVPNServerWithContext' rootfs/machine-controller-manager; then
	die "The linker keeps methods that are never called. Find the call of reflect's Method or MethodByName with -ldflags=-dumpdep."
fi
