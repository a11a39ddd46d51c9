package diagnosis

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	v1 "github.com/openshift/machine-api-provider-ibmcloud/pkg/apis/ibmcloudprovider/v1"
	"github.com/openshift/machine-api-provider-ibmcloud/pkg/cloud"
	"github.com/openshift/machine-api-provider-ibmcloud/pkg/lifecycle"
)

const (
	// An instance that is silent for one part in suspectAfter of its deadline
	// is called stuck: five minutes, by default. The controller waits for all of it.
	suspectAfter = 3
	// handover is how long the cluster normally takes over a CSR, a new Node or a remediation.
	handover = time.Minute
)

// judgeJoining is for a Machine that has its instance and no Node yet. It goes
// back from the last step of a join, to the furthest that there is a sign of.
func (r reading) judgeJoining() Diagnosis {
	reason := lifecycle.Reason(r.reason)
	switch node, csr := r.strayNode(), r.csr(); {
	case r.server.State != cloud.Running && !r.server.State.InMotion():
		return r.judgeNotRunning()
	case node != nil, reason == lifecycle.ReasonNodeNotLinked:
		return r.judgeUnlinked(node)
	case csr != nil:
		return r.judgeCSR(csr)
	case reason == lifecycle.ReasonCSRPending:
		return verdict(CSRPending, NeedsAction, r.message, r.run.listCSRs(), r.run.approverLog())
	case reason == lifecycle.ReasonReplacementExhausted:
		return verdict(Exhausted, r.deadEnd(), r.message, append(r.inspect(), r.deleteMachine())...)
	case reason == lifecycle.ReasonApprovalWindowClosed:
		return verdict(ApprovalWindowClosed, r.deadEnd(), r.message, append(r.console(), r.deleteMachine())...)
	case reason == lifecycle.ReasonNoConfigServer, reason == lifecycle.ReasonInstanceKept:
		return verdict(Stuck, r.deadEnd(), r.message, append(r.console(), r.deleteMachine())...)
	case reason == lifecycle.ReasonEvidenceUnavailable:
		return verdict(Stuck, NeedsAction, r.message, r.run.log(machineController, r.machine.Name))
	}
	if check, ok := r.nextHealthCheck(); ok {
		return r.judgeHealthCheck(check)
	}
	if r.suspect() {
		return r.judgeStuck()
	}
	return r.judgeBooting()
}

// deadEnd is the outlook of a Machine that the controller has given up on. It is
// not final while the next try at a failed read may show a CSR or a Node.
func (r reading) deadEnd() Outlook {
	for _, err := range []*cloud.Error{r.Facts.CSR.Err, r.Facts.Nodes.Err} {
		if err != nil && err.Class == cloud.Retry {
			return NeedsAction
		}
	}
	return Final
}

func (r reading) judgeNotRunning() Diagnosis {
	summary := fmt.Sprintf("the instance is %s, and cannot join until it runs", r.server.State)
	if failed := r.status.Condition(v1.InstanceFailed); failed.Reason != "" {
		return verdict(NotRunning, NeedsAction, failed.Message+"; "+r.message, showServer(r.server), r.deleteMachine())
	}
	if r.server.State == cloud.Stopped {
		return verdict(NotRunning, NeedsAction, summary, startServer(r.server))
	}
	return verdict(NotRunning, NeedsAction, summary, showServer(r.server))
}

func (r reading) judgeUnlinked(node *lifecycle.Node) Diagnosis {
	log := r.run.log("nodelink-controller", r.machine.Name)
	if node == nil {
		return verdict(NodeNotLinked, NeedsAction, r.message, log)
	}
	d := verdict(NodeNotLinked, NeedsAction, "", r.run.describeNode(node.Name), log)
	switch want := r.machine.Spec.ProviderID; {
	case node.ProviderID == "":
		d.Summary = fmt.Sprintf("Node %s exists, but the cloud controller has not given it a provider ID, and it is not linked to the Machine", node.Name)
	case want != nil && node.ProviderID != *want:
		d.Summary = fmt.Sprintf("Node %s exists, but its provider ID is not the Machine's, so the two are not linked", node.Name)
	default:
		d.Summary, d.Outlook = fmt.Sprintf("Node %s exists, and the nodelink controller has yet to link it to the Machine", node.Name), InProgress
	}
	return d
}

