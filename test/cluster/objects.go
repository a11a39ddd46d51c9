package cluster

import (
	"encoding/json"
	"maps"

	machinev1 "github.com/openshift/api/machine/v1beta1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	providerv1 "github.com/openshift/machine-api-provider-ibmcloud/pkg/apis/ibmcloudprovider/v1"
)

// The secrets of every world, named as the installer names them.
const (
	CredentialsSecret    = "ibmcloud-credentials"
	WorkerUserDataSecret = "worker-user-data"
	MasterUserDataSecret = "master-user-data"
)

// The labels that the installer puts on Machines, besides the cluster id.
const (
	RoleLabel       = "machine.openshift.io/cluster-api-machine-role"
	TypeLabel       = "machine.openshift.io/cluster-api-machine-type"
	MachineSetLabel = "machine.openshift.io/cluster-api-machineset"
)

// Spec is the provider spec, under a name that is short enough for an Edit.
type Spec = providerv1.IBMCloudMachineProviderSpec

// Edit changes a provider spec from what the installer would write.
type Edit func(*Spec)

// Name puts the cluster id before a suffix, as the installer does. Nodes belong
// to no namespace, so every Machine's name must start this way.
func (w *World) Name(suffix string) string { return w.ClusterID + "-" + suffix }

// Worker returns a worker Machine called Name(suffix). It is not yet created.
func (w *World) Worker(suffix string, edits ...Edit) *machinev1.Machine {
	return w.machine("worker", suffix, edits)
}

// Master returns a control plane Machine called Name(suffix). It is not yet created.
func (w *World) Master(suffix string, edits ...Edit) *machinev1.Machine {
	return w.machine("master", suffix, edits)
}

// MachineSet returns a set of workers called Name(suffix). It is not yet created.
func (w *World) MachineSet(suffix string, replicas int32, edits ...Edit) *machinev1.MachineSet {
	worker := w.Worker(suffix, edits...)
	selector := map[string]string{machinev1.MachineClusterIDLabel: w.ClusterID, MachineSetLabel: worker.Name}
	maps.Copy(worker.Labels, selector)

	set := &machinev1.MachineSet{
		TypeMeta:   metav1.TypeMeta{APIVersion: worker.APIVersion, Kind: "MachineSet"},
		ObjectMeta: w.meta(worker.Name),
		Spec: machinev1.MachineSetSpec{
			Replicas: &replicas,
			Selector: metav1.LabelSelector{MatchLabels: selector},
			Template: machinev1.MachineTemplateSpec{ObjectMeta: machinev1.ObjectMeta{Labels: worker.Labels}, Spec: worker.Spec},
		},
	}
	set.Labels = map[string]string{machinev1.MachineClusterIDLabel: w.ClusterID}
	return set
}

func (w *World) machine(role, suffix string, edits []Edit) *machinev1.Machine {
	raw, err := json.Marshal(w.Spec(role, edits...))
	if err != nil {
		panic(err) // a Spec holds nothing that JSON cannot
	}
	machine := &machinev1.Machine{
		TypeMeta:   metav1.TypeMeta{APIVersion: machinev1.GroupVersion.String(), Kind: "Machine"},
		ObjectMeta: w.meta(w.Name(suffix)),
		Spec:       machinev1.MachineSpec{ProviderSpec: machinev1.ProviderSpec{Value: &runtime.RawExtension{Raw: raw}}},
	}
	machine.Labels = map[string]string{machinev1.MachineClusterIDLabel: w.ClusterID, RoleLabel: role, TypeLabel: role}
	return machine
}

// UserData is the Ignition stub that sends a "worker" or a "master" to the
// Machine Config Server, and trusts its present CA.
func (w *World) UserData(role string) string { return w.Cloud.ManagedUserData(w.Installed, role) }

func (w *World) secret(name, key, value string) *corev1.Secret {
	return &corev1.Secret{ObjectMeta: w.meta(name), StringData: map[string]string{key: value}}
}

func (w *World) meta(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: w.Namespace, Name: name}
}

// Status returns a Machine's provider status, which is empty if it has none or
// has an unreadable one.
func Status(machine *machinev1.Machine) *providerv1.IBMCloudMachineProviderStatus {
	var status providerv1.IBMCloudMachineProviderStatus
	if raw := machine.Status.ProviderStatus; raw == nil || json.Unmarshal(raw.Raw, &status) != nil {
		return &providerv1.IBMCloudMachineProviderStatus{}
	}
	return &status
}
