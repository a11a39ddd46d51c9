package search

import (
	"bytes"
	"context"
	"net/http"
	"reflect"
	"slices"
	"strings"
	"time"

	machinev1 "github.com/openshift/api/machine/v1beta1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	crcontroller "sigs.k8s.io/controller-runtime/pkg/controller"

	v1 "github.com/openshift/machine-api-provider-ibmcloud/pkg/apis/ibmcloudprovider/v1"
	"github.com/openshift/machine-api-provider-ibmcloud/test/simulator"
)

// pass is one reconcile. The cloud takes no lock on the cluster, so a cloud
// write answers for what was true when its reconcile began. A write to a
// Machine can be locked, and answers for what is true when it lands.
type pass struct {
	// life is nil for a background job.
	life  *life
	began time.Time
	// versions are those that the Machine had by then.
	versions []*machinev1.Machine
	// read holds the live reads: "GET " and a kind, or the end of a cloud path.
	read map[string]bool
}

// maxPasses is far beyond any honest run, and ends one that spins.
const maxPasses = 10000

// beginPass reports whether this is a reconcile's first read.
func (w *world) beginPass(ctx context.Context, name string) bool {
	id := crcontroller.ReconcileIDFromContext(ctx)
	if id == "" || w.passes[id] != nil {
		return false
	}
	l := w.lives[name]
	if len(w.passes) == maxPasses {
		w.breach("P7", "%s is reconciled without end", name)
		w.process.kill()
	}
	w.passes[id] = &pass{life: l, began: time.Now(), versions: l.versions, read: map[string]bool{}}
	return true
}

func (w *world) passOf(ctx context.Context) *pass {
	if during := w.passes[crcontroller.ReconcileIDFromContext(ctx)]; during != nil {
		return during
	}
	return &pass{read: map[string]bool{}}
}

func (w *world) requireLiveReads(during *pass, act string, reads ...string) {
	for _, read := range reads {
		// Reconciles may share a list of the Nodes, if it is newer than they are.
		shared := read == "GET NodeList" && w.nodesListedAt.After(during.began)
		if !during.read[read] && !shared {
			w.breach("P5", "%s: %s without a live read (%s)", during.life.name, act, read)
		}
	}
}

func isControlPlane(machine *machinev1.Machine) bool {
	return machine.Labels[roleLabel] == "master" || len(machine.OwnerReferences) > 0 ||
		len(machine.Spec.LifecycleHooks.PreDrain) > 0 || specOf(machine).UserDataSecret.Name == "master-user-data"
}

// hadNode leaves out a link to another Machine's Node, which a copy can get.
func hadNode(versions []*machinev1.Machine) bool {
	return slices.ContainsFunc(versions, func(m *machinev1.Machine) bool { return m.Status.NodeRef != nil && m.Status.NodeRef.Name == m.Name })
}

func optedOut(machine *machinev1.Machine) bool {
	value, set := machine.Annotations[v1.JoinDeadlineAnnotation]
	_, err := time.ParseDuration(value)
	return set && err != nil
}

func attemptOf(machine *machinev1.Machine) string {
	return machine.Annotations[v1.ReplacementAnnotation]
}

// judgeMachineWrite judges a write that the API server has accepted.
func (w *world) judgeMachineWrite(during *pass, was, is *machinev1.Machine) {
	l := w.lives[was.Name]
	w.judgeState()
	if !bytes.Equal(was.Spec.ProviderSpec.Value.Raw, is.Spec.ProviderSpec.Value.Raw) {
		w.breach("P7", "%s: providerSpec was written", l.name)
	}
	if attemptOf(was) != attemptOf(is) {
		w.judgeAttempt(during, was, is)
	}
	if phaseOf(is) == machinev1.PhaseFailed && phaseOf(was) != machinev1.PhaseFailed {
		w.judgeFailure(during, is)
	}
	if reflect.DeepEqual(was.Status.ProviderStatus, is.Status.ProviderStatus) {
		return
	}
	before, after := statusOf(was), statusOf(is)
	if after.Launch != nil && before.Launch == nil && is.DeletionTimestamp != nil {
		w.breach("P5", "%s: a launch was noted on a deleted Machine", l.name)
	}
	if id := ptr.Deref(after.InstanceID, ""); id != ptr.Deref(before.InstanceID, "") && id != "" {
		if w.existing(); w.servers[id] != nil && w.servers[id].owner != l {
			w.breach("P2", "%s recorded %s, which is not its own", l.name, id)
		}
	}
}

