package lifecycle

import (
	"slices"
	"time"

	"github.com/openshift/machine-api-provider-ibmcloud/pkg/cloud"
)

// LaunchInDoubt reports whether a create call may have made an instance that
// the Machine does not record.
func (f *Facts) LaunchInDoubt() bool {
	return f.Status.Launch != nil || f.Status.CreateRepeatedAt != nil
}

// HasLaunched reports whether the Machine has had an instance, or may have. It
// is then tied to a place and an account, whatever its spec and secret say now.
func (f *Facts) HasLaunched() bool {
	return f.RecordedID() != "" || f.LaunchInDoubt()
}

// launchSettlesAt is when the last create call in doubt can no longer take effect.
func (f *Facts) launchSettlesAt() time.Time {
	var last time.Time
	if repeated := f.Status.CreateRepeatedAt; repeated != nil {
		last = repeated.Time
	}
	if note := f.Status.Launch; note != nil && note.RequestedAt.After(last) {
		last = note.RequestedAt.Time
	}
	return last.Add(launchSettles)
}

// recordFound records a server that came from a search, not from the reply to a
// create call. One that is older than the noted call was not made by it, so that
// call can still land once the name is free, just as a repeated one can.
func (d *draft) recordFound(server *cloud.Server) {
	if note := d.status.Launch; note != nil && server.CreatedAt.Before(note.RequestedAt.Add(-rounding)) {
		d.status.CreateRepeatedAt = new(note.RequestedAt)
		if d.predatesMachine(server) {
			d.status.Launch = nil // It is adopted, not created.
		}
	}
	d.record(server)
}

// seekSecondInstance decides for a deleted Machine whose provider ID names an
// instance that is gone. It reports whether there is, or may yet be, another.
func (d *draft) seekSecondInstance() (Decision, bool) {
	f := d.facts
	search := f.Namesakes.Value
	switch {
	case f.Status.CreateRepeatedAt == nil:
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
