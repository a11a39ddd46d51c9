# shellcheck shell=sh
# Shared by the scripts that fetch tools. Their standard output is a path, so
# everything else goes to standard error.

cache=${XDG_CACHE_HOME:-$HOME/.cache}/machine-api-provider-ibmcloud

say() {
	printf '%s\n' "$*" >&2
}

die() {
	say "$@"
	exit 1
}

# from_conda PREFIX PACKAGE... fails if micromamba is not installed.
from_conda() {
	command -v micromamba >/dev/null || return 1
	mkdir -p "$cache"
	micromamba create --quiet --yes --override-channels --channel conda-forge --prefix "$@" >&2
}

# go_install DIRECTORY PACKAGE@VERSION leaves go.mod alone.
go_install() {
	GOBIN=$1 GOFLAGS='' go install "$2" >&2
}
