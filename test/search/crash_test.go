package search

import (
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"

	machinev1 "github.com/openshift/api/machine/v1beta1"

	v1 "github.com/openshift/machine-api-provider-ibmcloud/pkg/apis/ibmcloudprovider/v1"
)

// crashes are the ways to stop the controller at a write.
func crashes() []mishap { return []mishap{stopBefore, stopAfter, loseReplyAndStop} }

func tell(t *testing.T, s story, setTrap func(*world, *life) *trap) (told telling) {
	t.Helper()
	synctest.Test(t, func(*testing.T) { told = s.play(setTrap) })
	if told.broken != "" {
		t.Fatalf("%s\n%s", told.broken, told.journal)
	}
	return told
}

// raceSample is how few replays are made under the race detector, which slows
// each several times over: one in this many.
const raceSample = 19

// explore replays each story for every write of its clean run, in every variant.
// The points come from that recording, so a new write is covered by itself.
func explore[V ~string](t *testing.T, stories []story, variants []V, replay func(t *testing.T, s story, at point, variant V)) {
	t.Parallel()
	for offset, s := range stories {
		t.Run(s.name, func(t *testing.T) {
			t.Parallel()
			seen := map[string]int{}
			for i, write := range cleanRun(t, s).writes {
				at := point{route: write, skip: seen[write]}
				seen[write]++
				for j, variant := range variants {
					if !raceDetector || (offset+i*len(variants)+j)%raceSample == 0 {
						t.Run(fmt.Sprintf("%d %s, %s", i+1, strings.ReplaceAll(write, "/", " "), variant), func(t *testing.T) { replay(t, s, at, variant) })
					}
				}
			}
		})
	}
}

// cleanRuns holds the telling of each story without a trap, by name.
var cleanRuns sync.Map

func cleanRun(t *testing.T, s story) telling {
	t.Helper()
	told, known := cleanRuns.Load(s.name)
	if !known {
		told, _ = cleanRuns.LoadOrStore(s.name, tell(t, s, nil))
	}
	return told.(telling)
}

func expectEnding(t *testing.T, told telling, want ending) {
	t.Helper()
	// Two pieces of news that race can share a status write, but no other.
	if told.missed != "" && told.missed != "PATCH Machine status" {
		t.Errorf("the replay never came to its %s: %q", told.missed, told.writes)
	}
	if told.ending != want {
		t.Errorf("the story ended as %+v, want %+v", told.ending, want)
	}
}

func TestStoriesEndAsTheyShould(t *testing.T) {
	for _, s := range stories() {
		t.Run(s.name, func(t *testing.T) { expectEnding(t, cleanRun(t, s), s.want) })
	}
}

// The manual rounds down to a fifty, since goroutines that race can merge two writes into one.
func TestTheManualCountsTheCrashPoints(t *testing.T) {
	points := 0
	for _, s := range stories() {
		points += len(cleanRun(t, s).writes) * len(crashes())
	}
	manual := must(os.ReadFile("../../docs/reliability.md"))
	claim := regexp.MustCompile(`more than (\d+) crash points in (\d+) stories`).FindSubmatch(manual)
	if claim == nil {
		t.Fatal("docs/reliability.md does not count the crash points")
	}
	claimed := must(strconv.Atoi(string(claim[1])))
	if points <= claimed || points > claimed+75 || string(claim[2]) != strconv.Itoa(len(stories())) {
		t.Errorf("docs/reliability.md says %q, and there are %d in %d", claim[0], points, len(stories()))
	}
	t.Logf("%d crash points", points)
}

func TestACrashAtAnyWriteChangesNoEnding(t *testing.T) {
	explore(t, stories(), crashes(), expectTheSameEnding)
}

func TestALostReplyChangesNoEnding(t *testing.T) {
	explore(t, stories(), []mishap{loseReply}, expectTheSameEnding)
}

func expectTheSameEnding(t *testing.T, s story, at point, befalls mishap) {
	expectEnding(t, tell(t, s, func(*world, *life) *trap { return &trap{point: at, mishap: befalls} }), s.want)
}

func TestAMachineDeletedAfterAnyCrashLeavesNothing(t *testing.T) {
	undeleted := storiesWhere(func(s story) bool { return s.want.phase != "gone" })
	explore(t, undeleted, crashes(), func(t *testing.T, s story, at point, crash mishap) {
		told := tell(t, s, func(w *world, l *life) *trap {
			return &trap{point: at, mishap: crash, afterwards: func() { w.deleteMachine(l) }}
		})
		expectEnding(t, told, ending{phase: "gone", launched: told.ending.launched})
	})
}

// The change comes after every read that the write was decided on, so only the
// optimistic lock can notice it.
func TestAChangeJustBeforeAnyWriteIsHeeded(t *testing.T) {
	changes := map[string]func(*world, *life){
		"deleted":   (*world).deleteMachine,
		"opted out": func(w *world, l *life) { w.annotate(l, v1.JoinDeadlineAnnotation, "off") },
		"promoted":  promote,
		"joined": func(w *world, l *life) {
			if lateNode(w, l); w.node(l.name) != nil && w.machineFor(w.node(l.name)) != nil {
				w.link(l.name, w.node(l.name))
			}
		},
	}
	racy := storiesWhere(func(s story) bool { return s.name == "replace a stuck instance" })
	explore(t, racy, slices.Sorted(maps.Keys(changes)), func(t *testing.T, s story, at point, change string) {
		told := tell(t, s, func(w *world, l *life) *trap { return &trap{point: at, meanwhile: func() { changes[change](w, l) }} })
		if at == (point{route: "PATCH Machine"}) && told.conflicts == 0 {
			t.Error("recording the attempt did not conflict")
		}
	})
}

func promote(w *world, l *life) {
	w.edit(l, "it is labelled as a master", func(m *machinev1.Machine) { m.Labels[roleLabel] = "master" })
}

func storiesWhere(wanted func(story) bool) (found []story) {
	for _, s := range stories() {
		if wanted(s) {
			found = append(found, s)
		}
	}
	return found
}
