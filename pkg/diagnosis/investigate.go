package diagnosis

import (
	"context"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	machinev1 "github.com/openshift/api/machine/v1beta1"
	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/openshift/machine-api-provider-ibmcloud/pkg/apis/ibmcloudprovider/v1"
	"github.com/openshift/machine-api-provider-ibmcloud/pkg/cloud"
	"github.com/openshift/machine-api-provider-ibmcloud/pkg/connection"
	"github.com/openshift/machine-api-provider-ibmcloud/pkg/inventory"
	"github.com/openshift/machine-api-provider-ibmcloud/pkg/lifecycle"
	"github.com/openshift/machine-api-provider-ibmcloud/pkg/observe"
)

const machinesAtOnce = 8

// Options configure an Investigator.
type Options struct {
	// Policy is for the Machines that do not record their join deadline.
	Policy   lifecycle.Policy
	Commands Commands
	// Cloud is nil if the cloud is not to be asked.
	Cloud *connection.Options
	Clock clock.Clock
	// Now is the moment that the diagnoses speak from.
	Now time.Time
}

// Investigator diagnoses Machines as they are at one moment: it reads nothing twice.
type Investigator struct {
	options  Options
	cluster  client.Reader
	observer *observe.Observer
	// outage saves every further Machine a time-out.
	outage atomic.Pointer[cloud.Error]
}

// NewInvestigator returns an Investigator whose work ends with ctx.
func NewInvestigator(ctx context.Context, cluster client.Reader, options Options) *Investigator {
	cluster = ReadOnce(cluster)
	observer := &observe.Observer{Cached: cluster, Live: cluster, Clock: options.Clock}
	if options.Cloud != nil {
		observer.Connector = connection.New(cluster, *options.Cloud)
		observer.Inventory = inventory.NewRegistry(ctx, options.Clock, func(types.NamespacedName) {})
	}
	return &Investigator{options: options, cluster: cluster, observer: observer}
}

// Machines diagnoses Machines that were just read, and keeps their order.
func (i *Investigator) Machines(ctx context.Context, machines []machinev1.Machine) []Diagnosis {
	diagnoses := make([]Diagnosis, len(machines))
	var group errgroup.Group
	group.SetLimit(machinesAtOnce)
	for n := range machines {
		group.Go(func() error {
			diagnoses[n] = Diagnose(i.investigate(ctx, &machines[n]), i.options.Commands)
			return nil
		})
	}
	_ = group.Wait() // What cannot be read is a gap.
	return diagnoses
}

// Set diagnoses a set, given the diagnoses of its Machines.
func (i *Investigator) Set(ctx context.Context, set *machinev1.MachineSet, machines []Diagnosis) Diagnosis {
	events, gaps := i.events(ctx, set)
	d := DiagnoseSet(set, machines, events, i.options.Commands)
	d.Gaps = gaps
	return d
}

// Recorded returns the case of a Machine that rests on the Machine alone.
func Recorded(machine *machinev1.Machine, fallback lifecycle.Policy, now time.Time) *Case {
	facts := lifecycle.NewFacts(machine, true)
	return &Case{Now: now, Policy: policyFor(facts.Status, fallback), Facts: facts}
}

func (i *Investigator) investigate(ctx context.Context, machine *machinev1.Machine) *Case {
	c := Recorded(machine, i.options.Policy, i.options.Now)
	seen := &observe.Observation{Facts: c.Facts}
	c.Events, c.Gaps = i.events(ctx, machine)
	if i.options.Cloud != nil {
		i.consultCloud(ctx, c, seen)
	}

	needs := []lifecycle.Need{lifecycle.NeedUserData}
	if machine.Status.NodeRef != nil {
		i.readNode(ctx, c, machine)
	} else if machine.DeletionTimestamp == nil && c.server() != nil {
		needs = append(needs, lifecycle.NeedNodes, lifecycle.NeedCSR, lifecycle.NeedHealthChecks)
	}
	for _, need := range needs {
		_ = i.observer.Gather(ctx, seen, need) // A failed read is stored in its fact.
	}
	for _, err := range []*cloud.Error{seen.Nodes.Err, seen.CSR.Err, seen.HealthChecks.Err} {
		if err != nil {
			c.Gaps = append(c.Gaps, err.Message)
		}
	}
	c.Facts = seen.Facts
	return c
}

