package actuator

import (
	machinev1 "github.com/openshift/api/machine/v1beta1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/openshift/machine-api-provider-ibmcloud/pkg/balancer"
	"github.com/openshift/machine-api-provider-ibmcloud/pkg/cloud"
	"github.com/openshift/machine-api-provider-ibmcloud/pkg/inventory"
	"github.com/openshift/machine-api-provider-ibmcloud/pkg/lifecycle"
	"github.com/openshift/machine-api-provider-ibmcloud/pkg/observe"
	"github.com/openshift/machine-api-provider-ibmcloud/pkg/tags"
)

// sideJobs is the work that goes on in the background for a Machine.
type sideJobs interface {
	// Sync starts what is due, and adds how things stand to the decision's
	// status. It never blocks and never fails.
	Sync(seen *observe.Observation, decision *lifecycle.Decision)
	Forget(machine types.NamespacedName)
}

type background struct {
	inventory *inventory.Registry
	tags      *tags.Tagger
	balancers *balancer.Manager
}

func (b background) Sync(seen *observe.Observation, decision *lifecycle.Decision) {
	// An entry that a typing error has made unreadable has not left the spec.
	trustSpec := len(seen.SpecProblems.Errors()) == 0
	if seen.Connection == nil || (!trustSpec && !decision.Leaving) {
		return
	}
	key, server := client.ObjectKeyFromObject(seen.Machine), decision.Server

	if server != nil && !decision.Leaving && server.State != cloud.Failed && server.State != cloud.Deleting {
		b.tags.Sync(tags.Request{
			Machine:   key,
			Cloud:     seen.Connection.Client,
			Server:    *server,
			ClusterID: seen.Machine.Labels[machinev1.MachineClusterIDLabel],
			Tags:      seen.Spec.Tags,
		}, decision.Status)
	}

	// A server that cannot be seen for the moment keeps its memberships.
	if server != nil || decision.Leaving || seen.RecordedID() == "" {
		location, _ := seen.RecordedLocation()
		if server != nil {
			location = server.Location
		}
		b.balancers.Sync(balancer.Request{
			Machine:  key,
			Cloud:    seen.Connection.Client,
			Location: location,
			Server:   server,
			Wanted:   seen.Spec.LoadBalancerPoolMembers,
			Leaving:  decision.Leaving,
		}, decision.Status)
	}
}

func (b background) Forget(machine types.NamespacedName) {
	b.inventory.Forget(machine)
	b.tags.Forget(machine)
	b.balancers.Forget(machine)
}
