// Package wait is the command that follows MachineSets until their Machines have joined.
package wait

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	machinev1 "github.com/openshift/api/machine/v1beta1"
	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/openshift/machine-api-provider-ibmcloud/internal/cli"
	"github.com/openshift/machine-api-provider-ibmcloud/internal/cli/explain"
	"github.com/openshift/machine-api-provider-ibmcloud/internal/cli/output"
	"github.com/openshift/machine-api-provider-ibmcloud/pkg/diagnosis"
	"github.com/openshift/machine-api-provider-ibmcloud/pkg/lifecycle"
)

const pollEvery = 2 * time.Second

// outcome is how a wait ends.
type outcome string

const (
	stillComing outcome = ""
	allJoined   outcome = "Joined"
	neverJoins  outcome = "Never"
	timedOut    outcome = "TimedOut"
)

// Result is the state of a set, and the result of wait.
type Result struct {
	Outcome  outcome                 `json:"outcome"`
	Replicas int                     `json:"replicas"`
	Stages   map[diagnosis.Stage]int `json:"stages"`
	// Waiting holds the Machines that have not joined, and the set if it cannot make them.
	Waiting []diagnosis.Diagnosis `json:"waiting"`
}

// New returns the command.
func New(env *cli.Env) *cobra.Command {
	var timeout time.Duration
	var deadlines cli.Deadlines
	command := &cobra.Command{
		Use:   "wait machineset/NAME",
		Short: "Follow a MachineSet until all its Machines have joined",
		Long: `Follow a MachineSet stage by stage.

Exits 0 when all its Machines have joined, 1 as soon as one never can, and 2 when
time runs out while they are still coming.`,
		Example: `  oc -n openshift-machine-api scale machinesets.machine.openshift.io demo-7xq2m-worker-1 --replicas=10
  oc ibmcloud wait machineset/demo-7xq2m-worker-1

  # Look once
  oc ibmcloud wait machineset/demo-7xq2m-worker-1 --timeout=0`,
		Args:              cobra.MaximumNArgs(2),
		ValidArgsFunction: env.CompleteTargets(cli.SetKind),
		RunE: func(command *cobra.Command, args []string) error {
			wanted, err := cli.ParseTarget(args)
			switch {
			case err != nil || wanted.Kind == cli.MachineKind:
				return errors.New("wait follows one MachineSet: write machineset/NAME")
			case timeout < 0:
				return fmt.Errorf("--timeout is %s: give a positive duration, or 0 to look once", timeout)
			case !command.Flags().Changed("timeout"):
				return wait(command.Context(), env, deadlines.Policy, wanted.Name, nil)
			default:
				return wait(command.Context(), env, deadlines.Policy, wanted.Name, &timeout)
			}
		},
	}
	command.Flags().DurationVar(&timeout, "timeout", 0, "How long to wait; 0 looks once (default: enough for one replacement under the deadlines in force)")
	deadlines.AddFlags(command)
	return command
}

// wait reads only the cluster, and so costs the cloud nothing.
func wait(ctx context.Context, env *cli.Env, policy lifecycle.Policy, name string, timeout *time.Duration) error {
	cluster, found, err := env.Connect(ctx)
	if err != nil {
		return err
	}
	_, set, err := found.Find(cli.Target{Kind: cli.SetKind, Name: name})
	if err != nil {
		return err
	}

	log := &waitLog{Page: env.Progress(), start: env.Clock.Now(), told: map[string]string{}}
	members := diagnosis.Members(set, found.Machines)
	for first := true; ; first = false {
		now, limit := env.Clock.Now(), diagnosis.TimeToJoin(set, members, policy)
		if timeout != nil {
			limit = *timeout
		}
		if first && limit > 0 {
			log.Line(output.Plain, "Waiting up to %s for machineset/%s.", diagnosis.Span(limit), name)
		}
		state := progressOf(set, diagnose(ctx, env, policy, cluster, members, now), env.Commands())
		log.update(state, err, now)

		left := limit - now.Sub(log.start)
		switch {
		case state.Outcome != stillComing:
			return conclude(env, state, log)
		case left <= 0 && err != nil:
			return err
		case left <= 0:
			state.Outcome = timedOut
			return conclude(env, state, log)
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-env.Clock.After(min(pollEvery, left)):
		}
		// An API server may restart during a long wait, so a failed read ends nothing.
		set, members, err = reread(ctx, env, cluster, set, members)
	}
}

// reread returns what it was given if the cluster cannot be read.
func reread(ctx context.Context, env *cli.Env, cluster client.Reader, set *machinev1.MachineSet, members []machinev1.Machine) (*machinev1.MachineSet, []machinev1.Machine, error) {
	fresh := &machinev1.MachineSet{}
	if err := cluster.Get(ctx, client.ObjectKeyFromObject(set), fresh); apierrors.IsNotFound(err) {
		set.DeletionTimestamp = new(metav1.NewTime(env.Clock.Now()))
		return set, nil, nil
	} else if err != nil {
		return set, members, cli.Unreadable("cannot read the MachineSet: %w", err)
	}
	var machines machinev1.MachineList
	if err := cluster.List(ctx, &machines, client.InNamespace(set.Namespace), client.MatchingLabels(fresh.Spec.Selector.MatchLabels)); err != nil {
		return set, members, cli.Unreadable("cannot list the Machines: %w", err)
	}
	return fresh, diagnosis.Members(fresh, machines.Items), nil
}

