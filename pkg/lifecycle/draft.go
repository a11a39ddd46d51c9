package lifecycle

import (
	"fmt"
	"time"

	machinev1 "github.com/openshift/api/machine/v1beta1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/openshift/machine-api-provider-ibmcloud/pkg/apis/ibmcloudprovider/v1"
	"github.com/openshift/machine-api-provider-ibmcloud/pkg/cloud"
)

// draft is a decision in the making. It edits copies, so the facts stay as
// they were read.
type draft struct {
	facts  *Facts
	policy Policy
	now    time.Time

	machine *machinev1.Machine
	status  *v1.IBMCloudMachineProviderStatus
	events  []Event
	server  *cloud.Server
	leaving bool
}

func newDraft(f *Facts, policy Policy, now time.Time) *draft {
	return &draft{facts: f, policy: policy, now: now, machine: f.Machine.DeepCopy(), status: f.Status.DeepCopy()}
}

// note is a reason with its message.
type note struct {
	reason  Reason
	message string
	warning bool
}

func info(reason Reason, format string, args ...any) note {
	return note{reason: reason, message: fmt.Sprintf(format, args...)}
}

func warning(reason Reason, format string, args ...any) note {
	return note{reason: reason, message: fmt.Sprintf(format, args...), warning: true}
}

// ask returns the decision to gather a fact. A live fact comes after the live
// Machine, because what it looks for depends on what the Machine records.
func (f *Facts) ask(need Need) Decision {
	cached := need == NeedServer || need == NeedNamesakes || need == NeedHealthChecks
	if !cached && !f.Live {
		return Decision{Need: NeedLiveMachine}
	}
	return Decision{Need: need}
}

// store concludes with no step.
func (d *draft) store(why note) Decision {
	return Decision{
		Machine: d.machine,
		Status:  d.status,
		Events:  d.events,
		Reason:  why.reason,
		Message: why.message,
		Server:  d.server,
		Leaving: d.leaving,
	}
}

// take concludes with a step. It leaves the Waiting condition alone, or that
// would flicker on every retry of a call that keeps failing.
func (d *draft) take(step Step, why note) Decision {
	decision := d.store(why)
	decision.Step = step
	return decision
}

// wait concludes that nothing can be done before a change in the cloud, or
// before until if that is set.
func (d *draft) wait(why note, until time.Time) Decision {
	d.set(v1.Waiting, corev1.ConditionTrue, why)
	decision := d.store(why)
	decision.WakeAt = until
	return decision
}

// backOff concludes that a failed call has to be tried again.
func (d *draft) backOff(err *cloud.Error) Decision {
	why := note{reason: Reason(err.Reason), message: err.Message, warning: err.Class == cloud.Blocked || err.Class == cloud.Invalid}
	decision := d.wait(why, time.Time{})
	decision.Err = err
	return decision
}

// set stores a condition. A warning that is news also becomes an event.
func (d *draft) set(conditionType v1.IBMCloudMachineProviderConditionType, status corev1.ConditionStatus, why note) {
	condition := v1.IBMCloudMachineProviderCondition{Type: conditionType, Status: status, Reason: string(why.reason), Message: why.message}
	if d.status.SetCondition(condition, metav1.NewTime(d.now.Truncate(time.Second))) && why.warning {
		d.emit(why)
	}
}

func (d *draft) emit(why note) {
	d.events = append(d.events, Event{Warning: why.warning, Reason: why.reason, Message: why.message})
}

// stamp returns the time to store for the start of a wait. Stored times lose
// their fraction, so it rounds up: no wait is ever cut short.
func (d *draft) stamp() *metav1.Time {
	return new(metav1.NewTime(d.now.Add(time.Second - 1).Truncate(time.Second)))
}

// restartHealthChecks gives the next instance the whole of a health check's
// startup time-out, which counts from status.lastUpdated.
func (d *draft) restartHealthChecks() {
	d.machine.Status.LastUpdated = new(metav1.NewTime(d.now.Truncate(time.Second)))
}

// clock formats a time for a message.
func clock(t time.Time) string {
	return t.UTC().Format(time.RFC3339)
}
