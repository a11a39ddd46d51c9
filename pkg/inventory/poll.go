package inventory

import (
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/klog/v2"

	"github.com/openshift/machine-api-provider-ibmcloud/pkg/cloud"
)

const (
	// movingPause is the time between listings while a watched server is in motion.
	movingPause = 2 * time.Second
	// crawlingPause takes its place when nothing has changed for crawlAfter, as
	// when bare metal boots or a deletion hangs.
	crawlingPause = 10 * time.Second
	crawlAfter    = 2 * time.Minute
	// idlePause bounds how long a change made in the console goes unnoticed.
	idlePause = time.Minute
	// failedPause is the longest wait after a listing that failed.
	failedPause = 30 * time.Second
	// relistAfter is how long reads of single servers may stand in for listings.
	relistAfter = 10 * time.Minute

	// Polling takes at most shareOfRate of the client's calls. maxCallRate also
	// caps it outright, or its total cost would grow with the square of the
	// fleet: a larger one has more pages and is in motion for longer.
	shareOfRate = 0.25
	maxCallRate = 1.25
)

// pace is the recent history of polling.
type pace struct {
	// listedAt is the end of the last complete listing, heardAt of the last poll
	// that succeeded, and polledAt of the last one of any kind.
	listedAt, heardAt, polledAt time.Time
	changedAt                   time.Time
	// pages is the size of the last listing, and calls the cost of the last poll.
	pages, calls int
	failures     int
	err          error
}

// due returns when to poll next.
func (p *pace) due(moving bool, rate float64) time.Time {
	pause := idlePause
	switch {
	case p.failures > 0:
		pause = min(time.Second<<min(p.failures, 5), failedPause)
	case moving && p.polledAt.Sub(p.changedAt) < crawlAfter:
		pause = movingPause
	case moving:
		pause = crawlingPause
	}
	budget := min(rate*shareOfRate, maxCallRate)
	return p.polledAt.Add(max(pause, time.Duration(float64(p.calls)/budget*float64(time.Second))))
}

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

// refresh lists the servers, or reads the watched ones if that takes fewer
// calls, as it does for a few Machines among thousands of other servers.
func (v *View) refresh() {
	v.mu.Lock()
	before := make(map[types.NamespacedName][]cloud.Server, len(v.watchers))
	var ids []string
	for machine, id := range v.watchers {
		before[machine] = v.contents.of(machine.Name, id)
		for _, server := range before[machine] {
			ids = append(ids, server.ID)
		}
	}
	singly := len(ids) > 0 && len(ids) < v.pace.pages && v.clock.Since(v.pace.listedAt) < relistAfter
	v.mu.Unlock()

	var changed []types.NamespacedName
	var calls int
	var err error
	if singly {
		changed, err = v.readEach(before)
		calls = len(ids)
	} else {
		changed, calls, err = v.list()
	}
	if err != nil && v.lifetime.Err() == nil {
		klog.FromContext(v.lifetime).Error(err, "Cannot refresh the inventory", "vpc", v.location.VPCID, "cause", cloud.AsError(err).Cause)
	}

	v.mu.Lock()
	now := v.clock.Now()
	v.pace.polledAt, v.pace.calls, v.pace.err = now, calls, err
	v.pace.failures++
	if err == nil {
		v.pace.heardAt, v.pace.failures = now, 0
	}
	if len(changed) > 0 || !v.moving() {
		v.pace.changedAt = now
	}
	v.mu.Unlock()
	for _, machine := range changed {
		v.wake(machine)
	}
}

func (v *View) list() (changed []types.NamespacedName, pages int, err error) {
	v.mu.Lock()
	v.contents.round++
	v.mu.Unlock()
	startedAt := v.clock.Now()
	listed, pages, err := v.cloud.Servers(v.lifetime, v.location)
	if err != nil {
		return nil, pages, err
	}

	v.mu.Lock()
	defer v.mu.Unlock()
	next := v.contents.merged(listed, startedAt)
	// Machines that were told of a failure are waiting for this listing.
	recovered := v.pace.listedAt.IsZero() && v.pace.failures > 0
	for machine, id := range v.watchers {
		if recovered || differ(v.contents.of(machine.Name, id), next.of(machine.Name, id)) {
			changed = append(changed, machine)
		}
	}
	v.contents, v.pace.listedAt, v.pace.pages = next, v.clock.Now(), pages
	return changed, pages, nil
}

func (v *View) readEach(watched map[types.NamespacedName][]cloud.Server) (changed []types.NamespacedName, err error) {
	for machine, before := range watched {
		if len(before) == 0 {
			continue
		}
		after, err := v.Read(v.lifetime, before[0].ID)
		if err != nil {
			return changed, err
		}
		if differ(before, after) {
			changed = append(changed, machine)
		}
	}
	return changed, nil
}
