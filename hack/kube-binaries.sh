#!/bin/sh
# Prints the directory that holds kube-apiserver, etcd and kubectl, fetching
# them if need be. It tries KUBEBUILDER_ASSETS, its cache, micromamba and
# setup-envtest, in that order.
set -eu
. "$(dirname "$0")/lib.sh"

kubernetes=1.34.3
setup_envtest=sigs.k8s.io/controller-runtime/tools/setup-envtest@v0.24.1
conda=$cache/kubernetes-$kubernetes
envtest=$cache/envtest-${kubernetes%.*}

usable() {
	[ -x "$1/kube-apiserver" ] && [ -x "$1/etcd" ] && [ -x "$1/kubectl" ]
}

use_if_there() {
	if usable "$1"; then
		cd "$1"
		pwd
		exit 0
	fi
}

if [ -n "${KUBEBUILDER_ASSETS:-}" ]; then
	use_if_there "$KUBEBUILDER_ASSETS"
	die "KUBEBUILDER_ASSETS is \"$KUBEBUILDER_ASSETS\", which lacks kube-apiserver, etcd or kubectl. Correct it, or unset it to have them fetched."
fi

use_if_there "$conda/bin"
use_if_there "$envtest"

say "Fetching kube-apiserver, etcd and kubectl into $cache"
if from_conda "$conda" "kubernetes-server=$kubernetes" "kubernetes-client=$kubernetes" etcd; then
	use_if_there "$conda/bin"
fi
if fetched=$(go_install "$cache/setup-envtest" "$setup_envtest" &&
	"$cache/setup-envtest/setup-envtest" use "${kubernetes%.*}.x" --bin-dir "$cache/setup-envtest" -p path); then
	ln -sfn "$fetched" "$envtest"
	use_if_there "$envtest"
fi

die "Could not fetch kube-apiserver, etcd and kubectl. Install micromamba and try again, or put
those three (Kubernetes ${kubernetes%.*}) in one directory and set KUBEBUILDER_ASSETS to it."
