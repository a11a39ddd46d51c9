#!/bin/sh
# Prints the path of golangci-lint, fetching it if need be. It tries PATH, its
# cache, micromamba and go install, in that order. Versions differ in what they
# report, so only the one named here will do.
set -eu
. "$(dirname "$0")/lib.sh"

version=2.12.2
prefix=$cache/golangci-lint-$version

use_if_there() {
	if [ -x "$1" ] && [ "$("$1" version --short)" = "$version" ]; then
		echo "$1"
		exit 0
	fi
}

use_if_there "$(command -v golangci-lint || true)"
use_if_there "$prefix/bin/golangci-lint"

say "Fetching golangci-lint $version into $cache"
from_conda "$prefix" "golangci-lint=$version" ||
	go_install "$prefix/bin" "github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v$version"
echo "$prefix/bin/golangci-lint"
