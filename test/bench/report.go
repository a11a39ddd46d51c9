package main

import (
	"fmt"
	"io"
	"maps"
	"runtime"
	"slices"
	"strconv"
	"text/tabwriter"

	"k8s.io/apimachinery/pkg/util/sets"
)

// column is one controller's results, by phase.
type column struct {
	title   string
	results map[string]result
}

// report prints a table for each phase, with a column for each controller.
func report(out io.Writer, o options, columns []column) error {
	w := tabwriter.NewWriter(out, 0, 0, 3, ' ', 0)
	fmt.Fprintf(w, "\nSimulated cloud, on %s/%s with %d cores.\n", runtime.GOOS, runtime.GOARCH, runtime.NumCPU())
	fmt.Fprintf(w, "--machines=%d --zones=%d --foreign=%d --shared-group=%t --broken=%d --throttle=%d --tags=%t --large-nodes=%t --pods=%s --runs=%d\n",
		o.machines, o.zones, o.foreign, o.sharedGroup, o.broken, o.throttle, o.tags, o.largeNodes, o.podStop, o.runs)
	for _, p := range phases() {
		table{w, columns, p.name}.printPhase(p.title, float64(o.machines))
	}

	both := make([]column, len(columns))
	for i, c := range columns {
		both[i].title = c.title
		if down, ok := c.results["down"]; ok {
			up := c.results["up"]
			both[i].results = map[string]result{"": {calls: map[string]int{"": sum(up.calls) + sum(down.calls)}, cpu: up.cpu + down.cpu}}
		}
	}
	if t := (table{w, both, ""}); t.heading("Up and down, a Machine") {
		t.row("cloud calls", func(r result) string { return fmt.Sprintf("%.2f", float64(sum(r.calls))/float64(o.machines)) })
		t.row("CPU", func(r result) string { return measured(r.cpu.Seconds()*1000/float64(o.machines), "%.1f ms") })
	}
	return w.Flush()
}

// table prints the results of one phase.
type table struct {
	w       io.Writer
	columns []column
	phase   string
}

func (t table) printPhase(title string, machines float64) {
	if !t.heading(title) {
		return
	}
	total := func(count int, r result) string {
		switch t.phase {
		case "up", "down":
			return fmt.Sprintf("%d (%.2f a Machine)", count, float64(count)/machines)
		case "idle":
			return fmt.Sprintf("%d (%.1f a minute)", count, float64(count)/r.elapsed.Minutes())
		default:
			return strconv.Itoa(count)
		}
	}
	t.row("time", func(r result) string {
		if r.never {
			return fmt.Sprintf("not within %.0f s", r.elapsed.Seconds())
		}
		return fmt.Sprintf("%.1f s", r.elapsed.Seconds())
	})
	if last, ok := t.columns[len(t.columns)-1].results[t.phase]; ok && len(t.columns) > 1 && last.elapsed > 0 {
		t.row("  ratio to the last column", func(r result) string { return fmt.Sprintf("%.2f", r.elapsed.Seconds()/last.elapsed.Seconds()) })
	}
	if t.phase == "up" || t.phase == "down" {
		t.row("  until the cloud had accepted all", func(r result) string { return measured(r.lastAccepted.Seconds(), "%.1f s") })
	}
	t.row("cloud calls", func(r result) string { return total(sum(r.calls), r) })
	t.breakdown(func(r result) map[string]int { return r.calls })
	t.row("refused with 429", func(r result) string {
		return fmt.Sprintf("%d (%.1f%%)", r.refused, 100*float64(r.refused)/float64(max(1, sum(r.calls))))
	})
	t.row("cluster writes", func(r result) string { return total(sum(r.writes), r) })
	t.breakdown(func(r result) map[string]int { return r.writes })
	t.row("CPU", func(r result) string {
		if r.peakMemory == 0 {
			return "-"
		}
		return fmt.Sprintf("%.2f s", r.cpu.Seconds())
	})
	for _, name := range slices.Sorted(maps.Keys(t.columns[0].results[t.phase].otherCPU)) {
		t.row("CPU of "+name, func(r result) string { return measured(r.otherCPU[name].Seconds(), "%.2f s") })
	}
	t.row("peak memory of the process", func(r result) string { return measured(float64(r.peakMemory)/(1<<20), "%.0f MiB") })
}

// heading starts the table, unless no controller got as far as its phase.
func (t table) heading(title string) (printed bool) {
	line := title
	for _, c := range t.columns {
		_, ok := c.results[t.phase]
		printed = printed || ok
		line += "\t" + c.title
	}
	if printed {
		fmt.Fprintf(t.w, "\n%s\n", line)
	}
	return printed
}

func (t table) row(label string, cell func(result) string) {
	line := "  " + label
	for _, c := range t.columns {
		text := "-"
		if r, ok := c.results[t.phase]; ok {
			text = cell(r)
		}
		line += "\t" + text
	}
	fmt.Fprintln(t.w, line)
}

func (t table) breakdown(counts func(result) map[string]int) {
	keys := sets.New[string]()
	for _, c := range t.columns {
		keys = keys.Union(sets.KeySet(counts(c.results[t.phase])))
	}
	for _, key := range sets.List(keys) {
		t.row("  "+key, func(r result) string { return strconv.Itoa(counts(r)[key]) })
	}
}

func measured(value float64, format string) string {
	if value == 0 {
		return "-"
	}
	return fmt.Sprintf(format, value)
}
