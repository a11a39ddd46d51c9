package diagnosis

import (
	"cmp"
	"fmt"

	corev1 "k8s.io/api/core/v1"

	"github.com/openshift/machine-api-provider-ibmcloud/pkg/cloud"
	"github.com/openshift/machine-api-provider-ibmcloud/pkg/lifecycle"
)

const pausedCondition = "Paused"

// obstacle is a refusal or an outage that holds the controller up.
type obstacle struct {
	verdict Verdict
	outlook Outlook
}

func obstacleOf(reason string) (obstacle, bool) {
	switch cloud.Reason(reason) {
	case cloud.ReasonCredentialsMissing, cloud.ReasonUserDataMissing:
		return obstacle{WaitingForSecret, NeedsAction}, true
	case cloud.ReasonCredentialsRejected, cloud.ReasonForbidden,
		cloud.Reason(lifecycle.ReasonAccountMismatch), cloud.Reason(lifecycle.ReasonVPCUnreadable):
		return obstacle{WaitingForCredentials, NeedsAction}, true
	case cloud.ReasonQuota, cloud.ReasonReservationFull:
		return obstacle{WaitingForQuota, NeedsAction}, true
	case cloud.ReasonEndpointInvalid, cloud.ReasonRefused, cloud.ReasonNotFound,
		cloud.Reason(lifecycle.ReasonProviderIDInvalid), cloud.Reason(lifecycle.ReasonNamesakeHidden):
		return obstacle{WaitingForCloud, NeedsAction}, true
	case cloud.ReasonUnavailable, cloud.ReasonThrottled, cloud.ReasonBusy, cloud.ReasonNotReady,
		cloud.ReasonNameInUse, cloud.ReasonClusterUnavailable:
		return obstacle{WaitingForCloud, InProgress}, true
	default:
		return obstacle{}, false
	}
}

func (r reading) judge() Diagnosis {
	paused := conditionOf(r.machine.Status.Conditions, pausedCondition)
	held, isHeld := obstacleOf(r.reason)
	switch {
	case paused.Status == corev1.ConditionTrue:
		return verdict(NotSeen, NeedsAction, "the Machine is paused, so this provider leaves it alone: "+paused.Message, r.run.showMachine(r.machine.Name))
	case r.machine.DeletionTimestamp != nil:
		return r.judgeDeletion()
	case r.failed():
		return r.judgeFailure()
	case r.machine.Status.Phase == nil && len(r.Facts.Status.Conditions) == 0:
		return r.judgeUnseen()
	case isHeld:
		return verdict(held.verdict, held.outlook, r.message, r.remedies()...)
	case r.Decision != nil && r.Decision.Step == lifecycle.Fail:
		return r.judgeFailure()
	case r.machine.Status.NodeRef != nil || r.reason == string(lifecycle.ReasonNodeJoined):
		return r.judgeJoined()
	case r.blockedByPool():
		return r.judgePools(WaitingForCloud, NeedsAction)
	case r.retiring():
		return r.judgeRetirement()
	case r.server != nil:
		return r.judgeJoining()
	case r.reason == string(lifecycle.ReasonNamesakeDeleting), r.reason == string(lifecycle.ReasonLaunchUnconfirmed):
		return verdict(WaitingForCloud, InProgress, r.message, r.follow())
	default:
		return verdict(Launching, InProgress, cmp.Or(r.message, "the controller is about to create the instance"), r.follow())
	}
}

func (r reading) judgeUnseen() Diagnosis {
	for _, event := range r.Events {
		if event.Reason == "FailedValidate" {
			return verdict(NotSeen, NeedsAction, "the machine controller refuses the Machine: "+event.Message, r.run.editMachine(r.machine.Name))
		}
	}
	return verdict(NotSeen, InProgress, "the machine controller has not looked at the Machine yet; if that lasts, it is not running",
		r.run.controllerPods(), r.run.log(machineController, r.machine.Name))
}