// consultCloud adds the controller's decisions to a case, unless they would
// rest on less than the controller can see.
func (i *Investigator) consultCloud(ctx context.Context, c *Case, seen *observe.Observation) {
	decision := lifecycle.Decision{Err: i.outage.Load()}
	if decision.Err == nil {
		decision = i.decide(ctx, seen, c.Policy, c.Now)
	}
	fallBack := func(because string) {
		c.Gaps = append(c.Gaps, "going by what the controller has recorded, because "+because)
	}
	recorded, ownKey := c.Facts.Status, i.options.Cloud.APIKey != ""
	switch err := decision.Err; {
	case err != nil && err.Reason == cloud.ReasonUnavailable:
		i.outage.Store(err)
		fallBack(err.Message)
	case err != nil && string(err.Reason) == recorded.Condition(v1.Waiting).Reason:
		// The controller is held up by the same, so the verdict says it.
	case err != nil && seen.Connection == nil && err.Class != cloud.Invalid && !ownKey:
		fallBack(err.Message + " (IBMCLOUD_API_KEY can stand in for the secret)")
	case err != nil:
		fallBack(err.Message)
	case decision.Step == lifecycle.Fail && !c.failed() && ownKey:
		fallBack("your API key may see less than the controller's: " + decision.Message)
	case seen.CSR.Err != nil && recorded.Condition(v1.NodeJoined).Reason == string(lifecycle.ReasonCSRPending):
		// The controller may list CSRs, and this user may not.
	default:
		c.Decision = &decision
		if decision.Reason != lifecycle.ReasonWaitingForNode {
			return
		}
		if forecast := i.decide(ctx, seen, c.Policy, decision.WakeAt); forecast.Err == nil {
			c.Forecast = &forecast
		}
	}
}

// decide is the observer's loop, for any policy and time.
func (i *Investigator) decide(ctx context.Context, seen *observe.Observation, policy lifecycle.Policy, at time.Time) lifecycle.Decision {
	for {
		decision := lifecycle.Decide(&seen.Facts, policy, at)
		switch {
		case decision.Need == "":
			return decision
		case decision.Need == lifecycle.NeedLiveServer && len(seen.Server.Value.Found) > 0:
			// The listing is moments old, and nothing is done on the strength of it.
			seen.Server.Value.Live = true
		default:
			if err := i.observer.Gather(ctx, seen, decision.Need); err != nil {
				return lifecycle.Decision{Err: cloud.AsError(err)}
			}
		}
	}
}

// events returns the events about an object, oldest first, or else a gap.
func (i *Investigator) events(ctx context.Context, about client.Object) (events []corev1.Event, gaps []string) {
	var list corev1.EventList
	if err := i.cluster.List(ctx, &list, client.InNamespace(about.GetNamespace())); err != nil {
		return nil, []string{gap("events", err)}
	}
	for _, event := range list.Items {
		if event.InvolvedObject.UID == about.GetUID() {
			events = append(events, event)
		}
	}
	slices.SortStableFunc(events, func(a, b corev1.Event) int { return a.LastTimestamp.Compare(b.LastTimestamp.Time) })
	return events, nil
}

func (i *Investigator) readNode(ctx context.Context, c *Case, machine *machinev1.Machine) {
	var nodes corev1.NodeList
	if err := i.cluster.List(ctx, &nodes); err != nil {
		c.Gaps = append(c.Gaps, gap("Nodes", err))
	} else if n := slices.IndexFunc(nodes.Items, func(n corev1.Node) bool { return n.Name == machine.Status.NodeRef.Name }); n >= 0 {
		c.Node = &nodes.Items[n]
	} else {
		c.NodeGone = true
	}
	if draining(machine) {
		var gaps []string
		c.Pods, gaps = podsToDrain(ctx, i.cluster, machine.Status.NodeRef.Name)
		c.Gaps = append(c.Gaps, gaps...)
	}
}

func gap(what string, err error) string {
	if apierrors.IsForbidden(err) {
		return fmt.Sprintf("not allowed to read the %s from the cluster; check the RBAC rules", what)
	}
	return fmt.Sprintf("cannot read the %s from the cluster", what)
}