func (r reading) judgeCSR(csr *lifecycle.CSR) Diagnosis {
	outlook := NeedsAction
	if r.Now.Sub(csr.CreatedAt) < handover {
		outlook = InProgress
	}
	var d Diagnosis
	switch {
	case csr.Approved:
		d = verdict(NodeNotRegistered, outlook, fmt.Sprintf("CSR %s is approved, but the kubelet has not registered its Node", csr.Name), r.console()...)
	case csr.CreatedAt.After(r.windowClosesAt()):
		d = verdict(ApprovalWindowClosed, NeedsAction,
			fmt.Sprintf("CSR %s came after automatic approval ended for this Machine, %s, so it must be approved by hand", csr.Name, r.when(r.windowClosesAt())),
			r.run.approve(csr.Name))
	default:
		d = verdict(CSRPending, outlook, fmt.Sprintf("the instance has its config and sent CSR %s, which is not approved", csr.Name),
			r.run.approverLog(), r.run.approve(csr.Name))
	}
	if due := r.dueAt(); r.reason == string(lifecycle.ReasonWaitingForNode) && !r.replaced() && r.Now.Before(due) {
		d.Warnings = []string{fmt.Sprintf("unless the controller has the optional role to list CSRs, it takes the instance for stuck %s", r.when(due))}
	}
	return d
}

// suspect reports whether the instance has been silent for longer than a boot takes.
func (r reading) suspect() bool {
	since := r.status.RunningSince
	deadline := r.deadline()
	if deadline == 0 {
		deadline, _ = lifecycle.DefaultPolicy().Deadline(nil, r.server.Location.Kind)
	}
	return since != nil && r.Now.Sub(since.Time) >= deadline/suspectAfter
}

func (r reading) judgeStuck() Diagnosis {
	ran := Span(r.Now.Sub(r.status.RunningSince.Time))
	summary := fmt.Sprintf("the instance has run for %s with no Node; it may not reach the Machine Config Server", ran)
	if r.Facts.CSR.Known && r.Facts.CSR.Err == nil {
		summary = fmt.Sprintf("the instance has run for %s and sent no CSR, so it probably cannot reach the Machine Config Server", ran)
	}
	d := verdict(Stuck, InProgress, summary, r.inspect()...)
	switch {
	case r.reason != string(lifecycle.ReasonWaitingForNode):
		d.Outlook, d.Summary = NeedsAction, summary+". It is kept: "+r.message
	case r.replaced():
		d.Summary += fmt.Sprintf(". It is the Machine's second instance, so there is no third; its deadline ends %s", r.when(r.dueAt()))
	case r.Forecast == nil:
		d.Summary += fmt.Sprintf(". Its join deadline ends %s; a stuck instance is then replaced, once", r.when(r.dueAt()))
	case r.Forecast.Reason == lifecycle.ReasonInstanceStuck:
		d.ReplaceAt = r.dueAt().UTC()
		d.Summary += ". It will be replaced, once, " + r.when(d.ReplaceAt)
	default:
		d.Outlook = NeedsAction
		d.Summary += fmt.Sprintf(". It will not be replaced when its deadline ends, %s, for the reason %s", r.when(r.dueAt()), r.Forecast.Reason)
	}
	return d
}

func (r reading) judgeBooting() Diagnosis {
	summary := fmt.Sprintf("IBM Cloud is provisioning the instance, which is %s", r.server.State)
	if r.server.State == cloud.Running {
		summary = "the instance is running and has not joined yet"
		if r.reason == string(lifecycle.ReasonWaitingForNode) && !r.dueAt().IsZero() {
			summary += "; its join deadline ends " + r.when(r.dueAt())
		}
	} else if r.server.Location.Kind == cloud.BareMetal {
		summary += "; bare metal is slow, and automatic approval of its CSR ends " + r.when(r.windowClosesAt())
	}
	if r.replaced() {
		return verdict(Replaced, InProgress, "the first instance was stuck and was replaced; now "+summary, r.follow())
	}
	return verdict(Booting, InProgress, summary, r.follow())
}

