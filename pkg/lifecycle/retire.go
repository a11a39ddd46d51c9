package lifecycle

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	v1 "github.com/openshift/machine-api-provider-ibmcloud/pkg/apis/ibmcloudprovider/v1"
	"github.com/openshift/machine-api-provider-ibmcloud/pkg/cloud"
)

// retirement returns the stored retirement, if it is about the recorded instance.
func (f *Facts) retirement() *v1.Retirement {
	if r := f.Status.Retirement; r != nil && r.InstanceID == f.RecordedID() {
		return r
	}
	return nil
}

// retired reports whether the recorded instance's retirement is complete.
func (f *Facts) retired() bool {
	retirement := f.retirement()
	return retirement != nil && retirement.Finished
}

// awaitsSuccessor reports whether losing the instance is part of a retirement
// that has steps left, and so no reason to fail the Machine.
func (f *Facts) awaitsSuccessor() bool {
	if retirement := f.retirement(); retirement != nil {
		return !retirement.Cancelled && !retirement.Finished
	}
	return !f.hadNode() && (f.attemptAuthorises() || f.replacementPending())
}

// retire takes the next step in removing the server from a Machine that stays.
func (d *draft) retire(cause v1.RetirementCause) Decision {
	beyondRecall := d.server.State == cloud.Deleting
	if !beyondRecall {
		if found := d.firstObjection(d.isPreciousOnSight, d.isSwitchedOff, d.hasRecovered(cause)); found != nil {
			return d.heed(found)
		}
	}
	if decision, busy := d.withdraw(cause, beyondRecall); busy {
		return decision
	}
	if !beyondRecall {
		if found := d.firstObjection(d.isPrecious, d.isUnconfirmed, d.hasAnyNode); found != nil {
			// A failed read must not put the server back into pools that it has left.
			d.leaving = found.err != nil
			return d.heed(found)
		}
	}
	if cause == v1.RetiredStuck {
		return d.tearDown("it never became a Node")
	}
	return d.tearDown("it failed before it joined")
}

// hasRecovered objects if someone has got a failed instance going again.
func (d *draft) hasRecovered(cause v1.RetirementCause) rule {
	return func() *objection {
		if cause == v1.RetiredStuck || d.server.State == cloud.Failed {
			return nil
		}
		return &objection{why: info(ReasonInstanceKept, "it is no longer failed")}
	}
}

// withdraw makes sure that no Node can be linked to the Machine any more. It
// reports whether that is still going on.
func (d *draft) withdraw(cause v1.RetirementCause, beyondRecall bool) (Decision, bool) {
	id := d.facts.RecordedID()
	why := info(ReasonInstanceRetiring, "the instance is being retired; a successor follows if one can help")
	d.set(v1.NodeJoined, corev1.ConditionFalse, why)
	if cause == v1.RetiredStuck && !isPending(d.status.Condition(v1.MachineReplacement)) {
		d.set(v1.MachineReplacement, corev1.ConditionTrue, info(v1.MachineReplacementRequested, "instance %s is stuck and will be replaced", id))
	}

	// The two are separate writes, and the wait below must start after both.
	if ptr.Deref(d.machine.Spec.ProviderID, "") != "" {
		d.status.InstanceID = &id
		d.machine.Spec.ProviderID = nil
		delete(d.machine.Spec.Labels, metalLabelPrefix+"internal-ip")
		delete(d.machine.Spec.Labels, metalLabelPrefix+"worker-id")
		return d.store(why), true
	}
	if d.facts.retirement() == nil || len(d.machine.Status.Addresses) > 0 {
		d.machine.Status.Addresses = nil
		d.status.Retirement = &v1.Retirement{InstanceID: id, Cause: cause, WithdrawnAt: *d.stamp()}
		d.restartHealthChecks()
	}

	pause := linkSettles
	if deadline, _ := d.joinDeadline(); deadline > 0 {
		pause = min(pause, deadline)
	}
	until := d.status.Retirement.WithdrawnAt.Add(pause)
	if d.facts.retirement() == nil || (d.now.Before(until) && !beyondRecall) {
		return d.wait(info(ReasonAwaitingNodeLink,
			"the provider ID and addresses are withdrawn; a Node link that is under way has until %s", clock(until)), until), true
	}
	return Decision{}, false
}

// heed acts on an objection to a retirement that has begun.
func (d *draft) heed(found *objection) Decision {
	switch {
	case found.need != "":
		return d.facts.ask(found.need)
	case found.err != nil:
		return d.backOff(found.err)
	default:
		return d.giveBack(found.why)
	}
}

