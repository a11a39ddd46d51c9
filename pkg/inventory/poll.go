package inventory

import (
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/klog/v2"

	"github.com/openshift/machine-api-provider-ibmcloud/pkg/cloud"
)

func (v *View) poll() {
	v.refresh()
	close(v.tried)
	for v.await() {
		v.refresh()
	}
}

// await returns when a poll is due, or false when the view has ended.
func (v *View) await() bool {
	for {
		v.mu.Lock()
		moving := v.moving()
		due := v.pace.due(moving, v.cloud.Rate()/float64(v.sharers.Load()))
		v.mu.Unlock()

		// In motion no nudge can bring the poll forward, so a burst of writes
		// does not cause a scan of the watchers for each.
		nudge := v.nudge
		if moving {
			nudge = nil
		}
		timer := v.clock.NewTimer(due.Sub(v.clock.Now()))
		select {
		case <-timer.C():
			return v.lifetime.Err() == nil
		case <-nudge:
			timer.Stop()
		case <-v.lifetime.Done():
			timer.Stop()
			return false
		}
	}
}

// unsettled reports whether a server is due to change by itself. IBM does not
// promise that its address is chosen by the time that it runs.
func unsettled(server cloud.Server) bool {
	return server.State.InMotion() || (server.State == cloud.Running && len(server.Addresses) == 0)
}

func (v *View) moving() bool {
	for machine, id := range v.watchers {
		if found := v.contents.of(machine.Name, id); len(found) > 0 && unsettled(found[0]) {
			return true
		}
	}
	return false
}

// watch is a Machine, and its server as last seen.
type watch struct {
	machine types.NamespacedName
	server  cloud.Server
}

// outcome is what one poll cost and found.
type outcome struct {
	calls   int
	changed []types.NamespacedName
	// total is how many servers there are, if the poll has shown that.
	total int
	err   error
}

// refresh polls once, and wakes the Machines whose servers have changed.
func (v *View) refresh() {
	v.mu.Lock()
	var watched, moving []watch
	for machine, id := range v.watchers {
		for _, server := range v.contents.of(machine.Name, id) {
			watched = append(watched, watch{machine, server})
			if unsettled(server) {
				moving = append(moving, watch{machine, server})
			}
		}
	}
	before := v.pace
	v.mu.Unlock()

	var got outcome
	method := before.method(v.clock.Now(), len(watched), len(moving))
	switch method {
	case listAll:
		got = v.list()
	case readWatched:
		got = v.readEach(watched)
	case readMoving:
		got = v.readEach(moving)
	case countFirst:
		got = v.countFirst(before, watched)
	}
	if got.err != nil && v.lifetime.Err() == nil {
		klog.FromContext(v.lifetime).Error(got.err, "Cannot refresh the inventory", "vpc", v.location.VPCID, "cause", cloud.AsError(got.err).Cause)
	}
	v.note(method, got)
	for _, machine := range got.changed {
		v.wake(machine)
	}
}

func (v *View) note(method method, got outcome) {
	v.mu.Lock()
	defer v.mu.Unlock()
	now := v.clock.Now()
	v.pace.polledAt, v.pace.calls, v.pace.total, v.pace.err = now, got.calls, got.total, got.err
	if len(got.changed) > 0 || !v.moving() {
		v.pace.changedAt = now
	}
	if got.err != nil {
		v.pace.failures, v.pace.total = v.pace.failures+1, 0
		return
	}
	v.pace.failures = 0
	if method != readMoving {
		v.pace.surveyedAt = now
	}
}

func (v *View) list() outcome {
	v.mu.Lock()
	v.contents.round++
	v.mu.Unlock()
	startedAt := v.clock.Now()
	listed, pages, err := v.cloud.Servers(v.lifetime, v.location)
	got := outcome{calls: pages, total: len(listed), err: err}
	if err != nil {
		return got
	}

	v.mu.Lock()
	defer v.mu.Unlock()
	next := v.contents.merged(listed, startedAt)
	// Machines that were told of a failure are waiting for this listing.
	recovered := v.pace.listedAt.IsZero() && v.pace.failures > 0
	for machine, id := range v.watchers {
		if recovered || differ(v.contents.of(machine.Name, id), next.of(machine.Name, id)) {
			got.changed = append(got.changed, machine)
		}
	}
	v.contents = next
	v.pace.listedAt, v.pace.pages, v.pace.listed = v.clock.Now(), pages, len(listed)
	return got
}

func (v *View) readEach(watches []watch) (got outcome) {
	for _, w := range watches {
		var found []cloud.Server
		got.calls++
		if found, got.err = v.Read(v.lifetime, w.machine, w.server.ID); got.err != nil {
			break
		}
		if differ([]cloud.Server{w.server}, found) {
			got.changed = append(got.changed, w.machine)
		}
	}
	return got
}

func (v *View) countFirst(before pace, watched []watch) outcome {
	total, err := v.cloud.CountServers(v.lifetime, v.location)
	if err != nil || (total > 0 && total == before.total) {
		return outcome{calls: 1, total: total, err: err}
	}
	var got outcome
	if before.survey(len(watched)) == readWatched {
		got = v.readEach(watched)
	} else {
		got = v.list()
	}
	got.calls, got.total = got.calls+1, total
	return got
}
