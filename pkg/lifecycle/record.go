package lifecycle

import (
	"strings"

	machinev1 "github.com/openshift/api/machine/v1beta1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	v1 "github.com/openshift/machine-api-provider-ibmcloud/pkg/apis/ibmcloudprovider/v1"
	"github.com/openshift/machine-api-provider-ibmcloud/pkg/cloud"
)

// The labels that describe a Machine's instance.
const (
	RegionLabel       = "machine.openshift.io/region"
	InstanceTypeLabel = "machine.openshift.io/instance-type"

	zoneLabel          = "machine.openshift.io/zone"
	interruptibleLabel = "machine.openshift.io/interruptible-instance"
	stateAnnotation    = "machine.openshift.io/instance-state"

	// IBM's cloud controller cannot look up bare metal. It skips the lookup for
	// a Node that has all five labels with this prefix.
	metalLabelPrefix = "ibm-cloud.kubernetes.io/"
)

// record makes the Machine describe its server.
func (d *draft) record(server *cloud.Server) {
	d.server = server
	if d.facts.isNew(server) {
		d.recordArrival(server)
	}
	d.status.InstanceState = new(string(server.State))
	d.status.Location = storedLocation(server.Location)
	d.status.RemoveCondition(v1.InstanceLost)
	if d.status.Condition(v1.MachineCreated).Status != corev1.ConditionTrue {
		d.set(v1.MachineCreated, corev1.ConditionTrue, info(v1.MachineCreationSucceeded, "the Machine has an instance"))
	}
	// Once the instance is on its way out, its state is about the deletion. The
	// reason that it failed for must last, because the Machine may fail with it.
	retiring := d.status.Retirement != nil && !d.status.Retirement.Cancelled
	if !retiring && d.status.Teardown == nil && server.State != cloud.Deleting {
		d.recordFailure(server)
	}

	put(&d.machine.Annotations, stateAnnotation, string(server.State))
	put(&d.machine.Labels, RegionLabel, server.Location.Region)
	put(&d.machine.Labels, zoneLabel, server.Zone)
	put(&d.machine.Labels, InstanceTypeLabel, server.Profile)
	if server.Spot {
		put(&d.machine.Labels, interruptibleLabel, "")
		put(&d.machine.Spec.Labels, interruptibleLabel, "")
	}
}

// isNew reports whether the status has yet to name the server.
func (f *Facts) isNew(server *cloud.Server) bool {
	return ptr.Deref(f.Status.InstanceID, "") != server.ID || f.Status.Launch != nil
}

// recordArrival starts afresh with a server that the status did not name.
func (d *draft) recordArrival(server *cloud.Server) {
	hadAnother := ptr.Deref(d.status.InstanceID, "") != ""
	launched := d.status.Launch != nil
	switch {
	case launched:
		d.emit(info(ReasonCreated, "created instance %s with profile %s", server.ID, server.Profile))
		d.restartHealthChecks()
		// The empty record asks for the cluster's tag, which adopted instances go without.
		d.status.Tags = &v1.AttachedTags{InstanceID: server.ID}
	case d.facts.RecordedID() != server.ID:
		d.emit(info(ReasonAdopted, "adopted instance %s, which has the Machine's name, VPC and resource group", server.ID))
	}
	if (launched || hadAnother) && d.facts.replacementPending() {
		d.completeReplacement(server)
	}
	d.status.InstanceID = new(server.ID)
	d.status.Launch, d.status.RunningSince, d.status.Retirement, d.status.Teardown = nil, nil, nil, nil
}

func (d *draft) recordFailure(server *cloud.Server) {
	if server.State != cloud.Failed {
		d.status.RemoveCondition(v1.InstanceFailed)
		return
	}
	reason := ReasonInstanceFailed
	if server.OutOfCapacity() {
		reason = ReasonNoCapacity
	}
	d.set(v1.InstanceFailed, corev1.ConditionTrue, warning(reason,
		"instance %s (%s in %s) failed: %s", server.ID, server.Profile, server.Zone, cloudsReason(server)))
}

func cloudsReason(server *cloud.Server) string {
	if len(server.Reasons) == 0 {
		return "IBM Cloud gives no reason"
	}
	reasons := make([]string, len(server.Reasons))
	for i, reason := range server.Reasons {
		reasons[i] = reason.Code + ": " + reason.Message
	}
	return strings.Join(reasons, "; ")
}

// publish sets what the CSR approver and the node linker go by.
func (d *draft) publish() {
	server := d.server
	// A readable provider ID is never rewritten: it must stay equal to the Node's.
	if _, ok := providerIDOf(d.machine); !ok {
		id := providerID{account: server.Location.Account, cluster: d.machine.Labels[machinev1.MachineClusterIDLabel], instance: server.ID}
		d.machine.Spec.ProviderID = new(id.String())
	}
	addresses := []corev1.NodeAddress{{Type: corev1.NodeInternalDNS, Address: d.machine.Name}}
	for _, ip := range server.Addresses {
		addresses = append(addresses, corev1.NodeAddress{Type: corev1.NodeInternalIP, Address: ip})
	}
	d.machine.Status.Addresses = addresses

	if server.Location.Kind == cloud.BareMetal && len(server.Addresses) > 0 {
		put(&d.machine.Spec.Labels, metalLabelPrefix+"internal-ip", server.Addresses[0])
		put(&d.machine.Spec.Labels, metalLabelPrefix+"worker-id", server.ID)
		put(&d.machine.Spec.Labels, metalLabelPrefix+"machine-type", server.Profile)
		put(&d.machine.Spec.Labels, metalLabelPrefix+"zone", server.Zone)
		put(&d.machine.Spec.Labels, metalLabelPrefix+"region", server.Location.Region)
	}
}

func storedLocation(l cloud.Location) *v1.InstanceLocation {
	return &v1.InstanceLocation{
		Account:         l.Account,
		Region:          l.Region,
		VPCID:           l.VPCID,
		ResourceGroupID: l.ResourceGroupID,
		BareMetal:       l.Kind == cloud.BareMetal,
	}
}

func put(m *map[string]string, key, value string) {
	if *m == nil {
		*m = map[string]string{}
	}
	(*m)[key] = value
}
