package main

import "slices"

// withholdBodies is a klog filter. From verbosity 8, client-go logs what it
// exchanges with the cluster, and that includes every Secret in the namespace.
type withholdBodies struct{}

func (withholdBodies) FilterS(message string, pairs []any) (string, []any) {
	for i := 0; i+1 < len(pairs); i += 2 {
		if pairs[i] == "body" {
			pairs = slices.Clone(pairs)
			pairs[i+1] = "withheld"
		}
	}
	return message, pairs
}

func (withholdBodies) Filter(args []any) []any { return args }

func (withholdBodies) FilterF(format string, args []any) (string, []any) { return format, args }
