package cluster

import (
	"context"
	"fmt"
	"net/http"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	providerv1 "github.com/openshift/machine-api-provider-ibmcloud/pkg/apis/ibmcloudprovider/v1"
	"github.com/openshift/machine-api-provider-ibmcloud/test/simulator"
)

// Region is the region of every world's cloud.
const Region = "us-south"

// seedCloud makes what the installer makes, with a key and addresses that are this world's alone.
func (w *World) seedCloud(options WorldOptions, number int32) {
	// Unequal seeds keep ids and tokens apart.
	w.Cloud = simulator.New(simulator.Options{Region: Region, Seed: uint64(number), Settings: options.Cloud})
	if options.SameCloudAs != nil {
		w.Cloud = options.SameCloudAs.Cloud
	}
	const subnets = 6
	w.Installed = w.Cloud.AddClusterWith(simulator.ClusterOptions{
		ID: w.ClusterID, NetworkResourceGroup: options.NetworkResourceGroup, FirstCIDR: w.freeRanges(subnets),
		Masters: options.Masters, UnseenMaster: options.Masters == 0,
	})
	w.APIKey = w.Cloud.AddAPIKey("", w.Name("api-key"))
	w.Installed.APIKey = w.APIKey
	w.cluster.vpcOwners.Store(w.Installed.VPC.ID, w.ClusterID)
}

func (w *World) registerMasters(ctx context.Context) error {
	for _, master := range w.Installed.Masters {
		if _, err := w.RegisterNode(ctx, master); err != nil {
			return err
		}
	}
	return nil
}

// FreeCIDR returns a range that no other world uses. Nodes are matched by
// address across the cluster, so give one to any subnet that a Node may be in.
func (w *World) FreeCIDR() string { return w.freeRanges(1) }

// freeRanges returns the first of some ranges in a row.
func (w *World) freeRanges(count int32) string {
	// The simulator's own choices start at 10.240.0.0.
	n := (w.cluster.subnets.Add(count) - count + 1) % (239 * 8)
	return fmt.Sprintf("10.%d.%d.0/19", n/8, n%8*32)
}

// StickNext keeps the next servers from reaching the Machine Config Server.
func (w *World) StickNext(count int) { w.Cloud.StickNext(count, "") }

// Outage makes every service of the world's cloud answer 503.
func (w *World) Outage() (restore func()) {
	return w.Cloud.Inject(simulator.Fault{Status: http.StatusServiceUnavailable})
}

// Spec returns the installer's provider spec for a "worker" or a "master" in the first zone.
func (w *World) Spec(role string, edits ...Edit) *Spec {
	k := w.Installed
	subnets, userData, groups := k.ComputeSubnets, WorkerUserDataSecret, []string{"cluster-wide", "openshift-net"}
	if role == "master" {
		subnets, userData, groups = k.ControlPlaneSubnets, MasterUserDataSecret, append(groups, "control-plane", "cp-internal")
	}
	spec := &Spec{
		TypeMeta: metav1.TypeMeta{APIVersion: "ibmcloudproviderconfig.openshift.io/v1beta1", Kind: "IBMCloudMachineProviderSpec"},
		Region:   k.Region, Zone: k.Zones[0], VPC: k.VPC.Name, ResourceGroup: k.ResourceGroup.Name,
		Image: k.Image.Name, Profile: "bx2-4x16",
		PrimaryNetworkInterface: providerv1.NetworkInterface{Subnet: subnets[k.Zones[0]].Name},
		UserDataSecret:          &corev1.LocalObjectReference{Name: userData},
		CredentialsSecret:       &corev1.LocalObjectReference{Name: CredentialsSecret},
	}
	if k.NetworkResourceGroup != k.ResourceGroup {
		spec.NetworkResourceGroup = k.NetworkResourceGroup.Name
	}
	for _, group := range groups {
		spec.PrimaryNetworkInterface.SecurityGroups = append(spec.PrimaryNetworkInterface.SecurityGroups, k.SecurityGroups[group].Name)
	}
	for _, edit := range edits {
		edit(spec)
	}
	return spec
}

// InZone moves a spec to zone 1, 2 or 3, and to that zone's subnet.
func (w *World) InZone(number int) Edit {
	return func(spec *Spec) {
		subnets := w.Installed.ComputeSubnets
		if spec.PrimaryNetworkInterface.Subnet == w.Installed.ControlPlaneSubnets[spec.Zone].Name {
			subnets = w.Installed.ControlPlaneSubnets
		}
		spec.Zone = w.Installed.Zones[number-1]
		spec.PrimaryNetworkInterface.Subnet = subnets[spec.Zone].Name
	}
}
