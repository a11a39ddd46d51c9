package diagnosis

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	machinev1 "github.com/openshift/api/machine/v1beta1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	v1 "github.com/openshift/machine-api-provider-ibmcloud/pkg/apis/ibmcloudprovider/v1"
	"github.com/openshift/machine-api-provider-ibmcloud/pkg/lifecycle"
)

const (
	skipDrainAnnotation = "machine.openshift.io/exclude-node-draining"
	// drainPatience is how long a drain may take before it deserves a look.
	drainPatience = 10 * time.Minute
)

// draining reports whether a deleted Machine waits for its Node to be drained.
func draining(machine *machinev1.Machine) bool {
	_, excluded := machine.Annotations[skipDrainAnnotation]
	return machine.DeletionTimestamp != nil && machine.Status.NodeRef != nil && !excluded &&
		conditionOf(machine.Status.Conditions, machinev1.MachineDrained).Status != corev1.ConditionTrue
}

// judgeDeletion follows the machine controller's order: the pre-drain hooks,
// the drain, the pre-terminate hooks, and only then the provider.
func (r reading) judgeDeletion() Diagnosis {
	hooks := r.machine.Spec.LifecycleHooks
	held, isHeld := obstacleOf(r.reason)
	switch reason := lifecycle.Reason(r.reason); {
	case !slices.Contains(r.machine.Finalizers, machinev1.MachineFinalizer) && len(r.machine.Finalizers) > 0:
		return verdict(BlockedByHook, NeedsAction,
			fmt.Sprintf("the provider is done, and the finalizer %s keeps the Machine", r.machine.Finalizers[0]), r.run.showMachine(r.machine.Name))
	case ptr.Deref(r.machine.Status.Phase, "") != machinev1.PhaseDeleting:
		return r.judgeUnseen()
	case draining(r.machine) && len(hooks.PreDrain) > 0:
		return r.judgeHook("preDrain", hooks.PreDrain[0])
	case draining(r.machine):
		return r.judgeDrain()
	case len(hooks.PreTerminate) > 0:
		return r.judgeHook("preTerminate", hooks.PreTerminate[0])
	case isHeld && (held.verdict == WaitingForSecret || held.verdict == WaitingForCredentials):
		return verdict(BlockedByCredentials, NeedsAction, "the Machine stays until its instance is known to be gone: "+r.message, r.remedies()...)
	case isHeld:
		return verdict(BlockedByCloud, held.outlook, r.message, r.remedies()...)
	case (reason == lifecycle.ReasonDeletionSlow || reason == lifecycle.ReasonDeletionFailed) && r.server != nil:
		return verdict(BlockedByCloud, NeedsAction, r.message, showServer(r.server))
	case r.blockedByPool():
		return r.judgePools(BlockedByCloud, NeedsAction)
	case reason == lifecycle.ReasonLeavingLoadBalancers:
		return r.judgePools(Deleting, InProgress)
	default:
		return verdict(Deleting, InProgress, cmp.Or(r.message, "the controller is about to delete the instance"),
			r.run.OC("Follow the Machine", "get", machineResource, r.machine.Name, "--watch"))
	}
}

// blockedByPool reports whether the server cannot leave a pool until a person acts.
func (r reading) blockedByPool() bool {
	return r.reason == string(lifecycle.ReasonLeavingLoadBalancers) &&
		slices.ContainsFunc(r.Facts.Status.LoadBalancerPoolMembers, func(m v1.PoolMemberStatus) bool { return m.Blocked })
}

func (r reading) judgePools(v Verdict, outlook Outlook) Diagnosis {
	d := verdict(v, outlook, cmp.Or(r.Facts.Status.Condition(v1.LoadBalancersReady).Message, r.message),
		r.run.OC("See each membership", "get", machineResource, r.machine.Name, "-o", "jsonpath={.status.providerStatus.loadBalancerPoolMembers}"))
	if outlook == NeedsAction {
		d.Next = append(d.Next, r.run.OC("Only if that cannot be mended: remove the entry from loadBalancerPoolMembers, which leaves the member in the pool",
			"edit", machineResource, r.machine.Name))
	}
	return d
}

func (r reading) judgeHook(list string, hook machinev1.LifecycleHook) Diagnosis {
	summary := fmt.Sprintf("the deletion waits for %s to remove its %s hook %s", hook.Owner, list, hook.Name)
	if lifecycle.IsEtcdHook(hook) {
		return verdict(BlockedByHook, NeedsAction, summary+", which it does once another Machine has taken over the etcd member; never remove this hook by hand",
			r.run.ClusterWide("See what the etcd operator waits for", "describe", "clusteroperator", "etcd"))
	}
	path := "/spec/lifecycleHooks/" + list + "/0"
	patch := fmt.Sprintf(`[{"op":"test","path":"%s/name","value":%q},{"op":"remove","path":%q}]`, path, hook.Name, path)
	return verdict(BlockedByHook, NeedsAction, summary,
		r.run.OC("Only if its owner is gone for good: remove the hook", "patch", machineResource, r.machine.Name, "--type=json", "-p", patch))
}

func (r reading) judgeDrain() Diagnosis {
	node := r.machine.Status.NodeRef.Name
	if i := slices.IndexFunc(r.Pods, func(p Pod) bool { return p.Budget != "" }); i >= 0 {
		pod := r.Pods[i]
		return verdict(BlockedByBudget, NeedsAction,
			fmt.Sprintf("PodDisruptionBudget %s/%s allows no disruption, so pod %s cannot be evicted from Node %s", pod.Namespace, pod.Budget, pod.Name, node),
			r.run.ClusterWide("See the budget, then add replicas or relax it", "-n", pod.Namespace, "describe", "pdb", pod.Budget))
	}

	pods := r.run.ClusterWide("List the pods that are left", "get", "pods", "-A", "--field-selector", "spec.nodeName="+node)
	drained := conditionOf(r.machine.Status.Conditions, machinev1.MachineDrained)
	outlook := InProgress
	if r.Now.Sub(r.machine.DeletionTimestamp.Time) > drainPatience {
		outlook = NeedsAction
	}
	switch {
	case len(r.Pods) > 0:
		pod := r.Pods[0]
		return verdict(BlockedByDrain, outlook,
			fmt.Sprintf("the drain of Node %s waits for %s, such as %s/%s", node, Count(len(r.Pods), "pod"), pod.Namespace, pod.Name),
			r.run.ClusterWide("See what keeps the pod", "-n", pod.Namespace, "describe", "pod", pod.Name), pods)
	case drained.Message != "":
		return verdict(BlockedByDrain, outlook, drained.Message, pods)
	case outlook == NeedsAction:
		return verdict(BlockedByDrain, outlook, fmt.Sprintf("the drain of Node %s has not finished", node), pods, r.run.log(machineController, r.machine.Name))
	default:
		return verdict(Deleting, InProgress, fmt.Sprintf("Node %s is being drained", node), pods)
	}
}
