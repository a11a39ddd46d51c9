package diagnosis

import (
	"cmp"
	"slices"
	"time"

	machinev1 "github.com/openshift/api/machine/v1beta1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	v1 "github.com/openshift/machine-api-provider-ibmcloud/pkg/apis/ibmcloudprovider/v1"
	"github.com/openshift/machine-api-provider-ibmcloud/pkg/cloud"
	"github.com/openshift/machine-api-provider-ibmcloud/pkg/lifecycle"
)

// Case is all that was found out about a Machine. Only Now, Policy and the
// Machine in Facts are required.
type Case struct {
	Now    time.Time
	Policy lifecycle.Policy
	Facts  lifecycle.Facts
	// Decision is what the controller would decide now, and Forecast what it
	// would at the join deadline. Without them, what it stored is explained.
	Decision, Forecast *lifecycle.Decision

	Events []corev1.Event
	// Node is the linked Node. NodeGone is set if that is known not to exist.
	Node     *corev1.Node
	NodeGone bool
	// Pods are those that a drain has yet to remove.
	Pods []Pod
	Gaps []string
}

// Pod is a pod on a Node that is being drained.
type Pod struct {
	Namespace, Name string
	Terminating     bool
	// Budget names a disruption budget that forbids its eviction.
	Budget string
}

// policyFor returns the policy that the controller was seen to apply to a
// Machine, or else the fallback.
func policyFor(status *v1.IBMCloudMachineProviderStatus, fallback lifecycle.Policy) lifecycle.Policy {
	deadline, err := time.ParseDuration(status.JoinDeadline)
	if err != nil {
		return fallback
	}
	return lifecycle.Policy{JoinDeadline: deadline, BareMetalJoinDeadline: deadline}
}

func (c *Case) status() *v1.IBMCloudMachineProviderStatus {
	if c.Decision != nil {
		return c.Decision.Status
	}
	return c.Facts.Status
}

// server falls back on what the Machine records of its instance.
func (c *Case) server() *cloud.Server {
	if c.Decision != nil && c.Decision.Err == nil && !c.failed() {
		return c.Decision.Server
	}
	f := &c.Facts
	if f.RecordedID() == "" || f.Status.InstanceState == nil || f.Status.Condition(v1.InstanceLost).Type != "" {
		return nil
	}
	labels := f.Machine.Labels
	profile := cmp.Or(labels[lifecycle.InstanceTypeLabel], f.Spec.Profile)
	server := &cloud.Server{
		ID: f.RecordedID(), State: cloud.State(*f.Status.InstanceState), Profile: profile,
		Location: cloud.Location{Region: cmp.Or(labels[lifecycle.RegionLabel], f.Spec.Region), Kind: cloud.KindOf(profile)},
	}
	for _, address := range f.Machine.Status.Addresses {
		if address.Type == corev1.NodeInternalIP {
			server.Addresses = append(server.Addresses, address.Address)
		}
	}
	return server
}

// standing returns the controller's reason for leaving the Machine as it is.
func (c *Case) standing() (reason, message string) {
	waiting := c.Facts.Status.Condition(v1.Waiting)
	_, refused := obstacleOf(waiting.Reason)
	switch {
	case c.failed() && c.Facts.Machine.DeletionTimestamp == nil:
		return c.failure()
	// Only the controller has tried the step, and only it has its credentials and its network.
	case waiting.Reason != "" && (c.Decision == nil || refused || c.Decision.Step == lifecycle.Launch):
		return waiting.Reason, waiting.Message
	case c.Decision != nil:
		return string(c.Decision.Reason), c.Decision.Message
	case c.Facts.Machine.DeletionTimestamp != nil:
		return "", ""
	default:
		joined := c.Facts.Status.Condition(v1.NodeJoined)
		return joined.Reason, joined.Message
	}
}

func (c *Case) failed() bool {
	return ptr.Deref(c.Facts.Machine.Status.Phase, "") == machinev1.PhaseFailed
}

