#!/bin/sh
# Usage: apidiff.sh [--release]
#
# Fails on an incompatible change to the exported Go names of the released
# packages. The baseline is stored, because a clone may have no history.
# With --release, what is exported now becomes the baseline.
set -eu
cd "$(dirname "$0")/.."
. hack/lib.sh

version=v0.0.0-20261121134650-e1094eeca1b5
baseline=test/compat/testdata/go-api.zip
apidiff=$cache/apidiff-$version/apidiff
module=$(go list -m)

[ -x "$apidiff" ] || go_install "$(dirname "$apidiff")" "golang.org/x/exp/cmd/apidiff@$version"

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

# The module as importers of pkg/ see it: commands and test harnesses may change.
mkdir "$work/module"
cp -R go.mod go.sum pkg internal config "$work/module"
(cd "$work/module" && "$apidiff" -m -w "$work/now" "$module" 2>"$work/log") || die "$(cat "$work/log")"

broken=$("$apidiff" -m -incompatible "$baseline" "$work/now" 2>"$work/log") || die "$(cat "$work/log")"
[ -z "$broken" ] || die "These changes break programs that import the released packages:
$broken"

[ "${1:-}" != --release ] || cp "$work/now" "$baseline"
