// Package explain is the command that says why a Machine has no Node, or does not go away.
package explain

import (
	"cmp"
	"context"
	"slices"

	machinev1 "github.com/openshift/api/machine/v1beta1"
	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/openshift/machine-api-provider-ibmcloud/internal/cli"
	"github.com/openshift/machine-api-provider-ibmcloud/internal/cli/output"
	"github.com/openshift/machine-api-provider-ibmcloud/pkg/diagnosis"
	"github.com/openshift/machine-api-provider-ibmcloud/pkg/lifecycle"
)

// Overview is the result of explain with no argument.
type Overview struct {
	Machines int `json:"machines"`
	// Unsettled holds the sets that lack Machines, and the Machines that are not simply Nodes.
	Unsettled []diagnosis.Diagnosis `json:"unsettled"`
	Gaps      []string              `json:"gaps,omitempty"`
}

// New returns the command.
func New(env *cli.Env) *cobra.Command {
	var offline bool
	var deadlines cli.Deadlines
	command := &cobra.Command{
		Use:   "explain [machine/NAME | machineset/NAME]",
		Short: "Say why a Machine has no Node, or does not go away",
		Long: `List every Machine that is not settled, or for one give a verdict, a timeline,
the evidence and the command to run next.`,
		Example: `  # What is not settled?
  oc ibmcloud explain

  # One Machine in full, and one set
  oc ibmcloud explain machine/demo-7xq2m-worker-1-x4k9p
  oc ibmcloud explain machineset/demo-7xq2m-worker-1

  # The Machines that need a person
  oc ibmcloud explain -o json | jq -r '.unsettled[] | select(.outlook != "InProgress").name'`,
		Args:              cobra.MaximumNArgs(2),
		ValidArgsFunction: env.CompleteTargets(""),
		RunE: func(command *cobra.Command, args []string) error {
			return explain(command.Context(), env, args, offline, deadlines.Policy)
		},
	}
	command.Flags().BoolVar(&offline, "offline", false, "Do not call IBM Cloud; go by what the controller has recorded")
	deadlines.AddFlags(command)
	return command
}

func explain(ctx context.Context, env *cli.Env, args []string, offline bool, policy lifecycle.Policy) error {
	wanted, err := cli.ParseTarget(args)
	if err != nil && len(args) > 0 {
		return err
	}
	cluster, found, err := env.Connect(ctx)
	if err != nil {
		return err
	}
	options := diagnosis.Options{Policy: policy, Commands: env.Commands(), Clock: env.Clock, Now: env.Clock.Now()}
	if !offline {
		options.Cloud = new(env.CloudOptions())
	}
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	investigator := diagnosis.NewInvestigator(ctx, cluster, options)

	if len(args) == 0 {
		result := survey(ctx, investigator, found)
		return env.Print(ctx, result, func(out *output.Page) { printOverview(out, result, env.Commands(), options.Now) })
	}
	machine, set, err := found.Find(wanted)
	if err != nil {
		return err
	}
	var d diagnosis.Diagnosis
	if set != nil {
		d = investigator.Set(ctx, set, investigator.Machines(ctx, diagnosis.Members(set, found.Machines)))
	} else {
		d = investigator.Machines(ctx, []machinev1.Machine{*machine})[0]
	}
	return env.Print(ctx, d, func(out *output.Page) { printDiagnosis(out, d, options.Now) })
}

func survey(ctx context.Context, investigator *diagnosis.Investigator, found cli.Fleet) Overview {
	result := Overview{Machines: len(found.Machines), Unsettled: []diagnosis.Diagnosis{}}
	bySet := map[types.UID][]diagnosis.Diagnosis{}
	for i, d := range investigator.Machines(ctx, found.Machines) {
		if owner := metav1.GetControllerOf(&found.Machines[i]); owner != nil {
			bySet[owner.UID] = append(bySet[owner.UID], d)
		}
		if d.Outlook != diagnosis.Settled {
			result.Unsettled = append(result.Unsettled, d)
		}
		result.Gaps = append(result.Gaps, d.Gaps...)
	}
	for i, set := range found.Sets {
		if d := investigator.Set(ctx, &found.Sets[i], bySet[set.UID]); d.Verdict == diagnosis.NoMachine && d.Outlook != diagnosis.Settled {
			d.Machines = nil
			result.Unsettled = append(result.Unsettled, d)
		}
	}
	SortByUrgency(result.Unsettled)
	result.Gaps = cli.Distinct(result.Gaps)
	return result
}

func SortByUrgency(diagnoses []diagnosis.Diagnosis) {
	slices.SortStableFunc(diagnoses, func(a, b diagnosis.Diagnosis) int {
		return cmp.Or(cmp.Compare(diagnosis.Urgency(b), diagnosis.Urgency(a)), cmp.Compare(a.Name, b.Name))
	})
}
