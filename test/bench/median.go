package main

import (
	"cmp"
	"slices"
	"time"
)

// medians sums up the runs of one controller. Each figure is the median of its
// own, so they may come from different runs.
func medians(runs []map[string]result) map[string]result {
	byPhase := map[string][]result{}
	for _, run := range runs {
		for phase, r := range run {
			byPhase[phase] = append(byPhase[phase], r)
		}
	}
	summary := map[string]result{}
	for phase, results := range byPhase {
		median := middle(results, func(r result) time.Duration { return r.elapsed })
		byCalls := middle(results, func(r result) int { return sum(r.calls) })
		median.calls, median.refused = byCalls.calls, byCalls.refused
		median.writes = middle(results, func(r result) int { return sum(r.writes) }).writes
		byCPU := middle(results, func(r result) time.Duration { return r.cpu })
		median.cpu, median.otherCPU = byCPU.cpu, byCPU.otherCPU
		median.peakMemory = middle(results, func(r result) uint64 { return r.peakMemory }).peakMemory
		summary[phase] = median
	}
	return summary
}

func middle[K cmp.Ordered](results []result, key func(result) K) result {
	return slices.SortedFunc(slices.Values(results), func(a, b result) int { return cmp.Compare(key(a), key(b)) })[len(results)/2]
}
