package lifecycle

import (
	"slices"
	"testing"
)

func TestACallerThatKnowsOnlyTheFirstNeedsIsAskedNoOther(t *testing.T) {
	first := []Need{
		NeedServer, NeedNamesakes, NeedHealthChecks, NeedLiveMachine, NeedLiveServer, NeedLiveNamesakes,
		NeedRivals, NeedUserData, NeedPlan, NeedNamedNode, NeedNodes, NeedCSR,
	}
	for want, prepare := range map[Reason]func(*testing.T) *scene{
		ReasonLaunching:       newMachine,
		ReasonInstanceStuck:   stuck,
		ReasonInstanceMissing: func(t *testing.T) *scene { s := stuck(t); s.servers = nil; return s },
		ReasonDeletingInstance: func(t *testing.T) *scene {
			s := booted(t)
			s.servers[0].DataVolumes = []string{"data"}
			s.deleteMachine()
			return s
		},
	} {
		s := prepare(t)
		s.firstNeedsOnly = true
		for _, ask := range []func(){func() { s.exists() }, func() { s.decide() }} {
			if ask(); slices.ContainsFunc(s.asked, func(n Need) bool { return !slices.Contains(first, n) }) {
				t.Errorf("%s: asked for %v", want, s.asked)
			}
		}
		if got := s.decide().Reason; got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
