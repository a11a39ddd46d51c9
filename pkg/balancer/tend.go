package balancer

import (
	"context"
	"slices"
	"time"

	"github.com/go-logr/logr"

	v1 "github.com/openshift/machine-api-provider-ibmcloud/pkg/apis/ibmcloudprovider/v1"
	"github.com/openshift/machine-api-provider-ibmcloud/pkg/cloud"
)

// tend reads a balancer's pools, judges the memberships, and makes one change:
// the balancer would refuse a second.
func (m *Manager) tend(ctx context.Context, s site, balancer cloud.LoadBalancer, visits []*visit) {
	readAt := m.clock.Now()
	members, errs := map[string][]cloud.PoolMember{}, map[string]error{}
	for _, v := range visits {
		if _, read := members[v.poolID]; !read {
			members[v.poolID], errs[v.poolID] = s.cloud.PoolMembers(ctx, balancer.ID, v.poolID)
		}
		v.err = errs[v.poolID]
	}

	chosen := m.choose(balancer, members, visits, readAt)
	if chosen == nil {
		return
	}
	memberID, err := apply(ctx, s.cloud, balancer, chosen)
	now := m.clock.Now()

	m.mu.Lock()
	defer m.mu.Unlock()
	ms, failure := chosen.ms, cloud.AsError(err)
	// The doubt is settled even if the aim has changed: that is when it matters.
	if chosen.verdict.change == add {
		ms.inDoubtUntil = chosen.began.inDoubtUntil
		if failure != nil && failure.MayHaveApplied {
			ms.inDoubtUntil = now.Add(landingTime)
		}
	}
	if failure != nil {
		if chosen.current() {
			ms.refused(failure, now)
		}
		return
	}
	ms.forgive()
	chosen.verdict.memberID = memberID
	for _, v := range visits {
		v.ms.stirredAt = now
	}
}

// choose judges the memberships, and picks the one whose change is to be made.
func (m *Manager) choose(balancer cloud.LoadBalancer, members map[string][]cloud.PoolMember, visits []*visit, readAt time.Time) (chosen *visit) {
	now := m.clock.Now()
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, v := range visits {
		if v.err != nil || !v.current() {
			continue
		}
		v.verdict = judge(m.factsOf(v.ms, balancer, members[v.poolID], readAt))
		switch c := v.verdict.change; {
		case c == noChange:
			v.ms.forgive()
		case balancer.Status != cloud.ProvisioningActive, v.ms.retryAt.After(now), c == add && !v.ms.mayAdd():
		case chosen == nil || c < chosen.verdict.change:
			chosen = v
		}
	}
	// The doubt begins before the call, so that a Sync meanwhile stores it.
	if chosen != nil && chosen.verdict.change == add {
		chosen.ms.inDoubtUntil = now.Add(writeTimeout + landingTime)
	}
	return chosen
}

// factsOf gathers the facts about a membership. The caller holds the mutex.
func (m *Manager) factsOf(ms *membership, balancer cloud.LoadBalancer, members []cloud.PoolMember, readAt time.Time) facts {
	f := facts{aim: ms.aim, entry: ms.entry, balancer: balancer, members: members, inDoubt: readAt.Before(ms.inDoubtUntil)}
	if ms.wanted && ms.weight == nil {
		return f
	}
	for other := range m.all {
		if other == ms || !other.wanted || other.entry.Port != ms.entry.Port || other.entry.Address != ms.entry.Address {
			continue
		}
		// Network balancers hold instances, whatever their addresses.
		if balancer.Network && other.entry.InstanceID != ms.entry.InstanceID {
			continue
		}
		// Of two entries that want one member, the first sets the weight.
		f.shared = f.shared || (other.entry.PoolID == ms.entry.PoolID && (!ms.wanted || compare(other, ms) < 0))
		// An entry whose pool is not found yet may be this one, spelled anew.
		f.unsure = f.unsure || (other.entry.PoolID == "" && other.entry.State == v1.PoolMemberPending)
	}
	// When an entry's port changes, the server must not be out of the pool in between.
	for _, other := range m.memberships[ms.machine] {
		arriving := other.wanted && other.entry.State == v1.PoolMemberPending && other.entry.Address == ms.entry.Address
		f.unsure = f.unsure || (arriving && (other.entry.PoolID == "" || other.entry.PoolID == ms.entry.PoolID))
	}
	if ms.serverGone && !balancer.Network {
		f.unsure = f.unsure || readAt.Sub(m.firstSync) < rollCall
		for machine, t := range m.tenants {
			f.reused = f.reused || (machine != ms.machine && t.vpcID == ms.site.vpcID && slices.Contains(t.addresses, ms.entry.Address))
		}
	}
	return f
}

// apply makes the change that a visit calls for, and returns the member's id.
func apply(ctx context.Context, c Cloud, balancer cloud.LoadBalancer, v *visit) (memberID string, err error) {
	entry, memberID := v.began.entry, v.verdict.memberID
	log := logr.FromContextOrDiscard(ctx).WithValues("machine", v.began.machine,
		"loadBalancer", balancer.Name, "pool", entry.Pool, "port", entry.Port, "instance", entry.InstanceID, "address", entry.Address)
	ctx, cancel := context.WithTimeout(ctx, writeTimeout)
	defer cancel()

	switch v.verdict.change {
	case add:
		log.Info("Adding a pool member", "reason", "the spec lists it and the pool lacks it")
		member := cloud.PoolMember{Port: entry.Port, Weight: v.began.weight}
		if balancer.Network {
			member.InstanceID = entry.InstanceID
		} else {
			member.Address = entry.Address
		}
		member, err = c.AddPoolMember(ctx, balancer.ID, v.poolID, member)
		memberID = member.ID
	case reweigh:
		log.Info("Changing a pool member's weight", "member", memberID, "weight", *v.began.weight, "reason", "it differs from the spec")
		err = c.SetPoolMemberWeight(ctx, balancer.ID, v.poolID, memberID, *v.began.weight)
	case remove:
		log.Info("Removing a pool member", "member", memberID, "reason", v.began.cause)
		err = c.RemovePoolMember(ctx, balancer.ID, v.poolID, memberID)
	case noChange:
	}
	if err != nil {
		log.Error(err, "Could not change a pool")
	}
	return memberID, err
}
