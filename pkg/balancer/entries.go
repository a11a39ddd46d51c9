package balancer

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	v1 "github.com/openshift/machine-api-provider-ibmcloud/pkg/apis/ibmcloudprovider/v1"
	"github.com/openshift/machine-api-provider-ibmcloud/pkg/cloud"
	"github.com/openshift/machine-api-provider-ibmcloud/pkg/phrase"
)

// The reasons of the LoadBalancersReady condition.
const (
	reasonActive   = "MembersActive"
	reasonPending  = "MembersPending"
	reasonFailed   = "MemberFailed"
	reasonRemoving = "MembersRemoving"
	reasonRemoved  = "MembersRemoved"
)

// key identifies a membership of a Machine. It includes the target, because a
// predecessor's member and its successor's can exist side by side.
type key struct {
	balancer, pool      string
	port                int64
	instanceID, address string
}

func keyOf(e v1.PoolMemberStatus) key {
	return key{e.LoadBalancer, e.Pool, e.Port, e.InstanceID, e.Address}
}

func (k key) isFor(w v1.LoadBalancerPoolMember) bool {
	return k.balancer == w.LoadBalancer && k.pool == w.Pool && k.port == w.Port
}

func (k key) entry(state v1.PoolMemberState) v1.PoolMemberStatus {
	return v1.PoolMemberStatus{
		LoadBalancer: k.balancer, Pool: k.pool, Port: k.port,
		InstanceID: k.instanceID, Address: k.address, State: state,
	}
}

// aim is what should become of a membership.
type aim struct {
	wanted bool
	weight *int64
	// serverGone means that the address may be another server's by now.
	serverGone bool
	bareMetal  bool
	// leaving means that the server's deletion waits for the removal.
	leaving bool
	// expendable means that, besides, the entry has left the spec, which is how
	// an admin says that the member may stay if it cannot be removed.
	expendable bool
	// cause says, for the log, why a membership is not wanted.
	cause string
}

// goal is one entry of the status to be.
type goal struct {
	key
	aim
	// stored is the entry in the stored status, and is zero if there is none.
	stored v1.PoolMemberStatus
}

// goalsOf lists a Machine's memberships: the spec's, then those that only the
// status remembers.
func goalsOf(req Request, stored []v1.PoolMemberStatus) []goal {
	instanceID, address := targetOf(req.Server, stored)
	var goals []goal
	list := func(k key, a aim) {
		if slices.ContainsFunc(goals, func(g goal) bool { return g.key == k }) {
			return
		}
		a.leaving = req.Leaving
		a.expendable = req.Leaving && !slices.ContainsFunc(req.Wanted, k.isFor)
		g := goal{key: k, aim: a}
		if i := slices.IndexFunc(stored, func(e v1.PoolMemberStatus) bool { return keyOf(e) == k }); i >= 0 {
			g.stored = stored[i]
		}
		goals = append(goals, g)
	}

	const leaving = "the server is being deleted or retired"
	for _, w := range req.Wanted {
		k := key{w.LoadBalancer, w.Pool, w.Port, instanceID, address}
		switch {
		case !req.Leaving:
			list(k, aim{wanted: true, weight: w.Weight, bareMetal: req.Location.Kind == cloud.BareMetal})
		case address != "":
			// Even if it was never recorded: the installer may have made the member.
			list(k, aim{cause: leaving})
		}
	}
	for _, e := range stored {
		switch {
		case e.Address == "" && address != "":
			// A placeholder, whose place an entry with the address has taken.
		case e.InstanceID != instanceID || e.Address != address:
			list(keyOf(e), aim{serverGone: true, cause: "the server is gone"})
		case req.Leaving:
			list(keyOf(e), aim{cause: leaving})
		default:
			list(keyOf(e), aim{cause: "the entry has left the spec"})
		}
	}
	return goals
}

// targetOf returns what a server's members point at, or nothing while it has no
// address. A server that stops showing its address keeps the recorded one.
func targetOf(server *cloud.Server, stored []v1.PoolMemberStatus) (instanceID, address string) {
	if server == nil {
		return "", ""
	}
	if len(server.Addresses) > 0 {
		return server.ID, server.Addresses[0]
	}
	if i := slices.IndexFunc(stored, func(e v1.PoolMemberStatus) bool { return e.InstanceID == server.ID }); i >= 0 {
		return server.ID, stored[i].Address
	}
	return "", ""
}

// foregone returns the entry of a goal that calls for no look at the cloud.
func (g goal) foregone() (_ v1.PoolMemberStatus, ok bool) {
	switch {
	case g.address == "" && g.wanted:
		entry := g.entry(v1.PoolMemberPending)
		entry.Message = "waiting for the server to have an address"
		return entry, true
	case g.address == "":
		return g.entry(v1.PoolMemberRemoved), true
	default:
		return g.stored, !g.wanted && g.stored.State == v1.PoolMemberRemoved
	}
}

// readiness sums entries up as the LoadBalancersReady condition.
func readiness(entries []v1.PoolMemberStatus, leaving bool) v1.IBMCloudMachineProviderCondition {
	var unsettled []string
	states := map[v1.PoolMemberState]bool{}
	for _, e := range entries {
		states[e.State] = true
		if e.State != v1.PoolMemberActive && e.State != v1.PoolMemberRemoved {
			unsettled = append(unsettled, fmt.Sprintf("load balancer %s, pool %s, port %d: %s",
				phrase.Quote(e.LoadBalancer), phrase.Quote(e.Pool), e.Port, e.Message))
		}
	}
	condition := v1.IBMCloudMachineProviderCondition{
		Type:    v1.LoadBalancersReady,
		Status:  corev1.ConditionFalse,
		Message: strings.Join(unsettled, "; "),
	}
	switch {
	case states[v1.PoolMemberFailed]:
		condition.Reason = reasonFailed
	case states[v1.PoolMemberPending]:
		condition.Reason = reasonPending
	case states[v1.PoolMemberRemoving]:
		condition.Reason = reasonRemoving
	case leaving:
		condition.Reason = reasonRemoved
	default:
		condition.Status, condition.Reason = corev1.ConditionTrue, reasonActive
	}
	return condition
}
