package lifecycle

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	v1 "github.com/openshift/machine-api-provider-ibmcloud/pkg/apis/ibmcloudprovider/v1"
	"github.com/openshift/machine-api-provider-ibmcloud/pkg/cloud"
)

// createRepeated is the condition that outlives the launch note when several
// create calls were under way at once. Finding an instance settles only one of
// them: another makes a second instance if it lands after the name is free again.
// Its probe time is that of the last such call.
const createRepeated v1.IBMCloudMachineProviderConditionType = "CreateRepeated"

// LaunchInDoubt reports whether a create call may have made an instance that
// the Machine does not record.
func (f *Facts) LaunchInDoubt() bool {
	return f.Status.Launch != nil || f.Status.Condition(createRepeated).Type != ""
}

// launchSettlesAt is when the last create call in doubt can no longer take effect.
func (f *Facts) launchSettlesAt() time.Time {
	last := f.Status.Condition(createRepeated).LastProbeTime.Time
	if note := f.Status.Launch; note != nil && note.RequestedAt.After(last) {
		last = note.RequestedAt.Time
	}
	return last.Add(launchSettles)
}

func (d *draft) noteRepeat() {
	d.putRepeat(v1.IBMCloudMachineProviderCondition{
		Type:               createRepeated,
		Status:             corev1.ConditionTrue,
		Reason:             string(ReasonLaunchUnconfirmed),
		Message:            "a create call got no clear answer and was repeated; deleting the Machine also looks for a second instance",
		LastProbeTime:      *d.stamp(),
		LastTransitionTime: *d.stamp(),
	})
}

// putRepeat stores the condition with its own times. The zero value removes it.
func (d *draft) putRepeat(condition v1.IBMCloudMachineProviderCondition) {
	d.status.RemoveCondition(createRepeated)
	if condition.Type != "" {
		d.status.Conditions = append(d.status.Conditions, condition)
	}
}

// seekSecondInstance decides for a deleted Machine whose provider ID names an
// instance that is gone. It reports whether there is, or may yet be, another.
func (d *draft) seekSecondInstance() (Decision, bool) {
	f := d.facts
	search := f.Namesakes.Value
	switch {
	case f.Status.Condition(createRepeated).Type == "":
		return Decision{}, false
	case f.Namesakes.Err != nil:
		return d.backOff(f.Namesakes.Err), true
	case !search.Live:
		return f.ask(NeedLiveNamesakes), true
	}
	// A namesake from after the last call had settled is somebody else's.
	if slices.ContainsFunc(search.Found, func(s cloud.Server) bool {
		return s.ID != f.RecordedID() && samePlace(s.Location, search.Location) && s.CreatedAt.Before(f.launchSettlesAt())
	}) {
		// Without a provider ID the Machine adopts it, under the usual rules.
		d.machine.Spec.ProviderID = nil
		return d.store(info(ReasonLaunchUnconfirmed, "a repeated create call has made a second instance")), true
	}
	if err := f.doubt(search, "an instance that was requested"); err != nil {
		return d.backOff(err), true
	}
	if f.launchUnsettled() {
		return d.awaitLaunch(), true
	}
	return Decision{}, false
}
