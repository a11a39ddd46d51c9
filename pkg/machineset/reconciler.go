package machineset

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	machinev1 "github.com/openshift/api/machine/v1beta1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	v1 "github.com/openshift/machine-api-provider-ibmcloud/pkg/apis/ibmcloudprovider/v1"
	"github.com/openshift/machine-api-provider-ibmcloud/pkg/blueprint"
	"github.com/openshift/machine-api-provider-ibmcloud/pkg/cloud"
	"github.com/openshift/machine-api-provider-ibmcloud/pkg/connection"
)

type reconciler struct {
	client client.Client
	// secrets reads live, so that no warning rests on a lagging cache.
	secrets   client.Reader
	connector *connection.Connector
	notifier  *notifier
}

// Reconcile writes a set's hints and checks its template.
func (r *reconciler) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	set := &machinev1.MachineSet{}
	if err := r.client.Get(ctx, request.NamespacedName, set); err != nil {
		if apierrors.IsNotFound(err) {
			r.notifier.forget(request.NamespacedName)
		}
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	if set.DeletionTimestamp != nil || paused(set) {
		return reconcile.Result{}, nil
	}

	v := &visit{reconciler: r, set: set}
	v.spec, v.problems = v1.DecodeSpec(set.Spec.Template.Spec.ProviderSpec.Value)
	v.problems = v.problems.With(v.spec.Validate()).With(blueprint.ValidateNamePrefix(set.Name))
	err := errors.Join(v.checkUserData(ctx), v.consultCloud(ctx))
	v.warnOfProblems()
	r.notifier.notify(set, v.warnings, err == nil)

	if apierrors.IsConflict(err) {
		// The set's status changes often while it scales. That is worth no error.
		return reconcile.Result{RequeueAfter: minBackoff}, nil
	}
	return reconcile.Result{}, err
}

// visit is one reconcile of one set. Its methods return the errors that call
// for another, and a mistake in the template is none: an edit brings one anyway.
type visit struct {
	*reconciler
	set      *machinev1.MachineSet
	spec     *v1.IBMCloudMachineProviderSpec
	problems v1.Problems
	warnings []warning
}

func (v *visit) checkUserData(ctx context.Context) error {
	if v.spec.UserDataSecret == nil || v.problems.Covers("userDataSecret.name") {
		return nil
	}
	name := v.spec.UserDataSecret.Name
	_, problems, err := blueprint.ReadUserData(ctx, v.secrets, client.ObjectKey{Namespace: v.set.Namespace, Name: name})
	if cloud.Is(err, cloud.Blocked) {
		v.warn(string(cloud.ReasonUserDataMissing), "%v", err)
	} else if err != nil {
		return fmt.Errorf("reading secret %q: %w", name, err)
	}
	v.problems = v.problems.With(problems)
	return nil
}

// consultCloud writes the hints first, since they need no more than the profile.
func (v *visit) consultCloud(ctx context.Context) error {
	if v.problems.Covers("region") || v.problems.Covers("credentialsSecret.name") {
		return nil
	}
	conn, err := v.connector.Connect(ctx, v.set.Namespace, v.spec.CredentialsSecret.Name, v.spec.Region)
	if err != nil {
		return v.report(ctx, err)
	}
	profile, err := conn.Blueprints.Profile(ctx, v.spec.Profile)
	if err == nil {
		if err := v.writeHints(ctx, profile); err != nil {
			return err
		}
	} else if !cloud.Is(err, cloud.Invalid) {
		return v.report(ctx, err)
	}

	_, err = conn.Blueprints.Resolve(ctx, v.spec, v.problems)
	if all := blueprint.ProblemsOf(err); all != nil {
		v.problems = all
		return nil
	}
	return v.report(ctx, err)
}

func (v *visit) writeHints(ctx context.Context, profile cloud.Profile) error {
	zone := v.spec.Zone
	if v.problems.Covers("zone") {
		zone = ""
	}
	known := hints(profile, zone, v.set.Annotations[labelsKey])
	if unknown := slices.DeleteFunc([]string{cpuKey, memoryKey, gpuKey}, func(key string) bool { return known[key] != "" }); len(unknown) > 0 {
		v.warn(reasonCapacityUnknown, "IBM Cloud does not state the whole size of profile %q: to scale from zero, set the annotation %s",
			profile.Name, strings.Join(unknown, " and "))
	}
	updated := v.set.DeepCopy()
	for key, value := range known {
		metav1.SetMetaDataAnnotation(&updated.ObjectMeta, key, value)
	}
	if maps.Equal(updated.Annotations, v.set.Annotations) {
		return nil
	}
	// The lock protects labels that were added since the set was read.
	if err := v.client.Patch(ctx, updated, client.MergeFromWithOptions(v.set, client.MergeFromWithOptimisticLock{})); err != nil {
		return client.IgnoreNotFound(err)
	}
	log.FromContext(ctx).Info("Wrote the autoscaler's hints", "profile", profile.Name)
	return nil
}

// report warns of an error that needs a person, and returns it for a retry.
func (v *visit) report(ctx context.Context, err error) error {
	if failure := cloud.AsError(err); failure != nil && failure.Class != cloud.Retry {
		v.warn(string(failure.Reason), "%s", failure.Message)
	} else if failure != nil {
		log.FromContext(ctx).V(2).Info("IBM Cloud is unavailable", "cause", failure.Cause)
	}
	return err
}

func (v *visit) warnOfProblems() {
	if wrong := v.problems.Errors(); len(wrong) > 0 {
		v.warn(string(cloud.ReasonInvalid), "New Machines will fail: %s", wrong)
	}
	if odd := v.problems.Warnings(); len(odd) > 0 {
		v.warn(reasonSpecWarning, "%s", odd)
	}
}

func (v *visit) warn(reason, format string, args ...any) {
	v.warnings = append(v.warnings, warning{reason, fmt.Sprintf(format, args...)})
}
