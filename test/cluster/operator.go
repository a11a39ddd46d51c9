package cluster

import (
	"context"
	"errors"
	"io"
	"sync"
	"time"

	"github.com/go-logr/logr"
	"github.com/openshift/api/features"
	machinev1 "github.com/openshift/api/machine/v1beta1"
	"github.com/openshift/machine-api-operator/pkg/controller/machinehealthcheck"
	"github.com/openshift/machine-api-operator/pkg/controller/machineset"
	"github.com/openshift/machine-api-operator/pkg/controller/nodelink"
	certificatesv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/component-base/featuregate"
	"k8s.io/klog/v2"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/config"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	metrics "sigs.k8s.io/controller-runtime/pkg/metrics/server"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

// startOperator runs the operator's controllers in this process, for all namespaces.
func (c *Cluster) startOperator(ctx context.Context) error {
	mgr, err := manager.New(c.Config, manager.Options{
		Scheme:     c.Client.Scheme(),
		Metrics:    metrics.Options{BindAddress: "0"},
		Cache:      cache.Options{DefaultTransform: trim},
		Controller: config.Controller{SkipNameValidation: ptr.To(true), CacheSyncTimeout: 10 * time.Minute},
	})
	if err != nil {
		return err
	}
	gates := featuregate.NewFeatureGate()
	_, csrErr := mgr.GetCache().GetInformer(ctx, &certificatesv1.CertificateSigningRequest{})
	_, poolErr := mgr.GetCache().GetInformer(ctx, configPool(""))
	err = errors.Join(
		csrErr, poolErr,
		gates.Add(map[featuregate.Feature]featuregate.FeatureSpec{
			featuregate.Feature(features.FeatureGateMachineAPIMigration): {PreRelease: featuregate.Alpha},
		}),
		machineset.Add(mgr, manager.Options{}, gates),
		nodelink.Add(mgr, manager.Options{}),
		machinehealthcheck.Add(mgr, manager.Options{}),
		mgr.GetFieldIndexer().IndexField(ctx, &machinev1.Machine{}, byNodeName, nodeNames),
		builder.ControllerManagedBy(mgr).Named("pod-ender").WithOptions(controller.Options{MaxConcurrentReconciles: 8}).
			For(&corev1.Pod{}).Complete(reconcile.AsReconciler(mgr.GetClient(), &podEnder{client: c.Client})),
		builder.ControllerManagedBy(mgr).Named("garbage-collector").
			For(&machinev1.MachineSet{}).Owns(&machinev1.Machine{}).Complete(collector{mgr.GetClient(), c.Client}),
	)
	if err != nil {
		return err
	}

	c.Cache = mgr.GetCache()
	c.cleanup.add(background(ctx, mgr.Start))
	if !mgr.GetCache().WaitForCacheSync(ctx) {
		return context.Cause(ctx)
	}
	return nil
}

// background runs a function beyond the end of ctx, until stop is called.
func background(ctx context.Context, run func(context.Context) error) (stop func() error) {
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	result := make(chan error, 1)
	go func() { result <- run(ctx) }()
	return func() error {
		cancel()
		return <-result
	}
}

// trim drops bulk that no controller here reads. The MachineSet controller
// copies every Machine and Node of a set each time that one changes.
func trim(object any) (any, error) {
	if meta, ok := object.(metav1.Object); ok {
		meta.SetManagedFields(nil)
	}
	if node, ok := object.(*corev1.Node); ok {
		node.Status.Images = nil
	}
	return object, nil
}

// collector deletes the Machines of a deleted MachineSet. It is all that stands
// in for Kubernetes' garbage collector, and knows only background deletion.
type collector struct {
	cached, live client.Client
}

func (c collector) Reconcile(ctx context.Context, set reconcile.Request) (reconcile.Result, error) {
	// A Machine can reach the cache before its set does, so a miss is confirmed live.
	for _, reader := range []client.Reader{c.cached, c.live} {
		if err := reader.Get(ctx, set.NamespacedName, &machinev1.MachineSet{}); !apierrors.IsNotFound(err) {
			return reconcile.Result{}, err
		}
	}
	var machines machinev1.MachineList
	errs := []error{c.cached.List(ctx, &machines, client.InNamespace(set.Namespace))}
	for _, machine := range machines.Items {
		owner := metav1.GetControllerOf(&machine)
		if owner != nil && owner.Kind == "MachineSet" && owner.Name == set.Name && machine.DeletionTimestamp == nil {
			errs = append(errs, client.IgnoreNotFound(c.live.Delete(ctx, &machine)))
		}
	}
	return reconcile.Result{}, errors.Join(errs...)
}

// The loggers are the process's, and may not be set while another cluster runs.
var silenceLogs = sync.OnceFunc(func() {
	log.SetLogger(logr.Discard())
	klog.SetOutput(io.Discard)
	klog.SetLogger(logr.Discard())
})
