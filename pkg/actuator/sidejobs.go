package actuator

import (
	"cmp"
	"strings"

	machinev1 "github.com/openshift/api/machine/v1beta1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/openshift/machine-api-provider-ibmcloud/pkg/apis/ibmcloudprovider/v1"
	"github.com/openshift/machine-api-provider-ibmcloud/pkg/balancer"
	"github.com/openshift/machine-api-provider-ibmcloud/pkg/cloud"
	"github.com/openshift/machine-api-provider-ibmcloud/pkg/inventory"
	"github.com/openshift/machine-api-provider-ibmcloud/pkg/lifecycle"
	"github.com/openshift/machine-api-provider-ibmcloud/pkg/observe"
	"github.com/openshift/machine-api-provider-ibmcloud/pkg/phrase"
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
	if seen.Connection != nil {
		b.syncTags(seen, decision)
		b.syncPools(seen, decision)
	}
}

func (b background) syncTags(seen *observe.Observation, decision *lifecycle.Decision) {
	server := decision.Server
	if server == nil || decision.Leaving || server.State == cloud.Failed || server.State == cloud.Deleting {
		return
	}
	b.tags.Sync(tags.Request{
		Machine:   client.ObjectKeyFromObject(seen.Machine),
		Cloud:     seen.Connection.Client,
		Server:    *server,
		ClusterID: seen.Machine.Labels[machinev1.MachineClusterIDLabel],
		Tags:      seen.Spec.Tags,
		Doubt:     doubtAbout("tags", seen.SpecProblems),
	}, decision.Status)
}

func (b background) syncPools(seen *observe.Observation, decision *lifecycle.Decision) {
	request := balancer.Request{
		Machine: client.ObjectKeyFromObject(seen.Machine),
		Cloud:   seen.Connection.Client,
		Server:  decision.Server,
		Wanted:  seen.Spec.LoadBalancerPoolMembers,
		Doubt:   doubtAbout("loadBalancerPoolMembers", seen.SpecProblems),
		Leaving: decision.Leaving,
	}
	recorded, _ := seen.RecordedLocation()
	switch {
	case decision.Server != nil:
		request.Location = decision.Server.Location
	case decision.Leaving:
		request.Location = cmp.Or(recorded, seen.Server.Value.Location)
		request.Former, request.MissedAt = seen.FormerServer()
	case seen.RecordedID() == "":
		request.Location = recorded
	default:
		return // A server that cannot be seen for the moment keeps its memberships.
	}
	for _, message := range b.balancers.Sync(request, decision.Status) {
		decision.Events = append(decision.Events, lifecycle.Event{Warning: true, Reason: lifecycle.ReasonMemberLeft, Message: message})
	}
}

// doubtAbout returns the slip, if any, that may hide entries of a list in the
// spec. An entry that a typing error has made unreadable has not left the spec.
func doubtAbout(list string, decoding v1.Problems) string {
	for _, problem := range decoding {
		// A field that is near the list's name is the list, or is it misspelt.
		field, _, _ := strings.Cut(problem.Field, "[")
		if len(phrase.Near(field, []string{list})) > 0 || (v1.Problems{problem}).Covers(list) {
			return problem.String()
		}
	}
	return ""
}

func (b background) Forget(machine types.NamespacedName) {
	b.inventory.Forget(machine)
	b.tags.Forget(machine)
	b.balancers.Forget(machine)
}
