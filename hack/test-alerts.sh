#!/bin/sh
# Checks the alert rules of config/monitoring and runs their unit tests.
set -eu
cd "$(dirname "$0")/.."
. hack/lib.sh

command -v promtool >/dev/null ||
	die "promtool is not on PATH. It comes with Prometheus's own release archives, and with Debian's promtool or prometheus package."

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

# promtool reads a rule file, which is the spec of a PrometheusRule.
sed '1,/^spec:$/d' config/monitoring/prometheusrule.yaml >"$work/rules.yaml"
cp config/monitoring/tests/alerts.yaml "$work"
cd "$work"
promtool check rules rules.yaml
promtool test rules alerts.yaml
