// Package search looks for runs in which the controller breaks a promise.
//
// The whole provider runs under the operator's real reconcilers, against the
// simulated cloud and an API server in memory, inside a synctest bubble where
// hours take milliseconds. An oracle that knows the truth, and nothing of
// package lifecycle, judges each write as it is made. docs/reliability.md
// lists the promises.
package search
