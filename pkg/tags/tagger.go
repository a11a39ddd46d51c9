// Package tags keeps the user tags of Machines' servers, in the background and
// in batches. It only ever detaches a tag that it attached.
package tags

import (
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/clock"

	v1 "github.com/openshift/machine-api-provider-ibmcloud/pkg/apis/ibmcloudprovider/v1"
	"github.com/openshift/machine-api-provider-ibmcloud/pkg/cloud"
	"github.com/openshift/machine-api-provider-ibmcloud/pkg/internal/background"
)

// The reasons of the TagsAttached condition. A call that fails as a whole gives
// its cloud.Reason instead.
const (
	reasonAttached = "Attached"
	reasonInvalid  = "InvalidTag"
	reasonRefused  = "TagRefused"
)

// Cloud is Global Tagging. Its calls return the cloud's message for each CRN
// that failed. Values must be comparable: servers share a batch only if their
// Clouds are equal.
type Cloud interface {
	AttachTags(ctx context.Context, crns, tags []string) (failed map[string]string, err error)
	DetachTags(ctx context.Context, crns, tags []string) (failed map[string]string, err error)
}

// Request says which tags a Machine's server should have.
type Request struct {
	Machine   types.NamespacedName
	Cloud     Cloud
	Server    cloud.Server
	ClusterID string
	Tags      []v1.TagSpecs
	// Doubt, if set, is why Tags may lack some. No tag is detached then.
	Doubt string
}

// Tagger attaches and detaches tags. It is safe for concurrent use.
type Tagger struct {
	clock clock.Clock
	wake  func(types.NamespacedName)
	work  *background.Loop

	mu sync.Mutex
	// jobs holds only the Machines whose stored status is behind their spec or
	// behind the cloud, so a settled fleet costs nothing.
	jobs map[types.NamespacedName]*job
}

// job is the tagging of one server.
type job struct {
	machine    types.NamespacedName
	instanceID string
	crn        string
	cloud      Cloud
	wanted     []string
	// attached runs ahead of the stored status, whose write may fail.
	attached []string

	// next is the call that the server needs, and is zero if it needs none.
	next    call
	readyAt time.Time
	calling bool

	failures int
	failure  *cloud.Error
}

// New returns a Tagger that calls wake when a Machine has an outcome to store.
func New(clock clock.Clock, wake func(types.NamespacedName)) *Tagger {
	return &Tagger{clock: clock, wake: wake, work: background.New(clock), jobs: map[types.NamespacedName]*job{}}
}

// Start makes the calls that Sync asks for, until ctx ends.
func (t *Tagger) Start(ctx context.Context) error {
	t.work.Run(ctx, t.dueBatches)
	return nil
}

// Sync queues what the server lacks, and records outcomes in status.Tags and
// the TagsAttached condition. It does not block, and is safe to repeat.
//
// A server is tagged only if the spec lists tags or status.Tags names it, so
// that one taken over from another provider stays as it is.
func (t *Tagger) Sync(req Request, status *v1.IBMCloudMachineProviderStatus) {
	var stored []string
	if status.Tags != nil && status.Tags.InstanceID == req.Server.ID {
		stored = status.Tags.Names
	} else if len(req.Tags) == 0 {
		status.RemoveCondition(v1.TagsAttached)
		t.Forget(req.Machine)
		return
	}
	wanted, invalid := wantedNames(req.ClusterID, req.Tags)
	if req.Doubt != "" && len(without(stored, wanted)) > 0 {
		wanted, invalid = union(wanted, stored), "no tag is detached until the spec is corrected: "+req.Doubt
	}
	now := t.clock.Now()

	t.mu.Lock()
	defer t.mu.Unlock()
	j := t.jobs[req.Machine]
	if j == nil || j.instanceID != req.Server.ID {
		j = &job{machine: req.Machine, instanceID: req.Server.ID, crn: req.Server.CRN, attached: union(stored, nil)}
		t.jobs[req.Machine] = j
	}
	if j.cloud != req.Cloud || !slices.Equal(j.wanted, wanted) {
		j.cloud, j.wanted = req.Cloud, wanted
		j.failures, j.failure = 0, nil
		j.plan(now)
		if j.pending() {
			t.work.Kick()
		}
	}

	if !slices.Equal(j.attached, stored) {
		status.Tags = &v1.AttachedTags{InstanceID: j.instanceID, Names: slices.Clone(j.attached)}
	} else if !j.pending() {
		delete(t.jobs, req.Machine)
	}
	if condition, known := j.outcome(invalid); known {
		status.SetCondition(condition, metav1.NewTime(now))
	}
}

// Forget drops the work for a Machine that is going or gone.
func (t *Tagger) Forget(machine types.NamespacedName) {
	t.mu.Lock()
	defer t.mu.Unlock()
	delete(t.jobs, machine)
}

// plan chooses the job's next call. Attaching comes first, so that a tag whose
// value changes is never missing.
func (j *job) plan(readyAt time.Time) {
	names, detach := without(j.wanted, j.attached), false
	if len(names) == 0 {
		names, detach = without(j.attached, j.wanted), true
	}
	j.next, j.readyAt = call{}, readyAt
	if len(names) > 0 {
		j.next = call{cloud: j.cloud, detach: detach, tags: strings.Join(names[:min(len(names), maxPerCall)], separator)}
	}
}

func (j *job) pending() bool { return j.calling || j.next != call{} }

// outcome returns the TagsAttached condition. There is none for work that is
// merely under way, which would cost every new Machine one more write.
func (j *job) outcome(invalid string) (_ v1.IBMCloudMachineProviderCondition, known bool) {
	condition := v1.IBMCloudMachineProviderCondition{Type: v1.TagsAttached, Status: corev1.ConditionFalse}
	switch {
	case j.failure != nil:
		condition.Reason, condition.Message = string(j.failure.Reason), j.failure.Message
	case j.pending():
		return condition, false
	case invalid != "":
		condition.Reason, condition.Message = reasonInvalid, invalid
	default:
		condition.Status, condition.Reason = corev1.ConditionTrue, reasonAttached
	}
	return condition, true
}
