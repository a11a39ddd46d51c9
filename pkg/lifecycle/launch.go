package lifecycle

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	v1 "github.com/openshift/machine-api-provider-ibmcloud/pkg/apis/ibmcloudprovider/v1"
	"github.com/openshift/machine-api-provider-ibmcloud/pkg/cloud"
)

// launch decides for a Machine that has no instance and may get one.
func (d *draft) launch(id identity) Decision {
	f := d.facts
	if id.standing == absent && !f.Namesakes.Value.Live && f.mayHaveNamesake() {
		return f.ask(NeedLiveNamesakes)
	}
	if why, hopeless := d.hopeless(id); hopeless {
		return d.failLaunch(why)
	}
	// A Node can come after the retirement has ended, and would keep the successor out.
	if f.retired() && !f.LaunchInDoubt() {
		if decision, busy := d.removeLeftNode(f.NamedNode, NeedNamedNode); busy {
			return decision
		}
	}
	switch plan := f.Plan; {
	case !plan.Known:
		return f.ask(NeedPlan)
	case plan.Err != nil && plan.Err.Class == cloud.Invalid:
		return d.failLaunch(warning(ReasonInvalidConfiguration, "%s", plan.Err.Message))
	case plan.Err != nil:
		return d.launchHeldUp(plan.Err)
	case id.standing == unknown:
		// The spec resolved on the second try, so the search by name must be redone.
		return d.launchHeldUp(cloud.Errorf(cloud.Retry, cloud.ReasonNotReady, "%s", id.err.Message))
	}

	// Asking twice is safe only where the cloud would refuse the duplicate name.
	location := f.Plan.Value.Location
	unsettled := f.launchUnsettled()
	if noted, _ := f.RecordedLocation(); unsettled && noted != location {
		return d.awaitLaunch()
	}

	profile := d.nextProfile()
	d.status.Launch = &v1.LaunchNote{RequestedAt: *d.stamp(), Profile: profile}
	d.status.Location = storedLocation(location)
	d.status.CreateRepeatedAt = nil
	decision := d.take(Launch, info(ReasonLaunching, "creating an instance with profile %s", profile))
	decision.Profile, decision.earlierRepeat = profile, f.Status.CreateRepeatedAt
	if unsettled {
		decision.earlierNote, d.status.CreateRepeatedAt = f.Status.Launch, d.stamp()
	}
	return decision
}

// mayHaveNamesake reports whether the inventory's word is too little to launch
// on. For a new worker it is enough, and saves a call: names are unique in a
// region, so the cloud refuses the launch if the inventory was wrong.
func (f *Facts) mayHaveNamesake() bool {
	_, controlPlane := f.controlPlaneSign()
	return controlPlane || f.HasLaunched() || f.nameWasRefused()
}

func (f *Facts) nameWasRefused() bool {
	reason := f.Status.Condition(v1.Waiting).Reason
	return reason == string(cloud.ReasonNameInUse) || reason == string(ReasonNamesakeHidden)
}

// hopeless returns why no instance can help the Machine, whatever its spec says.
func (d *draft) hopeless(id identity) (note, bool) {
	var cause v1.RetirementCause
	if d.facts.retired() {
		cause = d.status.Retirement.Cause
	}
	failure := d.status.Condition(v1.InstanceFailed).Message
	waiting := d.status.Condition(v1.Waiting)
	switch {
	case id.standing == conflict:
		return id.why, true
	case d.facts.hadNode():
		return warning(ReasonCannotRejoin,
			"the Machine has had a Node and its instance is gone; a new instance's CSR would not be approved, so delete the Machine"), true
	case cause == v1.RetiredFailed:
		return warning(ReasonInstanceFailed, "%s; the instance was removed; delete the Machine to try again", failure), true
	case cause == v1.RetiredNoCapacity && len(d.untriedProfiles()) == 0:
		return warning(ReasonNoCapacity, "%s; the instance was removed; use another zone or profile, or add fallbackProfiles", failure), true
	case waiting.Reason == string(ReasonLaunchRefused):
		return warning(ReasonInvalidConfiguration, "%s", waiting.Message), true
	default:
		return note{}, false
	}
}

