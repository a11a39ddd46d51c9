package balancer

import (
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/openshift/machine-api-provider-ibmcloud/internal/background"
	v1 "github.com/openshift/machine-api-provider-ibmcloud/pkg/apis/ibmcloudprovider/v1"
	"github.com/openshift/machine-api-provider-ibmcloud/pkg/cloud"
)

const (
	// landingTime is how long after its caller gave up an add may yet take effect.
	landingTime = 2 * time.Minute
	// writeTimeout bounds a change, and with it the doubt about one in flight.
	writeTimeout = time.Minute
	// recheckEvery is how often a settled membership is read.
	recheckEvery = time.Minute
	// rollCall is the time that Machines get to report their servers after a start.
	rollCall = 30 * time.Second
)

// site is a VPC as seen with one set of credentials.
type site struct {
	cloud          Cloud
	account, vpcID string
}

func siteOf(req Request) site { return site{req.Cloud, req.Location.Account, req.Location.VPCID} }

// membership is the running state of one entry. The Manager's mutex guards it.
type membership struct {
	machine types.NamespacedName
	site    site
	aim
	// entry is the latest that is known; stored, what the last Sync was handed.
	entry, stored v1.PoolMemberStatus
	// licensed means that the stored status announces an add, and that no Sync
	// has since handed back one that does not.
	licensed     bool
	inDoubtUntil time.Time
	// generation changes with the aim, which voids a round that is under way.
	generation int

	inRound bool
	dueAt   time.Time
	// stirredAt is when something last happened, and sets the pace of polling.
	stirredAt    time.Time
	readFailures int

	// refusal is why the last change failed. It is not tried again before retryAt.
	refusal       *cloud.Error
	writeFailures int
	retryAt       time.Time
}

// newMembership takes over from whichever process stored the entry.
func newMembership(machine types.NamespacedName, g goal, now time.Time) *membership {
	ms := &membership{machine: machine}
	if announcesAdd(g.stored) {
		ms.inDoubtUntil = now.Add(landingTime)
	} else if g.stored.InDoubtUntil != nil {
		ms.inDoubtUntil = g.stored.InDoubtUntil.Time
	}
	return ms
}

// announcesAdd reports whether an entry tells its reader that a member may be
// on its way, and to which pool.
func announcesAdd(e v1.PoolMemberStatus) bool {
	return (e.State == v1.PoolMemberPending || e.State == v1.PoolMemberFailed) && e.PoolID != "" && e.MemberID == ""
}

// follow takes in what a Sync says, and reports whether a round is due sooner.
func (ms *membership) follow(g goal, s site, now time.Time) (hurry bool) {
	if ms.site != s {
		// What other credentials saw, or failed to see, no longer counts.
		ms.entry = g.stored
	}
	if ms.site != s || ms.wanted != g.wanted || ms.serverGone != g.serverGone || ms.expendable != g.expendable || !ptr.Equal(ms.weight, g.weight) {
		ms.generation++
		ms.forgive()
		hurry = true
	}
	ms.site, ms.aim, ms.stored = s, g.aim, g.stored

	if ms.entry.State == "" {
		ms.entry = g.entry("")
	}
	departing := ms.entry.State == v1.PoolMemberRemoving || ms.entry.State == v1.PoolMemberRemoved
	switch {
	case g.wanted && (departing || ms.entry.State == ""):
		ms.entry.State, ms.entry.Blocked, ms.entry.Message = v1.PoolMemberPending, false, waitingToAdd
	case !g.wanted && !departing:
		ms.entry.State, ms.entry.Message = v1.PoolMemberRemoving, waitingToRemove
	}

	licensed := announcesAdd(ms.stored) && announcesAdd(ms.entry)
	hurry = hurry || (licensed && !ms.licensed)
	ms.licensed = licensed
	if hurry {
		ms.stirredAt = now
		ms.dueAt = ms.nextPoll(now)
	}
	return hurry
}

// mayAdd reports whether the stored status covers an add to the entry's pool.
func (ms *membership) mayAdd() bool {
	return ms.licensed && ms.stored.LoadBalancerID == ms.entry.LoadBalancerID && ms.stored.PoolID == ms.entry.PoolID
}

// report returns the entry to store. One that announces an add needs no time of
// doubt, which would change with every failed try: a successor assumes the worst.
func (ms *membership) report() v1.PoolMemberStatus {
	entry := ms.entry
	entry.InDoubtUntil = nil
	if ms.inDoubtUntil.IsZero() || announcesAdd(entry) || entry.State == v1.PoolMemberRemoved {
		return entry
	}
	// Times are stored in whole seconds, so round up.
	entry.InDoubtUntil = new(metav1.NewTime(ms.inDoubtUntil.Add(time.Second - 1).Truncate(time.Second)))
	if entry.InDoubtUntil.Equal(ms.stored.InDoubtUntil) {
		entry.InDoubtUntil = ms.stored.InDoubtUntil
	}
	return entry
}

// forgive forgets that changes have failed.
func (ms *membership) forgive() {
	ms.refusal, ms.writeFailures, ms.retryAt = nil, 0, time.Time{}
}

// refused notes a failed change.
func (ms *membership) refused(err *cloud.Error, now time.Time) {
	ms.writeFailures++
	ms.retryAt = now.Add(background.Backoff(ms.writeFailures, err.RetryAfter))
	// Losing a race for the balancer, or to the member, is not worth a message.
	if err.Reason != cloud.ReasonBusy && err.Class != cloud.Duplicate {
		ms.refusal = err
	}
}

// nextPoll returns when to look at a membership that is in motion: soon after
// something has happened, and ever more rarely while nothing does.
func (ms *membership) nextPoll(now time.Time) time.Time {
	switch quiet := now.Sub(ms.stirredAt); {
	case quiet < 3*time.Second:
		return nextTick(now, 500*time.Millisecond)
	case quiet < 5*time.Minute:
		return nextTick(now, 5*time.Second)
	default:
		return nextTick(now, 30*time.Second)
	}
}

// nextTick returns the first multiple of a period after t. Memberships thus
// fall due together and share their reads, however many there are.
func nextTick(t time.Time, period time.Duration) time.Time {
	return t.Truncate(period).Add(period)
}
