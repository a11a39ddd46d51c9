package balancer

import (
	"fmt"
	"slices"

	v1 "github.com/openshift/machine-api-provider-ibmcloud/pkg/apis/ibmcloudprovider/v1"
	"github.com/openshift/machine-api-provider-ibmcloud/pkg/cloud"
)

// One message covers each routine wait from end to end, since every change of
// message costs a write to the Machine.
const (
	waitingToAdd    = "waiting for the load balancer to add the member"
	waitingToRemove = "waiting for the load balancer to remove the member"
)

// updating is the status of a balancer or member during a routine change.
const updating cloud.ProvisioningStatus = "update_pending"

// change is a write to a pool. Lower values go first, so that a pool grows
// before it shrinks.
type change int

const (
	noChange change = iota
	add
	reweigh
	remove
)

// facts are all that bears on one membership.
type facts struct {
	aim
	entry    v1.PoolMemberStatus
	balancer cloud.LoadBalancer
	members  []cloud.PoolMember
	// inDoubt means that an add could still land after the members were read.
	inDoubt bool
	// shared means that another entry answers for the member.
	shared bool
	// reused means that the address is now that of another Machine's server.
	reused bool
	// unsure means that it is too early to rule out shared or reused, or that the
	// member which takes this one's place is not there yet.
	unsure bool
}

// verdict is the state of a membership, and the change that it needs.
type verdict struct {
	state    v1.PoolMemberState
	message  string
	memberID string
	change   change
	// atRest means that no news is expected unless someone acts.
	atRest bool
	// blocked means that a removal cannot go on unless someone acts.
	blocked bool
}

// judge decides about one membership.
func judge(f facts) verdict {
	if f.wanted {
		return judgeWanted(f)
	}
	return judgeUnwanted(f)
}

func judgeWanted(f facts) verdict {
	var member cloud.PoolMember
	if i := slices.IndexFunc(f.members, f.targets); i >= 0 {
		member = f.members[i]
	}
	v := verdict{state: v1.PoolMemberPending, message: waitingToAdd, memberID: member.ID}
	fail := func(message string) verdict {
		return verdict{state: v1.PoolMemberFailed, message: message, memberID: member.ID, atRest: true}
	}
	// It takes an active balancer to become Active. To stay so, it does not matter
	// that the balancer is busy with another member: it goes on serving this one.
	serving := func(status cloud.ProvisioningStatus) bool {
		return status == cloud.ProvisioningActive ||
			(status == updating && f.entry.State == v1.PoolMemberActive && f.entry.MemberID == member.ID)
	}

	switch {
	case f.balancer.Status == cloud.ProvisioningFailed:
		return fail("the load balancer has failed: have IBM Cloud support repair it, or replace it")
	case f.balancer.Network && f.bareMetal:
		return fail("a network load balancer cannot target a bare metal server: use an application load balancer")
	case member.Status == cloud.ProvisioningFailed:
		return fail("the member has failed: delete it from the pool, and it is added again")
	case member.ID == "":
		v.change = add
	case member.Status == cloud.ProvisioningDeleting:
	case f.weight != nil && member.Weight != nil && *f.weight != *member.Weight && !f.shared:
		v.change, v.message = reweigh, "waiting for the load balancer to change the member's weight"
	case serving(member.Status) && serving(f.balancer.Status):
		v.state, v.message, v.atRest = v1.PoolMemberActive, "", true
		if f.weight != nil && member.Weight == nil {
			v.message = "the pool is not weighted, so weight has no effect: remove it, or make the pool weighted round robin"
		}
	}
	return v.heldUpBy(f.balancer)
}

func judgeUnwanted(f facts) verdict {
	v := verdict{state: v1.PoolMemberRemoving, message: waitingToRemove, memberID: f.entry.MemberID}
	ours := slices.IndexFunc(f.members, f.owns)
	switch {
	case ours < 0 && f.inDoubt:
		v.message = "an unanswered request to add the member may still take effect: waiting until it cannot"
		return v
	case ours < 0:
		v = verdict{state: v1.PoolMemberRemoved, atRest: true}
		if slices.ContainsFunc(f.members, f.targets) {
			v.message = "the member is left in the pool, because it now belongs to another server or entry"
		}
		return v
	case f.balancer.Status == cloud.ProvisioningFailed:
		v.atRest = true
		return v.blockedBy("the load balancer has failed, and cannot remove the member: have IBM Cloud support repair it, or delete it", f.aim)
	case f.members[ours].Status != cloud.ProvisioningDeleting && !f.unsure:
		v.change, v.memberID = remove, f.members[ours].ID
	}
	return v.heldUpBy(f.balancer)
}

// blockedBy returns the verdict on a removal that has met a lasting obstacle.
// There is always a way out, or the server could never be deleted.
func (v verdict) blockedBy(obstacle string, a aim) verdict {
	if a.expendable {
		return verdict{state: v1.PoolMemberRemoved, atRest: true,
			message: "the member is left in the pool, because it could not be removed and its entry has left the spec: delete it by hand"}
	}
	v.blocked, v.message = true, obstacle
	if a.leaving {
		v.message += "; to go on and leave the member in the pool, remove the entry from loadBalancerPoolMembers"
	}
	return v
}

// heldUpBy names a balancer's state if it is out of the ordinary.
func (v verdict) heldUpBy(balancer cloud.LoadBalancer) verdict {
	if balancer.Status != cloud.ProvisioningActive && balancer.Status != updating {
		v.message = fmt.Sprintf("waiting for the load balancer, which is %s", balancer.Status)
	}
	return v
}

// targets reports whether a member points at the entry's server and port.
func (f facts) targets(m cloud.PoolMember) bool {
	return m.Port == f.entry.Port && (m.Address == f.entry.Address || m.InstanceID == f.entry.InstanceID)
}

// owns reports whether a member is the entry's to remove. An instance id is
// never reused, but an address is proof only while the server holds it.
func (f facts) owns(m cloud.PoolMember) bool {
	switch {
	case !f.targets(m) || f.shared:
		return false
	case m.InstanceID == f.entry.InstanceID || !f.serverGone:
		return true
	case f.reused:
		return false
	case f.entry.MemberID != "":
		return f.entry.MemberID == m.ID
	default:
		// One that is newer than the loss was made for whoever has the address now.
		return f.missedAt.IsZero() || !m.CreatedAt.After(f.missedAt)
	}
}

// judgeMissing decides about a membership whose balancer or pool does not exist.
func judgeMissing(wanted bool, what string) verdict {
	if !wanted {
		return verdict{state: v1.PoolMemberRemoved, message: what, atRest: true}
	}
	return verdict{state: v1.PoolMemberFailed, message: what + ": correct loadBalancerPoolMembers, or create it", atRest: true}
}

// troubled returns a verdict as it stands after a call has failed. A passing
// fault takes nothing away from an active member.
func (v verdict) troubled(err *cloud.Error, a aim) verdict {
	passing := err.Class == cloud.Retry || err.Class == cloud.NotFound
	// Without credentials the server cannot be deleted either, so nothing would
	// be gained by giving the member up.
	lockedOut := err.Reason == cloud.ReasonCredentialsMissing || err.Reason == cloud.ReasonCredentialsRejected
	switch {
	case passing && (v.state == v1.PoolMemberActive || v.state == v1.PoolMemberFailed):
		return v
	case !passing && v.state != v1.PoolMemberRemoving:
		v.state = v1.PoolMemberFailed
	case !passing && !lockedOut:
		return v.blockedBy(err.Message, a)
	}
	v.message, v.blocked = err.Message, !passing && v.state == v1.PoolMemberRemoving
	return v
}
