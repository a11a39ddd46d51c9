#!/bin/sh
# Prints the path of golangci-lint, fetching it if need be. It tries PATH, its
# cache, micromamba and go install, in that order. Versions differ in what they
# report, so only the one named here will do.
set -eu
. "$(dirname "$0")/lib.sh"

version=2.12.2
prefix=$cache/golangci-lint-$version

if [ "$(golangci-lint version --short 2>/dev/null)" = "$version" ]; then
	command -v golangci-lint
	exit 0
fi

# The cached one is known by its path: conda-forge's build reports no version.
if [ ! -x "$prefix/bin/golangci-lint" ]; then
	say "Fetching golangci-lint $version into $cache"
	from_conda "$prefix" "golangci-lint=$version" ||
		go_install "$prefix/bin" "github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v$version"
fi
echo "$prefix/bin/golangci-lint"
