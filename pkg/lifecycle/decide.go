package lifecycle

import (
	"time"

	machinev1 "github.com/openshift/api/machine/v1beta1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	v1 "github.com/openshift/machine-api-provider-ibmcloud/pkg/apis/ibmcloudprovider/v1"
	"github.com/openshift/machine-api-provider-ibmcloud/pkg/cloud"
)

// Decide returns the next step for a Machine, or the next fact that it needs.
// Only a live Machine gets a decision that writes or does anything.
func Decide(f *Facts, policy Policy, now time.Time) Decision {
	decision := newDraft(f, policy, now).decide()
	if decision.Need != "" || f.Live {
		return decision
	}
	// Pool members are changed to match what is stored, so a stale list could
	// bring back one that was just removed.
	inPools := len(f.Spec.LoadBalancerPoolMembers)+len(f.Status.LoadBalancerPoolMembers) > 0
	if decision.Step != "" || inPools || decision.ChangesStatus(f) || decision.ChangesObject(f) {
		return f.ask(NeedLiveMachine)
	}
	return decision
}

func (d *draft) decide() Decision {
	deleted := d.machine.DeletionTimestamp != nil
	if !deleted && d.facts.failed() {
		return d.take(Fail, info(ReasonAlreadyFailed, "%s", ptr.Deref(d.machine.Status.ErrorMessage, "the Machine has failed")))
	}
	id := d.facts.identify()
	switch {
	case id.need != "":
		return d.facts.ask(id.need)
	case deleted:
		return d.dispose(id)
	}

	d.warnAboutSpec(id.standing == owned)
	switch id.standing {
	case owned:
		d.recordFound(id.server)
		return d.tend()
	case disowned:
		return d.disown(id.why)
	case unknown:
		if d.facts.mayLaunch() && !d.facts.LaunchInDoubt() && id.err.Class == cloud.Invalid {
			return d.launch(id)
		}
		return d.cannotTell(id.err)
	case nameHeld:
		return d.wait(id.why, d.now.Add(lookAgainAfter))
	default:
		return d.withoutInstance(id)
	}
}

// withoutInstance decides for a Machine that is known to have no instance.
func (d *draft) withoutInstance(id identity) Decision {
	switch {
	case d.facts.awaitsSuccessor():
		return d.finishRetirement()
	case d.facts.published():
		why := warning(ReasonInstanceMissing, "the Machine's instance no longer exists in IBM Cloud; delete the Machine")
		if recorded := d.facts.RecordedID(); recorded != "" {
			why = warning(ReasonInstanceMissing, "instance %s no longer exists in IBM Cloud; delete the Machine", recorded)
		}
		if id.standing == absent && !d.facts.Namesakes.Value.Live {
			return d.facts.ask(NeedLiveNamesakes)
		}
		d.status.RemoveCondition(v1.Waiting)
		d.set(v1.InstanceLost, corev1.ConditionTrue, why)
		return d.take(Fail, why)
	default:
		return d.launch(id)
	}
}

// disown takes another Machine's instance off this one, so that nothing done to
// this Machine can reach that instance or its Node, and then fails it.
func (d *draft) disown(why note) Decision {
	d.set(v1.InstanceLost, corev1.ConditionTrue, why)
	d.status.InstanceID, d.status.InstanceState = nil, nil
	d.machine.Spec.ProviderID, d.machine.Status.Addresses, d.machine.Status.NodeRef = nil, nil, nil
	if d.facts.published() {
		return d.store(why)
	}
	return d.take(Fail, why)
}

// cannotTell waits, because it is not known whether the Machine has an instance.
func (d *draft) cannotTell(err *cloud.Error) Decision {
	if d.facts.mayLaunch() {
		return d.launchHeldUp(err)
	}
	return d.backOff(err)
}

// warnAboutSpec reports what decoding passed over. Errors are included once
// there is an instance, since they can no longer fail the Machine.
func (d *draft) warnAboutSpec(hasInstance bool) {
	problems := d.facts.SpecProblems
	if !hasInstance {
		problems = problems.Warnings()
	}
	if len(problems) == 0 {
		d.status.RemoveCondition(v1.SpecWarning)
		return
	}
	d.set(v1.SpecWarning, corev1.ConditionTrue, warning(ReasonSpecNotUnderstood, "%s", problems))
}

// Presence answers the machine controller's question whether an instance exists.
type Presence struct {
	// Need, if set, is a fact to gather before asking again.
	Need   Need
	Exists bool
	// Lost is set when the answer, false, will put the Machine in the Failed phase.
	Lost bool
	// Err is set when there is no answer yet.
	Err *cloud.Error
}

// Exists tells the machine controller which way to go with a Machine that is
// not being deleted: true leads to Update, and false to Create or, if the
// Machine has a provider ID or an address, to the Failed phase.
func Exists(f *Facts) Presence {
	presence := f.presence()
	switch {
	case presence.Need != "":
		return Presence{Need: f.ask(presence.Need).Need}
	case !f.Live && !presence.Exists && presence.Err == nil:
		return Presence{Need: NeedLiveMachine}
	default:
		return presence
	}
}

func (f *Facts) presence() Presence {
	if f.failed() {
		return Presence{}
	}
	id := f.identify()
	switch {
	case id.need != "":
		return Presence{Need: id.need}
	case id.standing == owned:
		return Presence{Exists: true}
	case id.standing == unknown && !f.mayLaunch():
		return Presence{Err: id.err}
	case !f.published():
		// Only Create can wait in the Provisioning phase, or fail with a message.
		return Presence{}
	case id.standing == disowned || id.standing == nameHeld || f.awaitsSuccessor():
		// Update withdraws what is published. Until then, false would be final.
		return Presence{Exists: true}
	case id.standing == absent && !f.Namesakes.Value.Live:
		return Presence{Need: NeedLiveNamesakes}
	default:
		return Presence{Lost: true}
	}
}

func (f *Facts) failed() bool {
	return ptr.Deref(f.Machine.Status.Phase, "") == machinev1.PhaseFailed
}

// published reports whether a Node could be linked to the Machine.
func (f *Facts) published() bool {
	return ptr.Deref(f.Machine.Spec.ProviderID, "") != "" || len(f.Machine.Status.Addresses) > 0
}

// mayLaunch reports whether the Machine knows of no instance that may still exist.
func (f *Facts) mayLaunch() bool {
	return !f.published() && (f.RecordedID() == "" || f.retired())
}

// hadNode reports whether the Machine ever had a Node.
func (f *Facts) hadNode() bool {
	return f.Machine.Status.NodeRef != nil ||
		ptr.Deref(f.Machine.Status.Phase, "") == machinev1.PhaseRunning ||
		f.Status.Condition(v1.NodeJoined).Status == corev1.ConditionTrue
}
