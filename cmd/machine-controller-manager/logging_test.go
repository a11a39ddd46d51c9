package main

import (
	"slices"
	"testing"
)

func TestOnlyBodiesAreWithheldFromTheLog(t *testing.T) {
	message, got := withholdBodies{}.FilterS("Response Body", []any{"name", "body", "body", "an API key", "odd"})
	if want := []any{"name", "body", "body", "withheld", "odd"}; message != "Response Body" || !slices.Equal(got, want) {
		t.Errorf("logged %q with %q, want %q", message, got, want)
	}
}
