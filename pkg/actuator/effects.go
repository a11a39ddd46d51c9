package actuator

import (
	"context"
	"strconv"

	machinev1 "github.com/openshift/api/machine/v1beta1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/openshift/machine-api-provider-ibmcloud/pkg/cloud"
	"github.com/openshift/machine-api-provider-ibmcloud/pkg/lifecycle"
	"github.com/openshift/machine-api-provider-ibmcloud/pkg/observe"
	"github.com/openshift/machine-api-provider-ibmcloud/pkg/phrase"
)

//go:generate go tool mockgen -source effects.go -destination effects_mock_test.go -package actuator

// effects is every change that the actuator makes to the cluster or the cloud.
type effects interface {
	// PatchStatus and Patch fail if the Machine has changed since it was read
	// as from. They leave what is stored in to.
	PatchStatus(ctx context.Context, from, to *machinev1.Machine) error
	Patch(ctx context.Context, from, to *machinev1.Machine) error
	RemoveNode(ctx context.Context, node lifecycle.Node) error

	Launch(ctx context.Context, seen *observe.Observation, profile string) (cloud.Server, error)
	PowerOff(ctx context.Context, seen *observe.Observation, server cloud.Server) error
	PowerOn(ctx context.Context, seen *observe.Observation, server cloud.Server) error
	Delete(ctx context.Context, seen *observe.Observation, server cloud.Server) error
}

// world makes the changes for real. Those to servers go through the inventory,
// which then shows them at once.
type world struct {
	client   client.Client
	observer *observe.Observer
}

func (w world) PatchStatus(ctx context.Context, from, to *machinev1.Machine) error {
	return w.client.Status().Patch(ctx, to, lockedPatch(from))
}

func (w world) Patch(ctx context.Context, from, to *machinev1.Machine) error {
	return w.client.Patch(ctx, to, lockedPatch(from))
}

func lockedPatch(from *machinev1.Machine) client.Patch {
	return client.MergeFromWithOptions(from, client.MergeFromWithOptimisticLock{})
}

func (w world) RemoveNode(ctx context.Context, node lifecycle.Node) error {
	err := w.client.Delete(ctx, &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: node.Name}}, client.Preconditions{UID: &node.UID})
	if client.IgnoreNotFound(err) == nil {
		return nil
	}
	failure := cloud.Errorf(cloud.Retry, cloud.ReasonClusterUnavailable, "cannot delete Node %s", node.Name)
	failure.Cause = err
	return failure
}

func (w world) Launch(ctx context.Context, seen *observe.Observation, profile string) (cloud.Server, error) {
	notedAt := seen.Status.Launch.RequestedAt.Time
	// The seed differs from launch to launch, so a retained volume's name is never reused.
	seed := string(seen.Machine.UID) + strconv.FormatInt(notedAt.Unix(), 10)
	request := seen.Blueprint.Request(seen.Machine.Name, profile, seed, seen.BootData)

	inTime, cancel := context.WithTimeout(ctx, notedAt.Add(lifecycle.LaunchTimeout).Sub(w.observer.Clock.Now()))
	defer cancel()
	server, err := w.observer.View(seen, request.Location).Create(inTime, request)
	if cloud.Is(err, cloud.Invalid) || cloud.Is(err, cloud.NotFound) {
		err = reviewRefusal(ctx, seen, request, err)
	}
	return server, err
}

// reviewRefusal finds out whether a refused request is really the spec's fault.
// It was built from cached lookups, and the cloud refuses a full reservation and
// a hidden resource just as it does a mistake.
func reviewRefusal(ctx context.Context, seen *observe.Observation, request cloud.LaunchRequest, refusal error) error {
	blueprints := seen.Connection.Blueprints
	full := func() bool {
		return request.ReservationID != "" && blueprints.ReservationFull(ctx, request.ReservationID)
	}
	// Room can come free between the refusal and the next lookup.
	wasFull := full()
	changed, err := blueprints.Refresh(ctx, seen.Spec, seen.Blueprint)
	switch {
	case changed || cloud.Is(err, cloud.Invalid):
		// The next plan rests on the new lookups, and judges them as any plan does.
		return cloud.Errorf(cloud.Retry, cloud.ReasonNotReady, "a resource in the spec has changed since it was looked up; trying again")
	case err != nil:
		unanswered := *cloud.AsError(err)
		unanswered.MayHaveApplied = false
		return &unanswered
	case wasFull || full():
		return cloud.Errorf(cloud.Blocked, cloud.ReasonReservationFull,
			"reservation: %s has no room for another server; free some, enlarge it or add fallbackProfiles", phrase.Quote(seen.Spec.Reservation))
	case cloud.Is(refusal, cloud.NotFound):
		return cloud.Errorf(cloud.Blocked, cloud.ReasonNotFound,
			"%v; check that what the spec gives by CRN exists, and that the credentials may see it", refusal)
	default:
		return refusal
	}
}

func (w world) PowerOff(ctx context.Context, seen *observe.Observation, server cloud.Server) error {
	return w.observer.View(seen, server.Location).PowerOff(ctx, server)
}

func (w world) PowerOn(ctx context.Context, seen *observe.Observation, server cloud.Server) error {
	return w.observer.View(seen, server.Location).PowerOn(ctx, server)
}

func (w world) Delete(ctx context.Context, seen *observe.Observation, server cloud.Server) error {
	return w.observer.View(seen, server.Location).Delete(ctx, server)
}