func (w *world) judgeAttempt(during *pass, was, is *machinev1.Machine) {
	l, status := during.life, statusOf(was)
	id := ptr.Deref(status.InstanceID, "")
	switch {
	case attemptOf(was) != "":
		w.breach("P4", "%s: the record of the attempt was changed", l.name)
	case id == "" || !strings.Contains(attemptOf(is), id):
		w.breach("P4", "%s: the attempt does not name its instance", l.name)
	case status.Condition(v1.MachineReplacement).Type != "":
		// Somebody removed the record of a replacement that is under way.
	case isControlPlane(was) || hadNode(l.versions):
		w.breach("P3", "%s is control plane or has had a Node, and a replacement was begun", l.name)
	case optedOut(was) || was.DeletionTimestamp != nil:
		w.breach("P5", "%s is opted out or deleted, and a replacement was begun", l.name)
	default:
		w.requireLiveReads(during, "a replacement was begun", "GET Machine", "GET NodeList", id)
		w.judgeStuck(during, id)
	}
}

// judgeStuck checks the evidence that is not on the Machine. No test shortens a
// join deadline.
func (w *world) judgeStuck(during *pass, id string) {
	server, exists := w.cloud.Server(id)
	switch h := w.servers[id]; {
	case !exists:
	case server.RunningAt.IsZero() || time.Since(server.RunningAt) < joinDeadline:
		w.breach("P4", "%s was taken for stuck before its deadline", id)
	case !h.csrAt.IsZero() && h.csrAt.Before(during.began) && !w.stockRBAC:
		w.breach("P4", "%s was taken for stuck although it sent a CSR", id)
	}
}

func (w *world) judgeFailure(during *pass, machine *machinev1.Machine) {
	l := during.life
	w.requireLiveReads(during, "it was failed", "GET Machine")
	for _, server := range w.serversOf(l) {
		if w.recorded(server) {
			w.breach("P5", "%s was failed while its instance %s is %s", l.name, server.ID, server.Status)
		}
	}
	// A link that lands after the instance was deleted leaves no way to join, and
	// another account's key finds none of the names in a spec.
	linkedTooLate := l.replaced != "" && machine.Status.NodeRef != nil
	if l.doom == "" && !linkedTooLate && !w.wrongAccount {
		w.breach("P6", "%s was failed for no lasting reason: %s", l.name, ptr.Deref(machine.Status.ErrorMessage, ""))
	}
	switch message := ptr.Deref(machine.Status.ErrorMessage, ""); {
	case message == "":
		w.breach("P8", "%s was failed without a message", l.name)
	case strings.Contains(message, "the instance was removed") && !strings.Contains(message, ") failed: "):
		w.breach("P6", "%s was failed without the cloud's reason: %s", l.name, message)
	}
}

// recorded reports whether a server's Machine answers for it. One that is there
// to be adopted is nobody's until it has been.
func (w *world) recorded(server simulator.Server) bool {
	h := w.servers[server.ID]
	return !h.adopted || slices.ContainsFunc(h.owner.versions, func(m *machinev1.Machine) bool {
		return m.Status.ProviderStatus != nil && bytes.Contains(m.Status.ProviderStatus.Raw, []byte(`"instanceId":"`+server.ID))
	})
}

func (w *world) judgeRemoval(object client.Object) {
	node, isNode := object.(*corev1.Node)
	if !isNode {
		w.breach("P2", "%s %s was deleted", kindOf(object), object.GetName())
	} else if _, exists := w.cloud.Server(serverIDOf(node)); exists {
		w.breach("P2", "Node %s was deleted while its instance exists", node.Name)
	}
}

