package main

import (
	"cmp"
	"context"
	"slices"

	machinev1 "github.com/openshift/api/machine/v1beta1"
	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/openshift/machine-api-provider-ibmcloud/pkg/diagnosis"
)

// overview is the result of explain with no argument.
type overview struct {
	Machines int `json:"machines"`
	// Unsettled holds the sets that lack Machines, and the Machines that are not simply Nodes.
	Unsettled []diagnosis.Diagnosis `json:"unsettled"`
	Gaps      []string              `json:"gaps,omitempty"`
}

func newExplain(p *plugin) *cobra.Command {
	var offline bool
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
		ValidArgsFunction: p.completeTargets(""),
		RunE: func(command *cobra.Command, args []string) error {
			return p.explain(command.Context(), args, offline)
		},
	}
	command.Flags().BoolVar(&offline, "offline", false, "Do not call IBM Cloud; go by what the controller has recorded")
	p.addDeadlineFlags(command)
	return command
}

func (p *plugin) explain(ctx context.Context, args []string, offline bool) error {
	wanted, err := parseTarget(args)
	if err != nil && len(args) > 0 {
		return err
	}
	cluster, found, err := p.connect(ctx)
	if err != nil {
		return err
	}
	options := diagnosis.Options{Policy: p.policy, Commands: p.commands(), Clock: p.clock, Now: p.clock.Now()}
	if !offline {
		options.Cloud = new(p.cloudOptions())
	}
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	investigator := diagnosis.NewInvestigator(ctx, cluster, options)

	if len(args) == 0 {
		result := survey(ctx, investigator, found)
		return p.print(ctx, result, func(out *page) { out.overview(result, p.commands(), options.Now) })
	}
	machine, set, err := found.find(wanted, p.namespace())
	if err != nil {
		return err
	}
	var d diagnosis.Diagnosis
	if set != nil {
		d = investigator.Set(ctx, set, investigator.Machines(ctx, diagnosis.Members(set, found.machines)))
	} else {
		d = investigator.Machines(ctx, []machinev1.Machine{*machine})[0]
	}
	return p.print(ctx, d, func(out *page) { out.diagnosis(d, options.Now) })
}

func survey(ctx context.Context, investigator *diagnosis.Investigator, found fleet) overview {
	result := overview{Machines: len(found.machines), Unsettled: []diagnosis.Diagnosis{}}
	bySet := map[types.UID][]diagnosis.Diagnosis{}
	for i, d := range investigator.Machines(ctx, found.machines) {
		if owner := metav1.GetControllerOf(&found.machines[i]); owner != nil {
			bySet[owner.UID] = append(bySet[owner.UID], d)
		}
		if d.Outlook != diagnosis.Settled {
			result.Unsettled = append(result.Unsettled, d)
		}
		result.Gaps = append(result.Gaps, d.Gaps...)
	}
	for i, set := range found.sets {
		if d := investigator.Set(ctx, &found.sets[i], bySet[set.UID]); d.Verdict == diagnosis.NoMachine && d.Outlook != diagnosis.Settled {
			d.Machines = nil
			result.Unsettled = append(result.Unsettled, d)
		}
	}
	sortByUrgency(result.Unsettled)
	result.Gaps = distinct(result.Gaps)
	return result
}

func sortByUrgency(diagnoses []diagnosis.Diagnosis) {
	slices.SortStableFunc(diagnoses, func(a, b diagnosis.Diagnosis) int {
		return cmp.Or(cmp.Compare(diagnosis.Urgency(b), diagnosis.Urgency(a)), cmp.Compare(a.Name, b.Name))
	})
}

// print writes a result in the form that was asked for. After an interrupt
// every read has failed, and the result would mislead.
func (p *plugin) print(ctx context.Context, result any, asText func(*page)) error {
	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case p.format != "":
		return p.encode(result)
	default:
		asText(newPage(p.Out))
		return nil
	}
}
