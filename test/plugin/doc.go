// Package plugin tests the kubectl-ibmcloud binary against the controller's, on
// a real API server. Each test produces the situation that it asks about.
package plugin