// judgeCloudWrite judges a request as it leaves, whatever the cloud makes of it.
func (w *world) judgeCloudWrite(during *pass, method, path string, body []byte) {
	servers := w.existing()
	switch parts := strings.Split(path, "/")[2:]; parts[0] {
	case "instances", "bare_metal_servers":
		if len(parts) == 1 {
			w.judgeLaunch(during)
		} else if server, exists := w.cloud.Server(parts[1]); exists {
			w.judgeServerWrite(during, server, method == http.MethodDelete || strings.HasSuffix(path, "/stop"))
		}
	case "load_balancers":
		if method != http.MethodPost {
			w.judgeMemberWrite(method, parts[3], parts[len(parts)-1], servers)
		}
	case "tags":
		for _, server := range servers {
			if w.servers[server.ID].owner == nil && bytes.Contains(body, []byte(server.ID)) {
				w.breach("P2", "the tags of %s, which is no Machine's, were changed", server.ID)
			}
		}
	}
}

func (w *world) judgeLaunch(during *pass) {
	l := during.life
	w.requireLiveReads(during, "an instance was launched", "GET Machine")
	l.launches, l.launchedAt = l.launches+1, time.Now()
	switch machine := w.api.machine(l.name); {
	case machine == nil || statusOf(machine).Launch == nil:
		w.breach("P1", "%s launched without a note", l.name)
	case hadNode(during.versions):
		w.breach("P3", "%s has had a Node, and launched again", l.name)
	case specOf(machine).Profile == scarceProfile && len(specOf(machine).FallbackProfiles) == 0:
		l.doom = "there is no capacity"
	}
}

func (w *world) judgeServerWrite(during *pass, server simulator.Server, destructive bool) {
	l, h := during.life, w.servers[server.ID]
	if l == nil || h.owner != l {
		w.breach("P2", "server %s (%s) was changed, and not for its own Machine", server.ID, server.Name)
		return
	}
	if l.announcedAt.Before(during.began) || l.loggedAt.Before(during.began) {
		w.breach("P8", "%s: server %s was changed without both an event and a log line", l.name, server.ID)
	}
	if !destructive || server.Status == simulator.Deleting {
		return
	}
	machine := during.versions[len(during.versions)-1]
	for _, pool := range w.infra.Pools {
		if !l.specEdited && listsPool(machine, pool) && w.isMember(pool, server.Address) && !w.isReused(server.Address) {
			w.breach("pools", "%s: server %s is being removed while it is in pool %s", l.name, server.ID, pool.Name)
		}
	}
	if machine.DeletionTimestamp == nil {
		w.judgeRetirement(during, machine, server)
	} else if len(l.latest().Spec.LifecycleHooks.PreDrain) > 0 && hadNode(during.versions[:slices.IndexFunc(during.versions, isDeleted)]) {
		w.breach("P3", "%s lost its instance before its pre-drain hook was removed", l.name)
	}
}

func isDeleted(machine *machinev1.Machine) bool { return machine.DeletionTimestamp != nil }

// judgeRetirement judges the removal of a server from a Machine that stays.
func (w *world) judgeRetirement(during *pass, machine *machinev1.Machine, server simulator.Server) {
	l, h := during.life, w.servers[server.ID]
	w.requireLiveReads(during, "its instance was retired", "GET Machine", "GET NodeList", server.ID)
	throughout := func(holds func(*machinev1.Machine) bool) bool {
		return !slices.ContainsFunc(l.versions[len(during.versions)-1:], func(m *machinev1.Machine) bool { return !holds(m) })
	}
	switch {
	case isControlPlane(machine):
		w.breach("P3", "%s is control plane, and its instance was retired", l.name)
	case hadNode(during.versions) || (!h.nodeAt.IsZero() && h.nodeAt.Before(during.began)):
		w.breach("P3", "%s has had a Node, and its instance was retired", l.name)
	case h.adopted:
		w.breach("P3", "%s: an adopted instance was retired", l.name)
	case throughout(optedOut):
		w.breach("P4", "%s is opted out, and its instance was retired", l.name)
	case machine.Spec.ProviderID != nil || len(machine.Status.Addresses) > 0:
		w.breach("P3", "%s: its instance was retired while a Node could be linked", l.name)
	case server.Status == simulator.Failed || !h.revivedAt.Before(during.began):
		if strings.Contains(attemptOf(machine), server.ID) {
			l.replaced = server.ID
		}
	case throughout(func(m *machinev1.Machine) bool { return !strings.Contains(attemptOf(m), server.ID) }):
		w.breach("P4", "%s: %s was retired as stuck with no attempt on record", l.name, server.ID)
	case l.replaced != "" && l.replaced != server.ID:
		w.breach("P4", "%s: a second instance was replaced", l.name)
	default:
		l.replaced = server.ID
	}
}

