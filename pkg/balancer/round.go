package balancer

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"github.com/go-logr/logr"

	"github.com/openshift/machine-api-provider-ibmcloud/internal/background"
	v1 "github.com/openshift/machine-api-provider-ibmcloud/pkg/apis/ibmcloudprovider/v1"
	"github.com/openshift/machine-api-provider-ibmcloud/pkg/cloud"
)

// visit is one membership's part in a round.
type visit struct {
	ms *membership
	// began is the membership as it was before anything was read.
	began membership
	// poolID is empty until the pool is found.
	poolID  string
	verdict verdict
	// err is why the membership could not be judged.
	err error
}

// current reports whether the round's findings still apply. The caller holds the mutex.
func (v *visit) current() bool { return v.ms.generation == v.began.generation }

// dueRounds returns a round for each site that has memberships due, and the
// time at which the next falls due.
func (m *Manager) dueRounds(now time.Time) (tasks []background.Task, next time.Time) {
	m.mu.Lock()
	defer m.mu.Unlock()
	due := map[site][]*visit{}
	for ms := range m.all {
		switch {
		case ms.inRound || ms.entry.State == v1.PoolMemberRemoved:
		case ms.dueAt.After(now):
			next = background.Earlier(next, ms.dueAt)
		default:
			ms.inRound = true
			due[ms.site] = append(due[ms.site], &visit{ms: ms, began: *ms})
		}
	}
	for s, visits := range due {
		slices.SortFunc(visits, func(a, b *visit) int { return compare(a.ms, b.ms) })
		tasks = append(tasks, func(ctx context.Context) { m.round(ctx, s, visits) })
	}
	return tasks, next
}

// all yields every membership. The caller holds the mutex.
func (m *Manager) all(yield func(*membership) bool) {
	for _, memberships := range m.memberships {
		for _, ms := range memberships {
			if !yield(ms) {
				return
			}
		}
	}
}

// compare puts memberships in a fixed order.
func compare(a, b *membership) int {
	return cmp.Or(
		cmp.Compare(a.machine.Name, b.machine.Name),
		cmp.Compare(a.entry.LoadBalancer, b.entry.LoadBalancer),
		cmp.Compare(a.entry.Pool, b.entry.Pool),
		cmp.Compare(a.entry.Port, b.entry.Port),
	)
}

// round finds the memberships' balancers, then tends each in a goroutine of its
// own, so that a slow one holds up no other.
func (m *Manager) round(ctx context.Context, s site, visits []*visit) {
	dir := newDirectory(ctx, s)
	balancers, found := map[string]cloud.LoadBalancer{}, map[string][]*visit{}
	var lost []*visit
	for _, v := range visits {
		balancer, err := dir.find(v.began.entry)
		switch v.poolID = findPool(balancer, v.began.entry); {
		case err != nil:
			v.err = err
		case balancer.ID == "":
			v.verdict = judgeMissing(v.began.wanted, "the load balancer does not exist in the Machine's VPC")
		case v.poolID == "":
			v.verdict = judgeMissing(v.began.wanted, "the load balancer has no such pool")
		default:
			balancers[balancer.ID], found[balancer.ID] = balancer, append(found[balancer.ID], v)
			continue
		}
		lost = append(lost, v)
	}
	m.conclude(ctx, lost)

	var tending sync.WaitGroup
	for id, visits := range found {
		tending.Go(func() {
			if m.enter(id, visits) {
				m.tend(ctx, s, balancers[id], visits)
				m.leave(id)
			}
			m.conclude(ctx, visits)
		})
	}
	tending.Wait()
}

// enter notes where memberships were found, and takes the balancer's turn if
// no other round has it.
func (m *Manager) enter(balancerID string, visits []*visit) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, v := range visits {
		if v.current() {
			v.ms.entry.LoadBalancerID, v.ms.entry.PoolID = balancerID, v.poolID
		}
	}
	taken := m.tending[balancerID]
	m.tending[balancerID] = true
	return !taken
}

func (m *Manager) leave(balancerID string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.tending, balancerID)
}

// conclude records the verdicts, sets the next visits, and wakes the Machines
// that have news.
func (m *Manager) conclude(ctx context.Context, visits []*visit) {
	if ctx.Err() != nil {
		return
	}
	// Memberships that fail together pause alike, and so go on sharing their reads.
	var pause time.Duration
	if i := slices.IndexFunc(visits, func(v *visit) bool { return v.err != nil }); i >= 0 {
		v := visits[i]
		pause = background.Backoff(v.began.readFailures+1, cloud.AsError(v.err).RetryAfter)
		logr.FromContextOrDiscard(ctx).Error(v.err, "Could not read a load balancer", "loadBalancer", v.began.entry.LoadBalancer)
	}
	now := m.clock.Now()
	var news []*visit
	m.mu.Lock()
	for _, v := range visits {
		v.ms.inRound = false
		if v.current() && v.record(now, pause) {
			news = append(news, v)
		}
	}
	m.mu.Unlock()
	m.work.Kick()
	for _, v := range news {
		m.wake(v.began.machine)
	}
}

// record applies a visit to its membership, and reports whether to wake the
// Machine. A repeated failure is no news, but the Sync that follows brings the
// newest credentials.
func (v *visit) record(now time.Time, pause time.Duration) (wake bool) {
	ms, verdict := v.ms, v.verdict
	if verdict.state == "" {
		verdict.state, verdict.blocked, verdict.message, verdict.memberID = ms.entry.State, ms.entry.Blocked, ms.entry.Message, ms.entry.MemberID
	}
	ms.dueAt = ms.nextPoll(now)
	failures := ms.readFailures + 1
	ms.readFailures = 0
	switch {
	case v.err != nil:
		verdict = verdict.troubled(cloud.AsError(v.err), ms.aim)
		ms.readFailures = failures
		ms.dueAt = now.Add(pause)
	case verdict.atRest:
		ms.dueAt = nextTick(now, recheckEvery)
	case verdict.change != noChange && ms.refusal != nil:
		verdict = verdict.troubled(ms.refusal, ms.aim)
		if ms.retryAt.After(ms.dueAt) {
			ms.dueAt = nextTick(ms.retryAt, 5*time.Second)
		}
	}
	ms.entry.State, ms.entry.Blocked, ms.entry.Message, ms.entry.MemberID = verdict.state, verdict.blocked, verdict.message, verdict.memberID
	return ms.entry != v.began.entry || v.err != nil || ms.writeFailures > v.began.writeFailures
}
