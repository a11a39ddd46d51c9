package lifecycle

import (
	"time"

	"github.com/openshift/machine-api-provider-ibmcloud/pkg/cloud"
)

// Conclude returns what to store after the step of a decision was taken. The
// facts hold the Machine as that decision left it, and created is the reply to
// a launch. The result has no need and no step.
//
// Nothing depends on it being stored: after a crash, Decide finds out the same
// from the cloud.
func Conclude(f *Facts, taken Decision, created *cloud.Server, err error, now time.Time) Decision {
	d := newDraft(f, Policy{}, now)
	d.server, d.leaving = taken.Server, taken.Leaving
	switch {
	case taken.Step == Launch:
		return d.launched(taken, created, cloud.AsError(err))
	case err != nil:
		return d.backOff(cloud.AsError(err))
	case taken.Step == Delete:
		d.teardown().LastDeleteAt = d.stamp()
		deleting := *d.server
		deleting.State = cloud.Deleting
		d.record(&deleting)
		return d.awaitDeletion()
	case taken.Step == PowerOff:
		return d.wait(info(taken.Reason, "%s", taken.Message), now.Add(time.Second))
	default:
		decision := d.store(note{reason: taken.Reason, message: taken.Message})
		decision.WakeAt = now.Add(time.Second)
		return decision
	}
}
