package main

import (
	"strings"
	"testing"
	"time"
)

func TestEveryMachineIsPutInAZone(t *testing.T) {
	if a, b, c := share(1000, 3, 0), share(1000, 3, 1), share(1000, 3, 2); a != 334 || b != 333 || c != 333 {
		t.Errorf("got %d, %d and %d", a, b, c)
	}
}

func TestEachFigureIsTheMedianOfItsOwn(t *testing.T) {
	up := func(seconds time.Duration, calls int, memory uint64) map[string]result {
		return map[string]result{"up": {elapsed: seconds * time.Second, calls: map[string]int{"": calls}, peakMemory: memory}}
	}
	got := medians([]map[string]result{up(9, 2, 5), up(1, 3, 6), up(4, 1, 7), nil})["up"]
	if got.elapsed != 4*time.Second || sum(got.calls) != 2 || got.peakMemory != 6 {
		t.Errorf("got %+v", got)
	}
}

func TestTheReportComparesControllersEvenIfOneStoppedEarly(t *testing.T) {
	finished := column{"new", map[string]result{
		"up":      {elapsed: 25 * time.Second, calls: map[string]int{"POST /v1/instances": 10, "GET /v1/instances": 10}, refused: 1},
		"console": {elapsed: noticeLimit, never: true},
		"down":    {calls: map[string]int{"DELETE /v1/instances/{id}": 15}},
	}}
	stopped := column{"old", map[string]result{"up": {elapsed: time.Minute, calls: map[string]int{"GET /v1/vpcs": 7}}}}

	var out strings.Builder
	if err := report(&out, options{machines: 10}, []column{finished, stopped}); err != nil {
		t.Fatal(err)
	}
	got := strings.Join(strings.Fields(out.String()), " ")
	for _, want := range []string{
		"time 25.0 s 60.0 s", "ratio to the last column 0.42 1.00", "cloud calls 20 (2.00 a Machine) 7 (0.70 a Machine)", "GET /v1/vpcs 0 7",
		"refused with 429 1 (5.0%) 0 (0.0%)", "time not within 90 s -", "cloud calls 3.50 -",
	} {
		if !strings.Contains(got, want) {
			t.Errorf("no %q in:%s", want, &out)
		}
	}
	if strings.Contains(got, "Idle") {
		t.Errorf("a phase that did not run is shown:%s", &out)
	}
}