// giveBack ends a retirement, for good. The next decision publishes the server.
func (d *draft) giveBack(because note) Decision {
	// A delete whose reply was lost may not show in the inventory yet.
	if found := d.isUnconfirmed(); found != nil && found.need != "" {
		return d.facts.ask(found.need)
	}
	if teardown := d.status.Teardown; teardown != nil && teardown.PowerOffAt != nil {
		if d.server.State == cloud.Stopped {
			why := info(ReasonPoweringOn, "powering %s on again to give it back", d.server.ID)
			d.emit(why)
			return d.take(PowerOn, why)
		}
		stopping := d.server.State == cloud.Running || d.server.State == cloud.Stopping
		if until := teardown.PowerOffAt.Add(motionPatience); stopping && d.now.Before(until) {
			return d.wait(info(ReasonPoweringOff, "%s was told to power off; it is given back once that has taken effect", d.server.ID), until)
		}
	}

	why := info(ReasonInstanceGivenBack, "instance %s is given back: %s", d.server.ID, because.message)
	d.emit(why)
	if d.facts.attemptAuthorises() || d.facts.replacementPending() {
		d.set(v1.MachineReplacement, corev1.ConditionFalse, info(v1.MachineReplacementCancelled, "%s", why.message))
	}
	if d.status.Retirement == nil || d.status.Retirement.InstanceID != d.server.ID {
		d.status.Retirement = &v1.Retirement{InstanceID: d.server.ID, Cause: v1.RetiredStuck, WithdrawnAt: *d.stamp()}
	}
	d.status.Retirement.Cancelled = true
	d.status.Teardown = nil
	d.status.RemoveCondition(v1.Waiting)
	return d.store(why)
}

// finishRetirement clears up after an instance that is gone. Its end is stored
// before the successor is launched, so the successor's Node is never taken for
// one that was left behind.
func (d *draft) finishRetirement() Decision {
	cause := v1.RetiredStuck
	if retirement := d.facts.retirement(); retirement != nil {
		cause = retirement.Cause
	}
	if _, annotated := d.facts.attempt(); cause == v1.RetiredStuck && !annotated {
		return d.inheritAttempt()
	}
	if decision, busy := d.withdraw(cause, false); busy {
		return decision
	}
	d.leaving = true
	if decision, busy := d.removeLeftNode(d.facts.Nodes, NeedNodes); busy {
		return decision
	}

	if cause == v1.RetiredNoCapacity {
		d.status.ExhaustedProfiles = append(d.status.ExhaustedProfiles, d.machine.Labels[InstanceTypeLabel])
	}
	d.markReplacementInProgress()
	d.status.Retirement.Finished = true
	d.status.InstanceState, d.status.RunningSince, d.status.Teardown = nil, nil, nil
	d.status.RemoveCondition(v1.Waiting)
	decision := d.store(info(ReasonInstanceRetired, "the retired instance is gone"))
	decision.WakeAt = d.now
	return decision
}

func (d *draft) markReplacementInProgress() {
	if d.status.Condition(v1.MachineReplacement).Reason == v1.MachineReplacementRequested {
		d.set(v1.MachineReplacement, corev1.ConditionTrue, info(v1.MachineReplacementInProgress, "the stuck instance is deleted; its successor follows"))
	}
}

// removeLeftNode removes a Node that the recorded instance, now gone, left
// behind; nothing else in the cluster would. An address is no sign, since the
// cloud reuses them, and neither is the name on a Node of another instance.
func (d *draft) removeLeftNode(nodes Fact[[]Node], need Need) (Decision, bool) {
	if found := lacking(nodes, need); found != nil {
		return d.heed(found), true
	}
	for _, node := range nodes.Value {
		id, identified := parseProviderID(node.ProviderID)
		switch left := (identified && id.instance == d.facts.RecordedID()) || (node.ProviderID == "" && node.Name == d.machine.Name); {
		case left && !node.Terminating:
			why := info(ReasonRemovingNode, "removing Node %s, whose instance is gone", node.Name)
			d.emit(why)
			decision := d.take(RemoveNode, why)
			decision.Node = node
			return decision, true
		case left && d.machine.DeletionTimestamp == nil:
			return d.wait(warning(ReasonNodeTerminating,
				"a finalizer holds Node %s, whose instance is gone, and no successor can join until it goes; ask the finalizer's owner", node.Name),
				d.now.Add(repeatAfter)), true
		}
	}
	return Decision{}, false
}
