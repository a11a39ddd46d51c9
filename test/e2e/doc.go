// Package e2e holds the end-to-end specs. They run in a local test cluster, or,
// given -existing-cluster, on the cluster in KUBECONFIG.
//
// A spec that needs the simulated cloud carries the label "simulated".
package e2e
