package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"sync"
	"testing"

	providerv1 "github.com/openshift/machine-api-provider-ibmcloud/pkg/apis/ibmcloudprovider/v1"
	"github.com/openshift/machine-api-provider-ibmcloud/test/cluster"
)

// screen is a terminal that a test can read while a command writes to it.
type screen struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (s *screen) Write(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.text.Write(p)
}

func (s *screen) String() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.text.String()
}

func execute(ctx context.Context, out *screen, args ...string) error {
	cmd := newCommand()
	cmd.SetArgs(append([]string{}, args...))
	cmd.SetOut(out)
	cmd.SetErr(out)
	return cmd.ExecuteContext(ctx)
}

func TestTheDemoComesTrueAndShowsTheAnnotation(t *testing.T) {
	var out screen
	if err := execute(t.Context(), &out, "demo"); err != nil {
		t.Fatalf("%v\n%s", err, &out)
	}
	if !strings.Contains(out.String(), providerv1.ReplacementAnnotation) {
		t.Errorf("the timeline lacks the annotation:\n%s", &out)
	}
}

func TestASandboxTakesOrdersFromAnotherTerminalUntilInterrupted(t *testing.T) {
	var out screen
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	running, ended := context.WithCancelCause(t.Context())
	go func() { ended(execute(ctx, &out)) }()
	await := func(pattern string) (match []string) {
		t.Helper()
		err := cluster.Until(running, 3*cluster.Patience, func() error {
			if match = regexp.MustCompile(pattern).FindStringSubmatch(out.String()); match == nil {
				return fmt.Errorf("no %q in:\n%s", pattern, &out)
			}
			return nil
		})
		if err != nil {
			t.Fatal(err)
		}
		return match
	}
	t.Setenv("KUBECONFIG", await(`export KUBECONFIG=(.+)\n`)[1])

	if err := execute(ctx, &screen{}, "outage", "1s"); err != nil {
		t.Error(err)
	}
	await("the outage is over")
	if err := execute(ctx, &screen{}, "stick", "many"); err == nil || !strings.Contains(err.Error(), `"many"`) {
		t.Errorf("a count that is no number: got %v", err)
	}

	interrupt()
	<-running.Done()
	if err := context.Cause(running); !errors.Is(err, context.Canceled) {
		t.Errorf("Ctrl-C: got %v", err)
	}
	if err := execute(t.Context(), &screen{}, "servers"); err == nil || !strings.Contains(err.Error(), "no sandbox answers") {
		t.Errorf("after Ctrl-C: got %v", err)
	}
}
