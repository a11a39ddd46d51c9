package search

import (
	"fmt"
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

// explore replays each story once for every write of its clean run. The points
// come from that recording, so a new write is covered by itself.
func explore(t *testing.T, stories []story, replay func(t *testing.T, s story, write int)) {
	for _, s := range stories {
		t.Run(s.name, func(t *testing.T) {
			t.Parallel()
			for i, write := range tell(t, s, nil).writes {
				t.Run(fmt.Sprintf("%d %.28s", i+1, write), func(t *testing.T) { replay(t, s, i) })
			}
		})
	}
}

func expectEnding(t *testing.T, told telling, want ending) {
	t.Helper()
	if !told.sprung {
		t.Errorf("the replay made only %d writes", len(told.writes))
	}
	if told.ending != want {
		t.Errorf("the story ended as %+v, want %+v", told.ending, want)
	}
}

func TestStoriesEndAsTheyShould(t *testing.T) {
	for _, s := range stories() {
		t.Run(s.name, func(t *testing.T) {
			told := tell(t, s, nil)
			t.Logf("%d writes: %q", len(told.writes), told.writes)
			expectEnding(t, told, s.want)
		})
	}
}

func TestACrashAtAnyWriteChangesNoEnding(t *testing.T) {
	explore(t, stories(), func(t *testing.T, s story, write int) {
		for _, crash := range crashes() {
			t.Run(string(crash), func(t *testing.T) {
				expectEnding(t, tell(t, s, func(*world, *life) *trap { return &trap{skip: write, mishap: crash} }), s.want)
			})
		}
	})
}

func TestALostReplyChangesNoEnding(t *testing.T) {
	explore(t, stories(), func(t *testing.T, s story, write int) {
		expectEnding(t, tell(t, s, func(*world, *life) *trap { return &trap{skip: write, mishap: loseReply} }), s.want)
	})
}

func TestAMachineDeletedAfterAnyCrashLeavesNothing(t *testing.T) {
	explore(t, storiesWhere(func(s story) bool { return s.want.phase != "gone" }), func(t *testing.T, s story, write int) {
		for _, crash := range crashes() {
			t.Run(string(crash), func(t *testing.T) {
				told := tell(t, s, func(w *world, l *life) *trap {
					return &trap{skip: write, mishap: crash, afterwards: func() { w.deleteMachine(l) }}
				})
				expectEnding(t, told, ending{phase: "gone", launched: told.ending.launched})
			})
		}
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
	explore(t, racy, func(t *testing.T, s story, write int) {
		for name, change := range changes {
			t.Run(name, func(t *testing.T) {
				told := tell(t, s, func(w *world, l *life) *trap { return &trap{skip: write, meanwhile: func() { change(w, l) }} })
				if write == 0 && told.conflicts == 0 {
					t.Error("the write did not conflict")
				}
			})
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