// failure prefers the provider's words: for a lost instance, the error message
// is the machine controller's own, and says little.
func (c *Case) failure() (reason, message string) {
	if lost := c.Facts.Status.Condition(v1.InstanceLost); lost.Reason != "" {
		return lost.Reason, lost.Message
	}
	message = ptr.Deref(c.Facts.Machine.Status.ErrorMessage, "no reason is recorded")
	for _, event := range slices.Backward(c.Events) {
		if event.Type == corev1.EventTypeWarning && endsLaunch(lifecycle.Reason(event.Reason)) {
			return event.Reason, message
		}
	}
	// Events expire, and the record of a failed instance's removal does not.
	if r := c.Facts.Status.Retirement; r != nil && r.Finished {
		switch r.Cause {
		case v1.RetiredNoCapacity:
			return string(lifecycle.ReasonNoCapacity), message
		case v1.RetiredFailed:
			return string(lifecycle.ReasonInstanceFailed), message
		case v1.RetiredStuck:
		}
	}
	return string(ptr.Deref(c.Facts.Machine.Status.ErrorReason, "")), message
}

// endsLaunch reports whether a Machine without an instance can fail for a reason.
func endsLaunch(reason lifecycle.Reason) bool {
	return slices.Contains([]lifecycle.Reason{
		lifecycle.ReasonInvalidConfiguration, lifecycle.ReasonNameConflict, lifecycle.ReasonNoCapacity,
		lifecycle.ReasonInstanceFailed, lifecycle.ReasonCannotRejoin,
	}, reason)
}

// deadline is zero if it is off.
func (c *Case) deadline() time.Duration {
	kind := cloud.KindOf(c.Facts.Spec.Profile)
	if server := c.server(); server != nil {
		kind = server.Location.Kind
	}
	deadline, _ := c.Policy.Deadline(c.Facts.Machine.Annotations, kind)
	return deadline
}

// dueAt is the end of the join deadline, or zero while that is not counting.
func (c *Case) dueAt() time.Time {
	if since := c.status().RunningSince; since != nil && c.deadline() > 0 {
		return since.Add(c.deadline())
	}
	return time.Time{}
}

func (r reading) retiring() bool {
	retirement, replacement := r.status.Retirement, r.status.Condition(v1.MachineReplacement).Reason
	return (retirement != nil && !retirement.Cancelled) ||
		replacement == v1.MachineReplacementRequested || replacement == v1.MachineReplacementInProgress ||
		r.reason == string(lifecycle.ReasonInstanceStuck) || r.reason == string(lifecycle.ReasonInstanceRetiring)
}

func (r reading) replaced() bool {
	return r.status.Condition(v1.MachineReplacement).Reason == v1.MachineReplacementCompleted
}

// csr returns the newest CSR, unless that is an earlier instance's.
func (r reading) csr() *lifecycle.CSR {
	csr := r.Facts.CSR.Value
	if csr == nil || r.server == nil {
		return nil
	}
	born := r.server.CreatedAt
	if born.IsZero() {
		born = r.machine.CreationTimestamp.Time
		if r.replaced() {
			born = r.status.Condition(v1.MachineReplacement).LastProbeTime.Time
		}
	}
	if csr.CreatedAt.Before(born.Truncate(time.Second)) {
		return nil
	}
	return csr
}

// strayNode returns a Node that looks like the instance's.
func (r reading) strayNode() *lifecycle.Node {
	for _, node := range slices.Concat(r.Facts.NamedNode.Value, r.Facts.Nodes.Value) {
		if node.Resembles(r.machine.Name, r.server) {
			return &node
		}
	}
	return nil
}

func (r reading) windowClosesAt() time.Time {
	return r.machine.CreationTimestamp.Add(lifecycle.ApprovalWindow)
}

func conditionOf(conditions []machinev1.Condition, conditionType machinev1.ConditionType) machinev1.Condition {
	if i := slices.IndexFunc(conditions, func(c machinev1.Condition) bool { return c.Type == conditionType }); i >= 0 {
		return conditions[i]
	}
	return machinev1.Condition{}
}

func readiness(node *corev1.Node) corev1.NodeCondition {
	if i := slices.IndexFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool { return c.Type == corev1.NodeReady }); i >= 0 {
		return node.Status.Conditions[i]
	}
	return corev1.NodeCondition{}
}
