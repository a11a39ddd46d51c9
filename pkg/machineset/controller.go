// Package machineset tells the cluster autoscaler what the Nodes of a
// MachineSet would be like, so that it can scale the set from zero, and warns
// of mistakes in the set's template before any Machine is made from it.
package machineset

import (
	"reflect"
	"slices"
	"time"

	machinev1 "github.com/openshift/api/machine/v1beta1"
	"github.com/openshift/machine-api-operator/pkg/util/annotations"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/openshift/machine-api-provider-ibmcloud/pkg/connection"
)

const (
	controllerName = "ibmcloud-machineset-controller"
	// A few workers keep one hung call from holding up every set.
	workers    = 4
	minBackoff = time.Second
	maxBackoff = time.Minute

	pausedCondition = "Paused"
)

// Add registers the controller with a manager.
func Add(mgr manager.Manager, connector *connection.Connector) error {
	r := &reconciler{
		client:    mgr.GetClient(),
		secrets:   mgr.GetAPIReader(),
		connector: connector,
		notifier:  &notifier{recorder: mgr.GetEventRecorderFor(controllerName), told: map[types.NamespacedName]notices{}},
	}
	return builder.ControllerManagedBy(mgr).
		Named(controllerName).
		For(&machinev1.MachineSet{}, builder.WithPredicates(predicate.Funcs{UpdateFunc: matters})).
		WithOptions(controller.Options{
			MaxConcurrentReconciles: workers,
			RateLimiter:             workqueue.NewTypedItemExponentialFailureRateLimiter[reconcile.Request](minBackoff, maxBackoff),
		}).
		Complete(r)
}

// matters passes over scaling, status and resyncs, which are most updates and
// would each cost cloud calls once the cached lookups have expired.
func matters(e event.UpdateEvent) bool {
	before, ok := e.ObjectOld.(*machinev1.MachineSet)
	after, alsoOK := e.ObjectNew.(*machinev1.MachineSet)
	if !ok || !alsoOK {
		return false
	}
	return before.UID != after.UID || paused(before) != paused(after) ||
		!reflect.DeepEqual(before.Spec.Template.Spec.ProviderSpec, after.Spec.Template.Spec.ProviderSpec) ||
		slices.ContainsFunc(hintKeys(), func(key string) bool { return before.Annotations[key] != after.Annotations[key] })
}

// paused is true for a set that a person has paused, or that Cluster API is in
// charge of.
func paused(set *machinev1.MachineSet) bool {
	authority := set.Status.AuthoritativeAPI
	return annotations.IsPaused(set) || authority != "" && authority != machinev1.MachineAuthorityMachineAPI ||
		slices.ContainsFunc(set.Status.Conditions, func(c machinev1.Condition) bool {
			return c.Type == pausedCondition && c.Status == corev1.ConditionTrue
		})
}
