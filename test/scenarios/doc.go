// Package scenarios tests the real controller binary on a real API server,
// against the simulated cloud. Each test has a world of its own.
package scenarios