func (r reading) judgeFailure() Diagnosis {
	d := verdict(Failed, Final, r.message)
	if !r.failed() {
		d.Summary = "the controller is about to fail the Machine: " + r.message
	}
	switch reason := lifecycle.Reason(r.reason); {
	case r.set() == "":
	case reason == lifecycle.ReasonInvalidConfiguration, reason == lifecycle.ReasonNoCapacity:
		d.Next = append(d.Next, r.run.editSet(r.set(), "Mend the template first, or the next Machine fails too"))
	}
	d.Next = append(d.Next, r.deleteMachine())
	return d
}

func (r reading) judgeJoined() Diagnosis {
	node := r.machine.Name
	if ref := r.machine.Status.NodeRef; ref != nil {
		node = ref.Name
	}
	switch {
	case r.server != nil && r.server.State == cloud.Stopped:
		return verdict(NodeDown, NeedsAction, "the Machine has joined, but its instance is stopped", startServer(r.server))
	case r.server != nil && r.server.State != cloud.Running:
		return verdict(NodeDown, NeedsAction, fmt.Sprintf("the Machine has joined, but its instance is %s", r.server.State), showServer(r.server))
	case r.NodeGone:
		return verdict(NodeDown, NeedsAction, fmt.Sprintf("the Machine has joined, but Node %s no longer exists; its kubelet registers again if it is restarted", node),
			r.console()...)
	case r.Node != nil && readiness(r.Node).Status != corev1.ConditionTrue:
		return verdict(NodeDown, NeedsAction, fmt.Sprintf("Node %s is not Ready: %s", node, cmp.Or(readiness(r.Node).Message, "its kubelet does not say why")),
			r.run.describeNode(node))
	case r.replaced():
		return verdict(Joined, Settled, fmt.Sprintf("it is Node %s; its first instance was stuck, and was replaced", node))
	default:
		return verdict(Joined, Settled, "it is Node "+node)
	}
}

// remedies are the steps for an obstacle.
func (r reading) remedies() []Step {
	spec := r.Facts.Spec
	credentials := "ibmcloud-credentials"
	if spec.CredentialsSecret != nil {
		credentials = spec.CredentialsSecret.Name
	}
	held, _ := obstacleOf(r.reason)
	switch reason := cloud.Reason(r.reason); {
	case reason == cloud.ReasonUserDataMissing && spec.UserDataSecret != nil:
		return []Step{r.run.copyUserData(spec.UserDataSecret.Name, r.Facts.ControlPlane())}
	case reason == cloud.ReasonCredentialsMissing, reason == cloud.ReasonCredentialsRejected, r.reason == string(lifecycle.ReasonAccountMismatch):
		return []Step{r.run.storeKey(credentials)}
	case held.verdict == WaitingForCredentials:
		return []Step{r.run.neededPolicies()}
	case reason == cloud.ReasonQuota:
		return []Step{r.run.Plugin("Look for leaked instances that use up the quota", "orphans")}
	case reason == cloud.ReasonEndpointInvalid:
		return []Step{r.run.endpoints()}
	case r.reason == string(lifecycle.ReasonProviderIDInvalid):
		return []Step{r.run.editMachine(r.machine.Name)}
	default:
		return []Step{r.run.log(machineController, r.machine.Name)}
	}
}

// set returns the name of the Machine's MachineSet, or "".
func (r reading) set() string {
	for _, owner := range r.machine.OwnerReferences {
		if owner.Kind == "MachineSet" {
			return owner.Name
		}
	}
	return ""
}

func (r reading) follow() Step {
	if r.set() != "" {
		return r.run.Plugin("Follow the set until all have joined", "wait", "machineset/"+r.set())
	}
	return r.run.OC("Follow the Machine", "get", machineResource, r.machine.Name, "--watch")
}

func (r reading) deleteMachine() Step {
	why := "Delete the Machine; nothing makes a new one, so save its spec first"
	if r.set() != "" {
		why = "Delete the Machine; its set makes a new one"
	}
	if r.Facts.ControlPlane() {
		why = "Only after the quorum check and the backup: delete the Machine"
	}
	return r.run.OC(why, "delete", machineResource, r.machine.Name)
}

func (r reading) console() []Step {
	if r.server == nil {
		return nil
	}
	return []Step{openConsole(r.server)}
}
