// Package config gives the plugin the manifests that it installs.
package config

import _ "embed" // for the directives below

// CSRReader is the optional role and its binding.
//
//go:embed rbac/csr-reader.yaml
var CSRReader string

// Alerts is the PrometheusRule.
//
//go:embed monitoring/prometheusrule.yaml
var Alerts string