// failLaunch fails the Machine, once a live search has shown that it does not
// have an instance after all. A search that the spec makes impossible is waived.
func (d *draft) failLaunch(why note) Decision {
	if d.facts.Namesakes.Err == nil && !d.facts.Namesakes.Value.Live {
		return d.facts.ask(NeedLiveNamesakes)
	}
	if d.facts.launchUnsettled() {
		// The refusal must stay on record, or the same call would be made again.
		if waiting := d.status.Condition(v1.Waiting); waiting.Reason == string(ReasonLaunchRefused) {
			return d.wait(info(ReasonLaunchRefused, "%s", waiting.Message), d.facts.launchSettlesAt())
		}
		return d.awaitLaunch()
	}
	d.status.Launch, d.status.CreateRepeatedAt = nil, nil
	d.status.RemoveCondition(v1.Waiting)
	d.set(v1.MachineCreated, corev1.ConditionFalse, info(v1.MachineCreationFailed, "%s", why.message))
	d.emit(why)
	return d.take(Fail, why)
}

// launchHeldUp backs off, and shows a lasting obstacle in MachineCreated too.
func (d *draft) launchHeldUp(err *cloud.Error) Decision {
	if err.Class == cloud.Blocked {
		d.set(v1.MachineCreated, corev1.ConditionFalse, info(v1.MachineCreationFailed, "%s", err.Message))
	}
	return d.backOff(err)
}

// launchUnsettled reports whether a noted launch could still make an instance
// that the search by name did not see.
func (f *Facts) launchUnsettled() bool {
	search := f.Namesakes.Value
	return f.LaunchInDoubt() && (!search.Live || search.StartedAt.Before(f.launchSettlesAt()))
}

func (d *draft) awaitLaunch() Decision {
	until := d.facts.launchSettlesAt()
	return d.wait(info(ReasonLaunchUnconfirmed,
		"a create call got no clear answer; looking for its instance until %s", clock(until)), until)
}

func (d *draft) untriedProfiles() []string {
	profiles := append([]string{d.facts.Spec.Profile}, d.facts.Spec.FallbackProfiles...)
	return slices.DeleteFunc(profiles, func(p string) bool { return slices.Contains(d.status.ExhaustedProfiles, p) })
}

// nextProfile skips what the rest of the pool found scarce. With no other
// choice the cloud is asked anyway, since capacity comes back.
func (d *draft) nextProfile() string {
	profiles := d.untriedProfiles()
	if len(profiles) == 0 {
		return d.facts.Spec.Profile
	}
	plentiful := slices.IndexFunc(profiles, func(p string) bool { return !slices.Contains(d.facts.Plan.Value.Scarce, p) })
	return profiles[max(plentiful, 0)]
}

// launched records the reply to a create call.
func (d *draft) launched(taken Decision, server *cloud.Server, err *cloud.Error) Decision {
	if err == nil {
		d.record(server)
		d.publish()
		if closed := d.machine.CreationTimestamp.Add(ApprovalWindow); d.now.After(closed) {
			d.emit(warning(ReasonApprovalWindowClosed,
				"CSRs for this Machine were approved automatically only until %s; approve the new instance's with `oc adm certificate approve`", clock(closed)))
		}
		return d.notJoined(d.starting(), time.Time{})
	}
	// A refusal speaks for this call only, not for an earlier one that got no reply.
	if !err.MayHaveApplied {
		d.status.Launch, d.status.CreateRepeatedAt = taken.earlierNote, taken.earlierRepeat
	}
	// The second such refusal comes after a live search that found no namesake.
	if err.Class == cloud.Duplicate && taken.earlierNote == nil && d.facts.nameWasRefused() {
		err = cloud.Errorf(cloud.Blocked, cloud.Reason(ReasonNamesakeHidden),
			"%s; no such instance is visible to these credentials, so unless one was deleted just now, use another name", err.Message)
	}
	// With no other choice it is waited for like a quota: a server may be leaving it.
	if err.Reason == cloud.ReasonReservationFull && len(d.untriedProfiles()) > 1 {
		d.status.ExhaustedProfiles = append(d.status.ExhaustedProfiles, taken.Profile)
		return d.wait(info(Reason(err.Reason), "the reservation has no room, so a fallback profile is tried"), d.now)
	}
	if err.Class == cloud.Invalid {
		// The next decision looks for a namesake before it fails the Machine,
		// because IBM does not document how it refuses a duplicate name.
		return d.wait(info(ReasonLaunchRefused, "%s", err.Message), d.now)
	}
	return d.launchHeldUp(err)
}
