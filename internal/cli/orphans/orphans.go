// Package orphans is the command that lists what the cluster pays for and no Machine claims.
package orphans

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	machinev1 "github.com/openshift/api/machine/v1beta1"
	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/openshift/machine-api-provider-ibmcloud/internal/cli"
	"github.com/openshift/machine-api-provider-ibmcloud/internal/cli/output"
	"github.com/openshift/machine-api-provider-ibmcloud/pkg/cloud"
	"github.com/openshift/machine-api-provider-ibmcloud/pkg/connection"
	"github.com/openshift/machine-api-provider-ibmcloud/pkg/diagnosis"
	"github.com/openshift/machine-api-provider-ibmcloud/pkg/lifecycle"
	"github.com/openshift/machine-api-provider-ibmcloud/pkg/orphans"
)

type Report struct {
	// Searched counts the servers that were looked at.
	Searched int      `json:"searched"`
	Orphans  []orphan `json:"orphans"`
	Gaps     []string `json:"gaps,omitempty"`
}

type orphan struct {
	ID        string      `json:"id"`
	Name      string      `json:"name"`
	Kind      cloud.Kind  `json:"kind"`
	State     cloud.State `json:"state"`
	Profile   string      `json:"profile"`
	Zone      string      `json:"zone"`
	CreatedAt time.Time   `json:"createdAt"`
	// Node is set if the server is still one of the cluster's Nodes.
	Node string `json:"node,omitempty"`
	// Command is commented out unless the server is known to be safe to remove.
	Command string `json:"command"`
	// Advice is what to know before running the command.
	Advice []string `json:"advice,omitempty"`
}

// guard disarms the command itself, because scripts run what any format holds.
func (o *orphan) guard(advice string) {
	o.Command = "# " + strings.TrimPrefix(o.Command, "# ")
	o.Advice = append(o.Advice, advice)
}

// place is a part of the cloud in which the cluster has, or would have, servers.
type place struct {
	connection *connection.Connection
	location   cloud.Location
}

// New returns the command.
func New(env *cli.Env) *cobra.Command {
	var bareMetal bool
	command := &cobra.Command{
		Use:   "orphans",
		Short: "List the cluster's instances that no Machine claims",
		Long: `List the instances that carry this cluster's tag and that no Machine claims,
with the command that would delete each. Nothing is deleted.`,
		Example: `  oc ibmcloud orphans

  # Their ids alone
  oc ibmcloud orphans -o json | jq -r '.orphans[].id'`,
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE:              func(command *cobra.Command, _ []string) error { return run(command.Context(), env, bareMetal) },
	}
	command.Flags().BoolVar(&bareMetal, "bare-metal", false, "Search bare metal servers even if no Machine or MachineSet has such a profile")
	return command
}

func run(ctx context.Context, env *cli.Env, bareMetal bool) error {
	cluster, found, err := env.Connect(ctx)
	if err != nil {
		return err
	}
	report := &Report{Orphans: []orphan{}}
	once := diagnosis.ReadOnce(cluster)
	clusterID, doubt := orphans.ClusterID(ctx, once, found.Machines)
	if clusterID == "" {
		return cli.Unreadable("%w", doubt)
	}
	for _, id := range orphans.LabelledIDs(found.Machines) {
		if !strings.EqualFold(id, clusterID) {
			report.Gaps = append(report.Gaps, fmt.Sprintf("some Machines are labelled for cluster %q, not %q; servers with that tag are left out, as they may be another cluster's", id, clusterID))
		}
	}
	places := findPlaces(ctx, env, once, found, bareMetal, report)
	servers := make([][]cloud.Server, len(places))
	for i, place := range places {
		if servers[i], _, err = place.connection.Servers(ctx, place.location); err != nil {
			report.Gaps = append(report.Gaps, "cannot list the servers: "+err.Error())
		}
		report.Searched += len(servers[i])
	}
	// Only Machines that were read after the servers can show a server to be unclaimed.
	if found, err = env.ReadFleet(ctx, cluster); err != nil {
		return err
	}

	finder := orphans.NewFinder(env.Clock, orphans.Options{})
	for i, place := range places {
		result := finder.Find(ctx, orphans.Search{ClusterID: clusterID, Servers: servers[i], Machines: found.Machines, Tags: place.connection})
		if !result.Complete() {
			report.Gaps = append(report.Gaps, fmt.Sprintf("the tags of %s are unknown: %v", diagnosis.Count(result.Unchecked, "server"), result.Err))
		}
		for _, s := range result.Orphans {
			command, advice := diagnosis.RemovalCommand(&s)
			report.Orphans = append(report.Orphans, orphan{
				ID: s.ID, Name: s.Name, Kind: s.Location.Kind, State: s.State, Profile: s.Profile, Zone: s.Zone,
				CreatedAt: s.CreatedAt.UTC(), Command: command, Advice: advice,
			})
		}
	}
	if doubt != nil {
		report.doubt(doubt.Error(), "it may be another cluster's")
	}
	report.markNodes(ctx, cluster)
	report.Gaps = cli.Distinct(report.Gaps)

	if err := env.Print(ctx, report, func(out *output.Page) { printReport(out, report, env.Clock.Now()) }); err != nil || len(report.Gaps) == 0 {
		return err
	}
	return cli.Exit(cli.ExitUnreadable)
}

