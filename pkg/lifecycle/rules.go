package lifecycle

import (
	"strings"
	"time"

	v1 "github.com/openshift/machine-api-provider-ibmcloud/pkg/apis/ibmcloudprovider/v1"
	"github.com/openshift/machine-api-provider-ibmcloud/pkg/cloud"
)

// A rule is one precondition for retiring the Machine's server. It returns nil
// if it holds.
type rule func() *objection

// objection is a rule that is missed, or that cannot be judged yet.
type objection struct {
	why  note
	need Need
	// err is a failed read, which is no evidence either way.
	err *cloud.Error
}

func (d *draft) firstObjection(rules ...rule) *objection {
	for _, check := range rules {
		if found := check(); found != nil {
			return found
		}
	}
	return nil
}

// lacking returns the objection that a fact is unread or unreadable, if it is.
func lacking[T any](fact Fact[T], need Need) *objection {
	switch {
	case !fact.Known:
		return &objection{need: need}
	case fact.Err != nil:
		return &objection{err: fact.Err, why: warning(ReasonEvidenceUnavailable, "the instance is kept until it can be judged: %s", fact.Err.Message)}
	default:
		return nil
	}
}

// isPreciousOnSight is as much of isPrecious as takes no read.
func (d *draft) isPreciousOnSight() *objection {
	if d.facts.hadNode() {
		return &objection{why: info(ReasonNodeJoined, "the Machine has had a Node")}
	}
	if sign, ok := d.facts.controlPlaneSign(); ok {
		return controlPlane(sign)
	}
	if d.predatesMachine(d.server) {
		return &objection{why: info(ReasonInstanceAdopted, "instance %s is older than the Machine and may hold data, so it is never replaced", d.server.ID)}
	}
	return nil
}

func (d *draft) predatesMachine(server *cloud.Server) bool {
	return server.CreatedAt.Before(d.machine.CreationTimestamp.Add(-adoptedAge))
}

// isPrecious objects if the server may hold something that a new one would lack.
func (d *draft) isPrecious() *objection {
	if found := d.isPreciousOnSight(); found != nil {
		return found
	}
	if found := lacking(d.facts.UserData, NeedUserData); found != nil {
		return found
	}
	if d.facts.UserData.Value.ControlPlane {
		return controlPlane("its user data")
	}
	return nil
}

func controlPlane(sign string) *objection {
	return &objection{why: info(ReasonControlPlane, "the Machine is control plane by %s, so its instance is never replaced", sign)}
}

// ControlPlane reports whether anything known so far marks the Machine as
// control plane.
func (f *Facts) ControlPlane() bool {
	_, marked := f.controlPlaneSign()
	return marked || f.UserData.Value.ControlPlane
}

func (f *Facts) controlPlaneSign() (string, bool) {
	for _, label := range []string{"machine.openshift.io/cluster-api-machine-role", "machine.openshift.io/cluster-api-machine-type"} {
		if isControlPlaneRole(f.Machine.Labels[label]) {
			return "its label " + label, true
		}
	}
	for _, owner := range f.Machine.OwnerReferences {
		if owner.Kind == "ControlPlaneMachineSet" {
			return "its owner", true
		}
	}
	for _, hook := range f.Machine.Spec.LifecycleHooks.PreDrain {
		if IsEtcdHook(hook) {
			return "its etcd pre-drain hook", true
		}
	}
	return "", false
}

func isControlPlaneRole(role string) bool {
	return strings.EqualFold(role, "master") || strings.EqualFold(role, "control-plane")
}

func (d *draft) joinDeadline() (time.Duration, error) {
	kind := cloud.KindOf(d.facts.Spec.Profile)
	if d.server != nil {
		kind = d.server.Location.Kind
	}
	return d.policy.Deadline(d.machine.Annotations, kind)
}