func (r reading) judgeRetirement() Diagnosis {
	cause := "the instance was stuck, and is being replaced"
	if failed := r.status.Condition(v1.InstanceFailed); failed.Reason != "" {
		cause = failed.Message + "; it is being removed"
	}
	d := verdict(Replacing, InProgress, cause, r.follow())
	if r.message != "" {
		d.Summary += ": " + r.message
	}
	switch reason := lifecycle.Reason(r.reason); {
	case reason == lifecycle.ReasonDeletionSlow && r.server != nil:
		d.Outlook, d.Next = NeedsAction, []Step{showServer(r.server)}
	case reason == lifecycle.ReasonNodeTerminating:
		d.Outlook, d.Next = NeedsAction, []Step{r.run.ClusterWide("See the Node's finalizers", "get", "node", r.machine.Name, "-o", "yaml")}
	}
	return d
}

// hastyHealthChecks returns the checks that allow the Machine no more than its
// join deadline. The controller's word stands unless a check was since mended.
func (r reading) hastyHealthChecks() []lifecycle.HealthCheck {
	switch checks := r.Facts.HealthChecks; {
	case r.Facts.Status.Condition(v1.HealthCheckConflict).Type == "":
		return nil
	case !checks.Known || checks.Err != nil:
		// The check is nameless, and its time-out is the longest that it can be.
		return []lifecycle.HealthCheck{{StartupTimeout: r.deadline()}}
	default:
		return slices.DeleteFunc(slices.Clone(checks.Value), func(check lifecycle.HealthCheck) bool {
			return r.Facts.Status.JoinDeadline != "" && check.StartupTimeout > r.deadline()
		})
	}
}

// nextHealthCheck returns the hasty check that acts first. One that has let its
// time go by is not remediating, as when more than its maxUnhealthy are unhealthy.
func (r reading) nextHealthCheck() (first lifecycle.HealthCheck, ok bool) {
	for _, check := range r.hastyHealthChecks() {
		if r.Now.Sub(r.healthCheckActsAt(check)) < handover && (!ok || check.StartupTimeout < first.StartupTimeout) {
			first, ok = check, true
		}
	}
	return first, ok
}

func (r reading) healthCheckActsAt(check lifecycle.HealthCheck) time.Time {
	return cmp.Or(r.machine.Status.LastUpdated, &r.machine.CreationTimestamp).Add(check.StartupTimeout)
}

func (r reading) judgeHealthCheck(check lifecycle.HealthCheck) Diagnosis {
	if check.Name == "" {
		return verdict(HealthCheckFirst, InProgress, r.Facts.Status.Condition(v1.HealthCheckConflict).Message,
			r.run.OC("List the health checks", "get", healthCheckResource))
	}
	return verdict(HealthCheckFirst, InProgress,
		fmt.Sprintf("the instance is %s and has not joined yet; MachineHealthCheck %s will delete the Machine %s, before its join deadline of %s has run",
			r.server.State, check.Name, r.when(r.healthCheckActsAt(check)), Span(r.deadline())),
		r.run.raiseStartupTimeout(check.Name, r.deadline()+provisioning(r.server.Location.Kind)))
}

// inspect is for an instance that does not seem to reach the Machine Config Server.
func (r reading) inspect() []Step {
	return []Step{openConsole(r.server), r.run.OC("Port 22623 admits only the cluster-wide security group; check that it is here",
		"get", machineResource, r.machine.Name, "-o", "jsonpath={.spec.providerSpec.value.primaryNetworkInterface}")}
}

// provisioning is a generous allowance for the time from a launch to running.
func provisioning(kind cloud.Kind) time.Duration {
	if kind == cloud.BareMetal {
		return 30 * time.Minute
	}
	return 10 * time.Minute
}