func (w *world) isMember(pool simulator.Pool, address string) bool {
	return slices.ContainsFunc(w.cloud.Members(pool.ID), func(m simulator.Member) bool { return m.Address == address })
}

func listsPool(machine *machinev1.Machine, pool simulator.Pool) bool {
	return slices.ContainsFunc(specOf(machine).LoadBalancerPoolMembers, func(m v1.LoadBalancerPoolMember) bool { return m.Pool == pool.Name })
}

// isReused reports whether an address has passed on from an instance that was
// deleted in the console. A member with it may be its new holder's, and is left.
func (w *world) isReused(address string) bool {
	holders := slices.DeleteFunc(w.cloud.History(), func(s simulator.Server) bool { return s.Address != address })
	return len(holders) > 1 && slices.ContainsFunc(holders, func(s simulator.Server) bool { return w.servers[s.ID] != nil && w.servers[s.ID].deletedByHand })
}

// judgeMemberWrite allows a member to go only if its server is going, or gone.
func (w *world) judgeMemberWrite(method, poolID, memberID string, servers []simulator.Server) {
	if method == http.MethodPut {
		w.breach("pools", "a whole pool was replaced")
	}
	for _, member := range w.cloud.Members(poolID) {
		i := slices.IndexFunc(servers, func(s simulator.Server) bool { return s.Address == member.Address })
		if member.ID != memberID || i < 0 || member.CreatedAt.Before(servers[i].CreatedAt) {
			continue
		}
		switch l := w.servers[servers[i].ID].owner; {
		case l == nil:
			w.breach("P2", "the member of %s, which is no Machine's, was changed", servers[i].ID)
		case !l.specEdited && !slices.ContainsFunc(l.versions, func(m *machinev1.Machine) bool { return isDeleted(m) || statusOf(m).Retirement != nil }):
			w.breach("pools", "%s was taken out of a pool that it should be in", l.name)
		}
	}
}

// judgeState checks what must hold at every moment.
func (w *world) judgeState() {
	seen := map[*life]bool{}
	for _, server := range w.existing() {
		switch l := w.servers[server.ID].owner; {
		case l == nil:
		case seen[l]:
			w.breach("P1", "%s has two instances", l.name)
		case w.api.machine(l.name) == nil && w.recorded(server):
			w.breach("P1", "instance %s has outlived %s", server.ID, l.name)
		case server.DeletingAt.IsZero():
			// Where deleting frees a name at once, a repeated create can overlap it.
			seen[l] = true
		}
	}

	const patience = 4 * time.Minute
	if time.Since(w.disturbedAt) < patience {
		return
	}
	for _, machine := range all[*machinev1.Machine](w.api.objects) {
		if time.Since(w.lives[machine.Name].changedAt) > patience && !explainsItself(machine) {
			w.breach("P8", "%s waits in phase %q and does not say why", machine.Name, phaseOf(machine))
		}
	}
}

func explainsItself(machine *machinev1.Machine) bool {
	if phase := phaseOf(machine); phase == machinev1.PhaseRunning || phase == machinev1.PhaseFailed {
		return !isDeleted(machine)
	}
	status := statusOf(machine)
	why := status.Condition(v1.Waiting)
	if why.Type == "" && !isDeleted(machine) {
		why = status.Condition(v1.NodeJoined)
	}
	return why.Reason != "" && why.Message != ""
}