// places returns where the Machines are and where the sets would put new ones.
func findPlaces(ctx context.Context, env *cli.Env, cluster client.Reader, found cli.Fleet, bareMetal bool, report *Report) []place {
	machines := slices.Clone(found.Machines)
	for _, set := range found.Sets {
		machines = append(machines, machinev1.Machine{Spec: set.Spec.Template.Spec})
	}
	connector := connection.New(cluster, env.CloudOptions())
	var places []place
	for i := range machines {
		at, err := locate(ctx, connector, env.Namespace(), lifecycle.NewFacts(&machines[i], true))
		if err != nil {
			// A spec that names no place has put no server there.
			if failure := cloud.AsError(err); failure.Class != cloud.Invalid {
				report.Gaps = append(report.Gaps, "cannot read IBM Cloud: "+failure.Message)
			}
			if cloud.AsError(err).Reason == cloud.ReasonUnavailable {
				break
			}
			continue
		}
		kinds := []cloud.Kind{cloud.Virtual, at.location.Kind}
		if bareMetal {
			kinds = append(kinds, cloud.BareMetal)
		}
		for _, at.location.Kind = range kinds {
			if !slices.ContainsFunc(places, func(known place) bool { return known.location == at.location }) {
				places = append(places, at)
			}
		}
	}
	if len(places) == 0 && len(report.Gaps) == 0 {
		report.Gaps = append(report.Gaps, "no Machine or MachineSet in namespace "+env.Namespace()+" names a VPC and a resource group to search")
	}
	return places
}

func locate(ctx context.Context, connector *connection.Connector, namespace string, facts lifecycle.Facts) (at place, err error) {
	location, recorded := facts.RecordedLocation()
	secret := ptr.Deref(facts.Spec.CredentialsSecret, corev1.LocalObjectReference{}).Name
	if at.connection, err = connector.Connect(ctx, namespace, secret, cmp.Or(location.Region, facts.Spec.Region)); err != nil {
		return at, err
	}
	if at.location = location; !recorded {
		at.location, err = at.connection.Blueprints.Locate(ctx, facts.Spec)
	}
	return at, err
}

// markNodes finds the orphans that still run pods, as one does whose Machine
// had its finalizer removed by hand.
func (r *Report) markNodes(ctx context.Context, cluster client.Reader) {
	if len(r.Orphans) == 0 {
		return
	}
	var nodes corev1.NodeList
	if err := cluster.List(ctx, &nodes); err != nil {
		r.doubt("cannot tell whether an orphan is still a Node: "+err.Error(), "it may still be a Node")
		return
	}
	for i := range r.Orphans {
		o := &r.Orphans[i]
		for _, node := range nodes.Items {
			if node.Name == o.Name || strings.HasSuffix(node.Spec.ProviderID, "/"+o.ID) {
				o.Node = node.Name
				o.guard("it is still Node " + o.Node + ": drain it first, and if it is control plane, check the etcd quorum and take a backup")
			}
		}
	}
}

// doubt records a gap that leaves no orphan safe to remove.
func (r *Report) doubt(gap, advice string) {
	r.Gaps = append(r.Gaps, gap)
	for i := range r.Orphans {
		r.Orphans[i].guard(advice)
	}
}

func printReport(p *output.Page, report *Report, now time.Time) {
	if len(report.Orphans) == 0 {
		p.Line(output.Plain, "Found no orphans among %s.", diagnosis.Count(report.Searched, "server"))
		p.Notes("Incomplete:", report.Gaps)
		return
	}
	rows := [][]output.Cell{output.Cells(output.Bold, "NAME", "ID", "STATE", "PROFILE", "ZONE", "AGE")}
	var steps []diagnosis.Step
	for _, o := range report.Orphans {
		rows = append(rows, output.Cells(output.Plain, o.Name, o.ID, string(o.State), o.Profile, o.Zone, diagnosis.Span(now.Sub(o.CreatedAt))))
		steps = append(steps, diagnosis.Step{Why: strings.Join(append([]string{o.Name}, o.Advice...), "; "), Command: o.Command})
	}
	p.Table("", rows)
	p.Notes("Incomplete:", report.Gaps)
	p.Heading("Nothing was deleted. To delete one that you are sure of:")
	p.Steps(steps...)
}