func (d *draft) isSwitchedOff() *objection {
	switch deadline, err := d.joinDeadline(); {
	case err != nil:
		return &objection{why: warning(ReasonJoinDeadlineInvalid, "the instance is never replaced while %v", err)}
	case deadline == 0:
		return &objection{why: info(ReasonJoinDeadlineOff, "the join deadline is off, so the instance is never replaced")}
	default:
		return nil
	}
}

// bootsUnaided objects if the instance does not depend on a config server, in
// which case a second one would boot exactly as this one did.
func (d *draft) bootsUnaided() *objection {
	if found := lacking(d.facts.UserData, NeedUserData); found != nil || d.facts.UserData.Value.Remote {
		return found
	}
	return &objection{why: warning(ReasonNoConfigServer,
		"the join deadline has passed, but the user data is not Ignition with an http(s) source, so a new instance would do no better; read the instance's console")}
}

// hasNamedNode is the cheap part of hasAnyNode. It goes first, so that a
// Machine that waits for long does not list every Node each time it is woken.
func (d *draft) hasNamedNode() *objection {
	return d.hasNodeAmong(d.facts.NamedNode, NeedNamedNode)
}

func (d *draft) hasAnyNode() *objection {
	return d.hasNodeAmong(d.facts.Nodes, NeedNodes)
}

func (d *draft) hasNodeAmong(nodes Fact[[]Node], need Need) *objection {
	if found := lacking(nodes, need); found != nil {
		return found
	}
	for _, node := range nodes.Value {
		if node.Resembles(d.machine.Name, d.server) {
			return &objection{why: warning(ReasonNodeNotLinked,
				"Node %s has the instance's provider ID, name or address, but is not linked to the Machine; read the nodelink-controller's log", node.Name)}
		}
	}
	return nil
}

func (d *draft) sentCSR() *objection {
	fact := d.facts.CSR
	if fact.Err != nil && fact.Err.Reason == cloud.ReasonForbidden {
		return nil // The role that allows this check is optional.
	}
	if found := lacking(fact, NeedCSR); found != nil {
		return found
	}
	// A CSR's time has no fraction.
	if fact.Value == nil || fact.Value.CreatedAt.Before(d.server.CreatedAt.Truncate(time.Second)) {
		return nil
	}
	return &objection{why: warning(ReasonCSRPending,
		"the instance reached the Machine Config Server and sent a CSR, so it is not stuck; look for system:node:%s in `oc get csr`", d.machine.Name)}
}

func (d *draft) wasGivenBack() *objection {
	retirement := d.facts.retirement()
	cancelled := d.status.Condition(v1.MachineReplacement).Reason == v1.MachineReplacementCancelled
	if cancelled || (retirement != nil && retirement.Cancelled) {
		return &objection{why: warning(ReasonInstanceKept, "instance %s was given back once, and is kept for good; delete the Machine to start again", d.server.ID)}
	}
	return nil
}

func (d *draft) wasReplaced() *objection {
	if !d.facts.attemptSpent() {
		return nil
	}
	return &objection{why: warning(ReasonReplacementExhausted,
		"instance %s has not joined, and the Machine's one replacement is spent; it is kept for diagnosis: check that its subnet and security groups reach the Machine Config Server, then delete the Machine",
		d.server.ID)}
}

func (d *draft) isTooLate() *objection {
	closes := d.machine.CreationTimestamp.Add(ApprovalWindow)
	if !d.now.Add(successorNeeds).After(closes) {
		return nil
	}
	return &objection{why: warning(ReasonApprovalWindowClosed,
		"the instance has not joined, and a new one could not get its CSR approved by %s, when automatic approval ends; delete the Machine", clock(closes))}
}

// isUnconfirmed holds a verdict back until the server's state is from a live read.
func (d *draft) isUnconfirmed() *objection {
	if d.facts.isNew(d.server) {
		return &objection{why: info(ReasonInstanceStarting, "instance %s was just found", d.server.ID)}
	}
	if !d.facts.Server.Value.Live {
		return &objection{need: NeedLiveServer}
	}
	return nil
}
