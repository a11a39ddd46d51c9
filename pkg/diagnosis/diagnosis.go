// Package diagnosis explains a Machine or a MachineSet to an admin.
//
// An Investigator gathers a Case, through the controller's own observer and
// decisions, and Diagnose, which is pure, puts it into words. It only reads.
package diagnosis

import (
	"slices"
	"time"

	machinev1 "github.com/openshift/api/machine/v1beta1"
	"k8s.io/utils/ptr"

	v1 "github.com/openshift/machine-api-provider-ibmcloud/pkg/apis/ibmcloudprovider/v1"
	"github.com/openshift/machine-api-provider-ibmcloud/pkg/cloud"
)

// Verdict names a situation. Scripts may rely on the values.
type Verdict string

// The verdicts.
const (
	Joined    Verdict = "Joined"
	NodeDown  Verdict = "NodeDown"
	NoMachine Verdict = "NoMachine"
	// Unsettled is for a MachineSet, some of whose Machines have not joined.
	Unsettled Verdict = "Unsettled"

	NotSeen               Verdict = "NotSeen"
	Launching             Verdict = "Launching"
	WaitingForSecret      Verdict = "WaitingForSecret"
	WaitingForCredentials Verdict = "WaitingForCredentials"
	WaitingForQuota       Verdict = "WaitingForQuota"
	WaitingForCloud       Verdict = "WaitingForCloud"

	Booting              Verdict = "Booting"
	NotRunning           Verdict = "NotRunning"
	Stuck                Verdict = "Stuck"
	Replacing            Verdict = "Replacing"
	Replaced             Verdict = "Replaced"
	Exhausted            Verdict = "Exhausted"
	CSRPending           Verdict = "CSRPending"
	ApprovalWindowClosed Verdict = "ApprovalWindowClosed"
	NodeNotRegistered    Verdict = "NodeNotRegistered"
	NodeNotLinked        Verdict = "NodeNotLinked"
	HealthCheckFirst     Verdict = "HealthCheckFirst"
	Failed               Verdict = "Failed"

	Deleting             Verdict = "Deleting"
	BlockedByHook        Verdict = "BlockedByHook"
	BlockedByDrain       Verdict = "BlockedByDrain"
	BlockedByBudget      Verdict = "BlockedByBudget"
	BlockedByCredentials Verdict = "BlockedByCredentials"
	BlockedByCloud       Verdict = "BlockedByCloud"
)

// Outlook says whether waiting helps.
type Outlook string

// The outlooks.
const (
	Settled Outlook = "Settled"
	// InProgress may well end by itself.
	InProgress Outlook = "InProgress"
	// NeedsAction goes on once a person has mended something.
	NeedsAction Outlook = "NeedsAction"
	// Final will not lead to a Node: nothing is left to try for this Machine.
	Final Outlook = "Final"
)

// Stage is how far a Machine has come on its way to a Node.
type Stage string

// The stages.
const (
	StageRequested    Stage = "Requested"
	StageProvisioning Stage = "Provisioning"
	StageBooting      Stage = "Booting"
	StageReplacing    Stage = "Replacing"
	StageJoined       Stage = "Joined"
	StageFailed       Stage = "Failed"
	StageDeleting     Stage = "Deleting"
)

// Diagnosis is the account of a Machine or a MachineSet.
type Diagnosis struct {
	Kind      string    `json:"kind"`
	Name      string    `json:"name"`
	Phase     string    `json:"phase,omitempty"`
	CreatedAt time.Time `json:"createdAt"`

	// Caution must be shown before the rest, which may advise a deletion.
	Caution *Caution `json:"caution,omitempty"`

	Verdict Verdict `json:"verdict"`
	Outlook Outlook `json:"outlook"`
	Stage   Stage   `json:"stage,omitempty"`
	// Reason is the controller's, as in conditions and metrics.
	Reason  string `json:"reason,omitempty"`
	Summary string `json:"summary"`
	// ReplaceAt is when the instance is replaced, unless it joins first.
	ReplaceAt time.Time `json:"replaceAt,omitzero"`

	Warnings []string `json:"warnings,omitempty"`
	Timeline []Moment `json:"timeline,omitempty"`
	Evidence []Clue   `json:"evidence,omitempty"`
	Next     []Step   `json:"next,omitempty"`
	// Gaps say what could not be read.
	Gaps []string `json:"gaps,omitempty"`

	// Machines are those of a MachineSet.
	Machines []Diagnosis `json:"machines,omitempty"`
}

// Caution is a warning with the steps that it asks for.
type Caution struct {
	Text  string `json:"text"`
	Steps []Step `json:"steps"`
}

// Moment is an entry of a timeline. It may lie in the future.
type Moment struct {
	At   time.Time `json:"at"`
	What string    `json:"what"`
}

// Clue is one piece of evidence.
type Clue struct {
	About string `json:"about"`
	Found string `json:"found"`
}

// Step is a command to paste, and why.
type Step struct {
	Why     string `json:"why"`
	Command string `json:"command"`
}

// Diagnose puts a case into words.
func Diagnose(c *Case, commands Commands) Diagnosis {
	r := reading{Case: c, run: commands, machine: c.Facts.Machine, status: c.status(), server: c.server()}
	r.reason, r.message = c.standing()

	d := r.judge()
	if slices.Contains([]Verdict{NotSeen, BlockedByHook, BlockedByDrain, BlockedByBudget}, d.Verdict) {
		r.reason = "" // The provider has not had its turn.
	}
	d.Kind, d.Name, d.CreatedAt = "Machine", r.machine.Name, r.machine.CreationTimestamp.UTC()
	d.Phase, d.Stage, d.Reason = ptr.Deref(r.machine.Status.Phase, ""), r.stage(), r.reason
	d.Warnings, d.Evidence, d.Timeline, d.Gaps = r.warnings(d), r.evidence(), r.timeline(d), c.Gaps
	if d.Outlook != Settled && c.Facts.ControlPlane() {
		d.Caution = commands.etcdCaution()
	}
	return d
}

// reading is a case, with what every verdict starts from.
type reading struct {
	*Case
	run     Commands
	machine *machinev1.Machine
	status  *v1.IBMCloudMachineProviderStatus
	// server is nil if the Machine has none, and sparse if the cloud was not read.
	server          *cloud.Server
	reason, message string
}

func verdict(v Verdict, outlook Outlook, summary string, next ...Step) Diagnosis {
	return Diagnosis{Verdict: v, Outlook: outlook, Summary: summary, Next: next}
}

func (r reading) stage() Stage {
	switch {
	case r.machine.DeletionTimestamp != nil:
		return StageDeleting
	case r.failed():
		return StageFailed
	case r.machine.Status.NodeRef != nil:
		return StageJoined
	case r.retiring():
		return StageReplacing
	case r.server == nil:
		return StageRequested
	case r.server.State == cloud.Running:
		return StageBooting
	default:
		return StageProvisioning
	}
}
