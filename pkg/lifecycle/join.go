package lifecycle

import (
	"time"

	corev1 "k8s.io/api/core/v1"

	v1 "github.com/openshift/machine-api-provider-ibmcloud/pkg/apis/ibmcloudprovider/v1"
	"github.com/openshift/machine-api-provider-ibmcloud/pkg/cloud"
)

// tend decides for a Machine that has its server.
func (d *draft) tend() Decision {
	retirement := d.facts.retirement()
	switch arrived := d.facts.isNew(d.server); {
	case arrived && isPending(d.status.Condition(v1.MachineReplacement)):
		// Whether it is the stuck instance or its successor is judged once it is on record.
		return d.store(info(ReasonAdopted, "found instance %s in the middle of a replacement", d.server.ID))
	case arrived:
		return d.keep()
	case d.facts.attemptAuthorises():
		return d.retire(v1.RetiredStuck)
	case retirement == nil || retirement.Cancelled:
		if d.facts.replacementPending() {
			return d.inheritReplacement()
		}
		return d.keep()
	case retirement.Cause != v1.RetiredStuck:
		return d.retire(retirement.Cause)
	case d.server.State == cloud.Deleting:
		return d.retire(v1.RetiredStuck)
	default:
		return d.giveBack(info(ReasonInstanceKept, "the replacement annotation no longer authorises retiring it"))
	}
}

// keep publishes the server and waits for its Node, unless it is failed or stuck.
func (d *draft) keep() Decision {
	if d.facts.hadNode() {
		return d.joined()
	}
	if d.server.State != cloud.Running {
		d.status.RunningSince = nil
	} else if d.status.RunningSince == nil {
		d.status.RunningSince = d.stamp()
	}
	if d.status.RunningSince != nil {
		deadline, _ := d.joinDeadline()
		d.status.JoinDeadline = deadline.String()
	}

	if d.server.State == cloud.Failed {
		found := d.firstObjection(d.wasGivenBack, d.isSwitchedOff, d.isPrecious, d.isUnconfirmed, d.hasAnyNode)
		if found != nil {
			return d.keepFor(found)
		}
		if d.server.OutOfCapacity() {
			return d.retire(v1.RetiredNoCapacity)
		}
		return d.retire(v1.RetiredFailed)
	}
	return d.watchDeadline()
}

func (d *draft) watchDeadline() Decision {
	if found := d.firstObjection(d.isPreciousOnSight, d.isSwitchedOff); found != nil {
		d.status.RemoveCondition(v1.HealthCheckConflict)
		return d.keepFor(found)
	}
	if !d.facts.HealthChecks.Known {
		return d.facts.ask(NeedHealthChecks)
	}
	deadline, _ := d.joinDeadline()
	d.warnAboutHealthChecks(deadline)

	switch d.server.State {
	case cloud.Running:
	case cloud.Pending, cloud.Starting:
		return d.notJoined(d.starting(), time.Time{})
	default:
		return d.notJoined(info(ReasonInstanceNotRunning,
			"instance %s is %s; the join deadline counts only while it runs", d.server.ID, d.server.State), time.Time{})
	}
	if due := d.status.RunningSince.Add(deadline); d.now.Before(due) {
		return d.notJoined(info(ReasonWaitingForNode,
			"%s %s is running and has until %s to boot and join", noun(d.server), d.server.ID, clock(due)), due)
	}

	// The costly reads come last, which also puts them closest to the write.
	found := d.firstObjection(d.isPrecious, d.bootsUnaided, d.hasNamedNode, d.sentCSR,
		d.wasGivenBack, d.wasReplaced, d.isTooLate, d.isUnconfirmed, d.hasAnyNode)
	if found != nil {
		return d.keepFor(found)
	}
	return d.recordAttempt(attemptStuck, warning(ReasonInstanceStuck,
		"instance %s has run for %s without becoming a Node; replacing it, once", d.server.ID, deadline))
}

func (d *draft) joined() Decision {
	d.publish()
	why := info(ReasonNodeJoined, "the Machine has had a Node, so its instance is never replaced")
	d.set(v1.NodeJoined, corev1.ConditionTrue, why)
	d.status.RunningSince, d.status.JoinDeadline = nil, ""
	d.status.RemoveCondition(v1.Waiting)
	d.status.RemoveCondition(v1.HealthCheckConflict)
	return d.store(why)
}

func (d *draft) notJoined(why note, wakeAt time.Time) Decision {
	d.publish()
	d.set(v1.NodeJoined, corev1.ConditionFalse, why)
	d.status.RemoveCondition(v1.Waiting)
	decision := d.store(why)
	decision.WakeAt = wakeAt
	return decision
}

// keepFor leaves the server in place because of an objection to retiring it.
func (d *draft) keepFor(found *objection) Decision {
	if found.need != "" {
		return d.facts.ask(found.need)
	}
	decision := d.notJoined(found.why, time.Time{})
	decision.Err = found.err
	return decision
}

func (d *draft) starting() note {
	why := info(ReasonInstanceStarting, "IBM Cloud is provisioning %s %s; the join deadline starts once it runs", noun(d.server), d.server.ID)
	// Provisioning has no deadline, and hardware can take long enough to matter.
	if d.server.Location.Kind == cloud.BareMetal {
		why.message += ", and its CSR is approved automatically until " + clock(d.machine.CreationTimestamp.Add(ApprovalWindow))
	}
	return why
}

func noun(server *cloud.Server) string {
	if server.Location.Kind == cloud.BareMetal {
		return "bare metal server"
	}
	return "instance"
}

// warnAboutHealthChecks is only advice, so a failed read changes nothing.
func (d *draft) warnAboutHealthChecks(deadline time.Duration) {
	if d.facts.HealthChecks.Err != nil {
		return
	}
	for _, check := range d.facts.HealthChecks.Value {
		// A health check also counts the time to provision, so a tie goes to it.
		if check.StartupTimeout <= deadline {
			d.set(v1.HealthCheckConflict, corev1.ConditionTrue, warning(ReasonHealthCheckFirst,
				"MachineHealthCheck %s deletes a Machine with no Node after %s, before the join deadline of %s; raise its nodeStartupTimeout",
				check.Name, check.StartupTimeout, deadline))
			return
		}
	}
	d.status.RemoveCondition(v1.HealthCheckConflict)
}
