package lifecycle

import (
	"encoding/json"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	v1 "github.com/openshift/machine-api-provider-ibmcloud/pkg/apis/ibmcloudprovider/v1"
	"github.com/openshift/machine-api-provider-ibmcloud/pkg/cloud"
)

// Attempt is the value of the replacement annotation.
type Attempt struct {
	InstanceID  string    `json:"instanceId"`
	Reason      string    `json:"reason"`
	RequestedAt time.Time `json:"requestedAt"`
}

// The reasons that an attempt records.
const (
	attemptStuck     = "JoinDeadlineExceeded"
	attemptInherited = "BegunByPreviousProvider"
)

// ParseAttempt reads the annotation. A garbled one gives the zero Attempt,
// which authorises nothing; its presence still spends the one attempt.
func ParseAttempt(text string) Attempt {
	var attempt Attempt
	if json.Unmarshal([]byte(text), &attempt) != nil {
		return Attempt{}
	}
	return attempt
}

func (f *Facts) attempt() (Attempt, bool) {
	text, annotated := f.Machine.Annotations[v1.ReplacementAnnotation]
	return ParseAttempt(text), annotated
}

// attemptSpent reports whether any provider has ever begun a replacement.
func (f *Facts) attemptSpent() bool {
	_, annotated := f.attempt()
	return annotated || f.Status.Condition(v1.MachineReplacement).Type != ""
}

// attemptAuthorises reports whether the annotation allows retiring the recorded
// instance: it names this Machine's own, and the attempt has no outcome yet.
func (f *Facts) attemptAuthorises() bool {
	attempt, _ := f.attempt()
	own := ptr.Deref(f.Status.InstanceID, "")
	hasOutcome := f.Status.Condition(v1.MachineReplacement).Type != "" && !f.replacementPending()
	return own != "" && attempt.InstanceID == own && f.RecordedID() == own && !hasOutcome
}

// replacementPending reports whether the condition shows a replacement under way.
func (f *Facts) replacementPending() bool {
	return isPending(f.Status.Condition(v1.MachineReplacement))
}

func isPending(replacement v1.IBMCloudMachineProviderCondition) bool {
	return replacement.Reason == v1.MachineReplacementRequested || replacement.Reason == v1.MachineReplacementInProgress
}

// recordAttempt writes the annotation, and nothing that depends on it: every
// later step starts from a Machine that was read with the annotation in place.
func (d *draft) recordAttempt(reason string, why note) Decision {
	attempt := Attempt{InstanceID: d.facts.RecordedID(), Reason: reason, RequestedAt: d.now.UTC().Truncate(time.Second)}
	if d.server != nil {
		attempt.InstanceID = d.server.ID
	}
	text, _ := json.Marshal(attempt) // Two strings and the present time always encode.
	put(&d.machine.Annotations, v1.ReplacementAnnotation, string(text))
	d.emit(why)
	return d.store(why)
}

// inheritReplacement deals with a replacement that the condition shows and no
// annotation authorises, as when OpenShift's own provider began it.
func (d *draft) inheritReplacement() Decision {
	attempt, annotated := d.facts.attempt()
	successor := d.isSuccessor()
	if attempt.InstanceID != "" {
		successor = attempt.InstanceID != d.server.ID
	}
	switch {
	case successor:
		d.completeReplacement(d.server)
		return d.keep()
	case annotated:
		return d.giveBack(info(ReasonInstanceKept, "the replacement annotation is unreadable"))
	case d.server.State != cloud.Deleting:
		if objection := d.firstObjection(d.isPrecious, d.isSwitchedOff, d.bootsUnaided, d.sentCSR, d.isTooLate, d.hasAnyNode); objection != nil {
			return d.heed(objection)
		}
	}
	return d.inheritAttempt()
}

func (d *draft) inheritAttempt() Decision {
	return d.recordAttempt(attemptInherited, info(ReasonInstanceStuck, "carrying on with the replacement that the previous provider began"))
}

// isSuccessor tells, by age, the new instance of an inherited replacement from
// the stuck one. A stuck one is many minutes older than the condition, and
// a doubt is settled so that an instance is kept after the delete was accepted.
func (d *draft) isSuccessor() bool {
	if d.server.State == cloud.Deleting {
		return false
	}
	condition := d.status.Condition(v1.MachineReplacement)
	margin := time.Minute
	if condition.Reason == v1.MachineReplacementInProgress {
		margin = -margin
	}
	return d.server.CreatedAt.After(condition.LastTransitionTime.Add(margin))
}

func (d *draft) completeReplacement(successor *cloud.Server) {
	why := info(v1.MachineReplacementCompleted, "the stuck instance was replaced by %s", successor.ID)
	d.set(v1.MachineReplacement, corev1.ConditionTrue, why)
	d.emit(why)
}
