package lifecycle

import (
	"time"

	v1 "github.com/openshift/machine-api-provider-ibmcloud/pkg/apis/ibmcloudprovider/v1"
	"github.com/openshift/machine-api-provider-ibmcloud/pkg/cloud"
)

// tearDown takes the next step in deleting the server. Its callers have settled
// that the server is to go.
func (d *draft) tearDown(because string) Decision {
	d.leaving = true
	server := d.server
	if server.State == cloud.Deleting {
		// The inventory answers through any outage, and would say "deleting" for ever.
		since := d.teardown().DeletingSince
		if found := d.isUnconfirmed(); since != nil && d.now.Sub(since.Time) >= motionPatience && found != nil && found.need != "" {
			return d.facts.ask(found.need)
		}
		return d.awaitDeletion()
	}
	if d.inPools() {
		return d.awaitPools()
	}

	if earlier := d.status.Teardown; earlier != nil && earlier.LastDeleteAt != nil {
		// A list that lags shows the server as it was before the delete.
		if found := d.isUnconfirmed(); found != nil && found.need != "" {
			return d.facts.ask(found.need)
		}
		if until := nextDeleteAt(earlier); d.now.Before(until) {
			if server.State == cloud.Failed {
				return d.wait(warning(ReasonDeletionFailed,
					"the deletion of instance %s failed (%s) and will be tried again", server.ID, cloudsReason(server)), until)
			}
			decision := d.awaitDeletion()
			decision.WakeAt = until
			return decision
		}
		because += ", and an earlier deletion did not finish"
	}

	busy := info(ReasonInstanceBusy, "%s %s is %s, and cannot be deleted until it comes to rest", noun(server), server.ID, server.State)
	switch metal := server.Location.Kind == cloud.BareMetal; {
	case metal && server.State == cloud.Running:
		return d.powerOff(because)
	case metal && server.State != cloud.Stopped && server.State != cloud.Failed:
		return d.wait(busy, time.Time{})
	case server.State.InMotion() && d.machine.DeletionTimestamp != nil:
		if until := d.machine.DeletionTimestamp.Add(motionPatience); d.now.Before(until) {
			return d.wait(busy, until)
		}
	}
	why := info(ReasonDeletingInstance, "deleting %s %s because %s", noun(server), server.ID, because)
	d.emit(why)
	return d.take(Delete, why)
}

// nextDeleteAt waits as long again as the deletion has been failing, up to a limit.
func nextDeleteAt(earlier *v1.Teardown) time.Time {
	pause := repeatAfter
	if earlier.DeletingSince != nil {
		pause = min(max(pause, earlier.LastDeleteAt.Sub(earlier.DeletingSince.Time)), longestRepeatAfter)
	}
	return earlier.LastDeleteAt.Add(pause)
}

// powerOff stores the time before the call, so that a server that is given back
// after a crash is still powered on again.
func (d *draft) powerOff(because string) Decision {
	why := info(ReasonPoweringOff, "powering off bare metal server %s, to delete it because %s", d.server.ID, because)
	teardown := d.teardown()
	// Any other reason is that of a call that failed, which the back-off paces.
	waitsFor := Reason(d.status.Condition(v1.Waiting).Reason)
	if teardown.PowerOffAt != nil && (waitsFor == ReasonPoweringOff || waitsFor == ReasonInstanceBusy) {
		if until := teardown.PowerOffAt.Add(repeatAfter); d.now.Before(until) {
			return d.wait(why, until)
		}
	}
	teardown.PowerOffAt = d.stamp()
	d.emit(why)
	return d.take(PowerOff, why)
}

func (d *draft) awaitDeletion() Decision {
	teardown := d.teardown()
	if teardown.DeletingSince == nil {
		teardown.DeletingSince = d.stamp()
	}
	if d.machine.DeletionTimestamp == nil {
		d.markReplacementInProgress()
	}
	if slow := teardown.DeletingSince.Add(slowDeletion); d.now.Before(slow) {
		return d.wait(info(ReasonInstanceDeleting, "IBM Cloud is deleting instance %s", d.server.ID), slow)
	}
	return d.wait(warning(ReasonDeletionSlow,
		"IBM Cloud has been deleting instance %s since %s; still waiting, but IBM advises a support case after 30 minutes",
		d.server.ID, clock(teardown.DeletingSince.Time)), time.Time{})
}

func (d *draft) teardown() *v1.Teardown {
	if d.status.Teardown == nil {
		d.status.Teardown = &v1.Teardown{}
	}
	return d.status.Teardown
}