// diagnose goes by what the controller records, which is cheap, but gives up on
// a Machine only as explain would: the controller may not be allowed to see its CSR.
func diagnose(ctx context.Context, env *cli.Env, policy lifecycle.Policy, cluster client.Reader, members []machinev1.Machine, now time.Time) []diagnosis.Diagnosis {
	investigator := diagnosis.NewInvestigator(ctx, cluster, diagnosis.Options{Policy: policy, Commands: env.Commands(), Clock: env.Clock, Now: now})
	var all []diagnosis.Diagnosis
	var doomed []machinev1.Machine
	for i := range members {
		if d := diagnosis.Diagnose(diagnosis.Recorded(&members[i], policy, now), env.Commands()); d.Outlook == diagnosis.Final {
			doomed = append(doomed, members[i])
		} else {
			all = append(all, d)
		}
	}
	return append(all, investigator.Machines(ctx, doomed)...)
}

func progressOf(set *machinev1.MachineSet, all []diagnosis.Diagnosis, commands diagnosis.Commands) Result {
	state := Result{Replicas: diagnosis.Replicas(set), Stages: map[diagnosis.Stage]int{}, Waiting: []diagnosis.Diagnosis{}}
	for _, d := range all {
		if state.Stages[d.Stage]++; d.Stage != diagnosis.StageJoined && d.Stage != diagnosis.StageDeleting {
			state.Waiting = append(state.Waiting, d)
		}
	}
	present := len(all) - state.Stages[diagnosis.StageDeleting]
	if whole := diagnosis.DiagnoseSet(set, all, nil, commands); present < state.Replicas {
		whole.Machines = nil
		state.Waiting = append(state.Waiting, whole)
	}
	explain.SortByUrgency(state.Waiting)

	switch {
	case present > state.Replicas:
		// The set is shrinking, and the Machine that cannot join may be among those to go.
	case len(state.Waiting) == 0:
		state.Outcome = allJoined
	case state.Waiting[0].Outlook == diagnosis.Final:
		state.Outcome = neverJoins
	}
	return state
}

func conclude(env *cli.Env, state Result, log *waitLog) error {
	if env.Format != "" {
		if err := env.Encode(state); err != nil {
			return err
		}
	}
	if state.Outcome == allJoined {
		log.Line(output.Green, "Done: %s joined.", diagnosis.Count(state.Replicas, "Machine"))
		return nil
	}
	log.Blank()
	code := cli.ExitTimedOut
	if state.Outcome == neverJoins {
		code = cli.ExitNo
		explain.PrintCaution(log.Page, state.Waiting)
		log.Paragraph(output.Red, "Cannot join:", state.Waiting[0].Name+": "+state.Waiting[0].Summary)
		log.Notes("Note:", state.Waiting[0].Gaps)
	} else {
		log.Line(output.Yellow, "Timed out with %d of %s joined.", state.Stages[diagnosis.StageJoined], diagnosis.Count(state.Replicas, "Machine"))
		if len(state.Waiting) > 0 {
			explain.PrintCaution(log.Page, state.Waiting)
			explain.PrintVerdicts(log.Page, state.Waiting, env.Clock.Now())
		}
	}
	switch {
	case len(state.Waiting) == 0:
	case state.Waiting[0].Verdict == diagnosis.NoMachine:
		log.Next(state.Waiting[0].Next...)
	default:
		log.Next(env.Commands().Explain(state.Waiting[0]))
	}
	return cli.Exit(code)
}

// waitLog prints a line for each change, which suits a terminal and a CI log alike.
type waitLog struct {
	*output.Page
	start time.Time
	// last is the last line of counts, and told the last verdict on each Machine.
	last string
	told map[string]string
}

func (l *waitLog) update(state Result, readErr error, now time.Time) {
	stamp := fmt.Sprintf("%7s", now.Sub(l.start).Truncate(time.Second))
	counts := []string{fmt.Sprintf("%d/%d joined", state.Stages[diagnosis.StageJoined], state.Replicas)}
	for _, stage := range []diagnosis.Stage{
		diagnosis.StageRequested, diagnosis.StageProvisioning, diagnosis.StageBooting,
		diagnosis.StageReplacing, diagnosis.StageFailed, diagnosis.StageDeleting,
	} {
		if n := state.Stages[stage]; n > 0 {
			counts = append(counts, fmt.Sprintf("%d %s", n, strings.ToLower(string(stage))))
		}
	}
	line := strings.Join(counts, ", ")
	if readErr != nil {
		line = "trying again: " + readErr.Error()
	}
	if line != l.last {
		l.last = line
		l.Line(output.Plain, "%s  %s", stamp, line)
	}

	routine := []diagnosis.Verdict{diagnosis.NoMachine, diagnosis.NotSeen, diagnosis.Launching, diagnosis.Booting}
	for _, d := range state.Waiting {
		quiet := d.Outlook == diagnosis.Final || (d.Outlook == diagnosis.InProgress && slices.Contains(routine, d.Verdict))
		if quiet || l.told[d.Name] == string(d.Verdict) {
			continue
		}
		l.told[d.Name] = string(d.Verdict)
		explain.PrintCaution(l.Page, []diagnosis.Diagnosis{d})
		l.Line(output.StyleOf(d.Outlook), "%s  %s: %s: %s", stamp, d.Name, d.Verdict, d.Summary)
	}
}
