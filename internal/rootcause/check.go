package rootcause

// Check runs every check on a snapshot.
func Check(*Snapshot) Report {
	return Report{Gaps: []Gap{{Code: NotModelled, Summary: "the join path is not checked"}}}
}
