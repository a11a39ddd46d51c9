package observe

import (
	"context"
	"slices"

	machinev1 "github.com/openshift/api/machine/v1beta1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/openshift/machine-api-provider-ibmcloud/pkg/apis/ibmcloudprovider/v1"
	"github.com/openshift/machine-api-provider-ibmcloud/pkg/blueprint"
	"github.com/openshift/machine-api-provider-ibmcloud/pkg/cloud"
	"github.com/openshift/machine-api-provider-ibmcloud/pkg/lifecycle"
)

// plan resolves the spec. A mistake outranks a wait: a Machine that can never
// launch should say so now, and not once its secrets exist.
func (o *Observer) plan(ctx context.Context, seen *Observation) (lifecycle.Plan, error) {
	data, dataProblems, dataErr := o.userData(ctx, seen)
	problems := slices.Concat(seen.SpecProblems, v1.ValidateMachineName(seen.Machine.Name), dataProblems)

	if err := o.connect(ctx, seen, seen.Spec.Region); err != nil {
		if refusal := blueprint.Refuse(problems.With(seen.Spec.Validate())); refusal != nil {
			return lifecycle.Plan{}, refusal
		}
		return lifecycle.Plan{}, err
	}
	resolved, err := seen.Connection.Blueprints.Resolve(ctx, seen.Spec, problems)
	if err != nil {
		return lifecycle.Plan{}, o.doubtRefusal(ctx, seen, problems, err)
	}
	if dataErr != nil {
		return lifecycle.Plan{}, dataErr
	}
	seen.Blueprint, seen.BootData = resolved, cloud.UserData(data)
	return lifecycle.Plan{Location: resolved.Location, Scarce: o.shortages.of(seen.Spec, o.Clock.Now())}, nil
}

// doubtRefusal turns the refusal of a spec into a wait, if it rests on not
// finding a VPC or resource group in which another Machine has its instance.
// The credentials are then more likely at fault than the spec: they may be
// another account's, or have lost a policy.
func (o *Observer) doubtRefusal(ctx context.Context, seen *Observation, offline v1.Problems, err error) error {
	refused := blueprint.ProblemsOf(err)
	unfound := slices.IndexFunc(refused.Errors(), func(p v1.Problem) bool { return p.Field == "vpc" || p.Field == "resourceGroup" })
	if unfound < 0 || len(offline.With(seen.Spec.Validate()).Errors()) > 0 {
		return err
	}
	var machines machinev1.MachineList
	if err := o.Cached.List(ctx, &machines, client.InNamespace(seen.Machine.Namespace), client.UnsafeDisableDeepCopy); err != nil {
		return unreadable("the other Machines", err)
	}
	if !slices.ContainsFunc(machines.Items, func(other machinev1.Machine) bool { return livesBeside(&other, seen.Spec) }) {
		return err
	}
	return cloud.Errorf(cloud.Blocked, cloud.Reason(lifecycle.ReasonVPCUnreadable),
		"other Machines have instances in the spec's VPC and resource group, so those may only be hidden; check the credentials' account and access (%s)",
		refused.Errors()[unfound])
}

// livesBeside reports whether a Machine got an instance from the same place and
// credentials that a spec names.
func livesBeside(other *machinev1.Machine, spec *v1.IBMCloudMachineProviderSpec) bool {
	if hasFailed(other) || ptr.Deref(other.Spec.ProviderID, "") == "" {
		return false
	}
	theirs, _ := v1.DecodeSpec(other.Spec.ProviderSpec.Value)
	return theirs.Region == spec.Region && theirs.VPC == spec.VPC && theirs.ResourceGroup == spec.ResourceGroup &&
		ptr.Equal(theirs.CredentialsSecret, spec.CredentialsSecret)
}

func (o *Observer) userData(ctx context.Context, seen *Observation) ([]byte, v1.Problems, error) {
	ref := seen.Spec.UserDataSecret
	if ref == nil || ref.Name == "" {
		return nil, nil, nil
	}
	data, problems, err := blueprint.ReadUserData(ctx, o.Live, client.ObjectKey{Namespace: seen.Machine.Namespace, Name: ref.Name})
	if err != nil && !cloud.Is(err, cloud.Blocked) {
		err = unreadable("the user data secret", err)
	}
	return data, problems, err
}
