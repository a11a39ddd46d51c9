package scenarios

import (
	"net/http"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	machinev1 "github.com/openshift/api/machine/v1beta1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/openshift/machine-api-provider-ibmcloud/pkg/apis/ibmcloudprovider/v1"
	"github.com/openshift/machine-api-provider-ibmcloud/test/cluster"
	"github.com/openshift/machine-api-provider-ibmcloud/test/simulator"
)

// lingering returns an overdue worker whose stuck instance stays deleting until it is released.
func (s trial) lingering(suffix string) *machinev1.Machine {
	return overdue(s.quirky(suffix, simulator.Quirks{NeverReachesMCS: true, HoldDelete: true}))
}

// refuseDeletes holds a retirement just short of its delete.
func (s trial) refuseDeletes(machine *machinev1.Machine) (allow func()) {
	return s.Cloud.Inject(simulator.Fault{Route: deleteInstance, NamePrefix: machine.Name, Status: http.StatusServiceUnavailable})
}

// givenBack waits for a Machine to run on its first instance after all.
func (s trial) givenBack(machine *machinev1.Machine) {
	s.t.Helper()
	server := s.runs(machine.Name)
	machine = s.AwaitMachine(machine.Name, cluster.HasProviderID, cluster.HasReason(v1.MachineReplacement, v1.MachineReplacementCancelled))
	s.expect(machine.Spec.ProviderID).To(HaveValue(Equal(s.ProviderID(server))))
	s.expect(machine.Status.Addresses).To(Equal(addressesOf(server)))
	s.untouched(machine.Name)
}

// The search has a Node arrive before each single write.
func TestANodeThatArrivesBeforeTheDeleteKeepsItsInstance(t *testing.T) {
	s := newTrial(t, cluster.WorldOptions{})
	retrying, switchedOff := overdue(s.stuck("retrying")), overdue(s.stuck("switched-off"))
	s.Create(retrying, switchedOff)
	s.refuseDeletes(retrying)
	allow := s.refuseDeletes(switchedOff)
	s.Run(cluster.ControllerOptions{})

	s.row("between two delete calls", func(s trial) {
		s.join(s.serverOf(s.waits(retrying, "CloudUnavailable")))
		s.givenBack(retrying)
	})
	s.row("off between two delete calls, for good", func(s trial) {
		s.waits(switchedOff, "CloudUnavailable")
		s.annotate(switchedOff, v1.JoinDeadlineAnnotation, "off")
		s.AwaitMachine(switchedOff.Name, cluster.HasReason(v1.MachineReplacement, v1.MachineReplacementCancelled))
		allow()
		s.hurry(switchedOff)
		s.kept(switchedOff, "InstanceKept")
	})
}

func TestARetirementGoesOnOnceTheDeleteIsAccepted(t *testing.T) {
	s := newTrial(t, cluster.WorldOptions{})
	lateNode, linked, slow := s.lingering("late-node"), s.lingering("linked"), s.lingering("slow")
	lastNode := s.lingering("last-node")
	s.Create(lateNode, linked, slow, lastNode)
	s.Run(cluster.ControllerOptions{})

	s.row("a late Node is removed, but none by address", func(s trial) {
		machine := s.waits(lateNode, "InstanceDeleting")
		s.Must(cluster.HasReason(v1.MachineReplacement, v1.MachineReplacementInProgress)(machine))
		old := s.serverOf(machine)
		left, neighbour := s.join(old), s.addStrayNode(s.Name("neighbour"), "", old.Address)
		s.release(old.ID)
		s.replaced(lateNode)
		s.expect(s.node(left.Name).UID).NotTo(Equal(left.UID))
		s.expect(s.node(neighbour.Name).UID).To(Equal(neighbour.UID))
	})
	s.row("so is one that comes when the instance is gone, and its finalizer is waited for", func(s trial) {
		old := s.serverOf(s.waits(lastNode, "InstanceDeleting"))
		allow := s.Cloud.Inject(simulator.Fault{Route: createInstance, NamePrefix: lastNode.Name, Status: http.StatusForbidden})
		s.release(old.ID)
		s.waits(lastNode, "PermissionDenied")
		left := &corev1.Node{
			ObjectMeta: metav1.ObjectMeta{Name: lastNode.Name, Finalizers: []string{"example.com/slow"}},
			Spec:       corev1.NodeSpec{ProviderID: s.ProviderID(old)},
		}
		s.Create(left)
		s.waits(lastNode, "NodeTerminating")
		allow()
		s.Update(left, func() { left.Finalizers = nil })
		s.annotate(lastNode, v1.JoinDeadlineAnnotation, "10m") // This wakes it too.
		s.replaced(lastNode)
	})
	s.row("a late link fails the Machine", func(s trial) {
		old := s.serverOf(s.waits(linked, "InstanceDeleting"))
		node := s.join(old)
		s.UpdateStatus(linked, func() { linked.Status.NodeRef = &corev1.ObjectReference{Kind: "Node", Name: node.Name, UID: node.UID} })
		s.release(old.ID)
		s.refused(linked.Name, "Node", "delete the Machine")
		s.AwaitGone(node)
		s.expect(s.launches(linked.Name)).To(HaveLen(1))
	})
	s.row("over ten minutes of deleting is reported and waited out", func(s trial) {
		old := s.serverOf(s.waits(slow, "InstanceDeleting"))
		s.editStatus(slow, func(status *v1.IBMCloudMachineProviderStatus) {
			status.Teardown.DeletingSince = new(metav1.NewTime(time.Now().Add(-11 * time.Minute)))
		})
		s.Must(cluster.HasReason(v1.MachineReplacement, v1.MachineReplacementInProgress)(s.waits(slow, "DeletionSlow")))
		s.warnedOf(slow.Name, "DeletionSlow")
		s.release(old.ID)
		s.replaced(slow)
	})
}

func TestAReplacementThatTheIncumbentBeganIsCarriedThrough(t *testing.T) {
	s := newTrial(t, cluster.WorldOptions{})
	// leave makes a Machine with a stuck instance, at one stage of its replacement.
	leave := func(machine *machinev1.Machine, stage string, cleared bool) (*machinev1.Machine, simulator.Server) {
		seed := s.Installed.Server(machine.Name)
		seed.Age, seed.Quirks = 3*time.Minute, simulator.Quirks{HoldDelete: stage == v1.MachineReplacementInProgress}
		server := s.Cloud.AddServer(seed)
		s.inherit(overdue(machine), server, inherited(v1.MachineReplacement, stage))
		if cleared {
			s.Update(machine, func() { machine.Spec.ProviderID = nil })
			s.UpdateStatus(machine, func() { machine.Status.Addresses = nil })
		}
		if stage == v1.MachineReplacementInProgress {
			s.Must(s.Cloud.DeleteServer(server.ID))
		}
		return machine, server
	}
	requested, _ := leave(s.Worker("requested"), v1.MachineReplacementRequested, false)
	cleared, _ := leave(s.Worker("cleared"), v1.MachineReplacementRequested, true)
	deleting, _ := leave(s.Worker("deleting"), v1.MachineReplacementInProgress, true)
	gone, _ := leave(s.Worker("gone"), v1.MachineReplacementInProgress, true)
	s.release(gone.Name)
	succeeded, _ := leave(s.Worker("succeeded"), v1.MachineReplacementInProgress, true)
	s.release(succeeded.Name)
	seed := s.Installed.Server(succeeded.Name)
	seed.UserData = s.UserData("worker")
	successor := s.Cloud.AddServer(seed)
	// It stores its condition only some time after the delete call.
	unnoted := func(suffix string) *machinev1.Machine {
		machine, _ := leave(s.Worker(suffix), v1.MachineReplacementInProgress, true)
		s.editStatus(machine, func(status *v1.IBMCloudMachineProviderStatus) { status.RemoveCondition(v1.MachineReplacement) })
		return machine
	}
	justDeleted, longDeleted := unnoted("just-deleted"), unnoted("long-deleted")
	s.release(longDeleted.Name)
	completed, _ := leave(s.Worker("completed"), v1.MachineReplacementCompleted, false)
	failed, _ := leave(s.Worker("failed"), v1.MachineReplacementFailed, false)
	master, _ := leave(s.Master("master"), v1.MachineReplacementRequested, true)
	joined, server := leave(s.Worker("joined"), v1.MachineReplacementRequested, true)
	s.join(server)
	allow := s.refuseDeletes(requested)
	s.Run(cluster.ControllerOptions{})

	s.row("requested", func(s trial) {
		s.expect(s.waits(requested, "CloudUnavailable").Annotations).To(HaveKey(v1.ReplacementAnnotation), "before the delete")
		allow()
		s.replaced(requested)
	})
	s.row("cleared", func(s trial) { s.replaced(cleared) })
	s.row("deleting", func(s trial) {
		s.waits(deleting, "InstanceDeleting")
		s.release(deleting.Name)
		s.replaced(deleting)
	})
	s.row("stopped just after its delete call", func(s trial) {
		s.AwaitMachine(justDeleted.Name, inState("deleting"))
		s.expect(s.staysSo(justDeleted).Spec.ProviderID).To(BeNil())
		s.release(justDeleted.Name)
		s.replaced(justDeleted)
	})
	s.row("and the instance has gone since", func(s trial) {
		s.runs(longDeleted.Name)
		s.expect(s.launches(longDeleted.Name)).To(HaveLen(2))
	})
	s.row("gone", func(s trial) { s.replaced(gone) })
	s.row("successor made but not recorded", func(s trial) {
		s.expect(s.runs(succeeded.Name).ID).To(Equal(successor.ID))
		s.AwaitMachine(succeeded.Name, cluster.HasReason(v1.MachineReplacement, v1.MachineReplacementCompleted))
	})
	s.row("completed", func(s trial) { s.kept(completed, "ReplacementExhausted") })
	s.row("failed", func(s trial) { s.kept(failed, "ReplacementExhausted") })
	s.row("control plane", func(s trial) { s.kept(master, "ControlPlane") })
	s.row("joined meanwhile", func(s trial) { s.givenBack(joined) })
}

func TestWatchEventsThatArriveLateCauseNoSecondInstanceAndNoFailure(t *testing.T) {
	s := newTrial(t, cluster.WorldOptions{})
	proxy := s.Proxy()
	proxy.DelayWatches(5 * time.Second)
	healthy, stuck := s.Worker("healthy"), overdue(s.stuck("stuck"))
	s.Create(healthy, stuck)
	s.Run(cluster.ControllerOptions{Proxy: proxy})

	s.runs(healthy.Name)
	s.untouched(healthy.Name)
	s.Delete(healthy)
	_, second := s.replaced(stuck)
	s.AwaitGone(healthy)
	s.expect(s.Cloud.Servers()).To(HaveExactElements(HaveField("ID", second.ID)))
	s.expect(len(s.Cloud.History())).To(Equal(3))
}

func TestAnotherReplicaFinishesWhatTheLeaderBegan(t *testing.T) {
	s := newTrial(t, cluster.WorldOptions{})
	lease := []string{"--leader-elect-lease-duration=30s"}
	stuck := s.lingering("stuck")
	s.Create(stuck)
	first := s.Run(cluster.ControllerOptions{Args: lease})
	s.waits(stuck, "InstanceDeleting")
	s.Must(s.Client.Get(t.Context(), s.Key("machine-api-provider-ibmcloud-leader"), &coordinationv1.Lease{}))

	proxy := s.Proxy()
	second := s.Run(cluster.ControllerOptions{Args: lease, Proxy: proxy, Serve: true})
	s.probe(second)
	early := s.Worker("early")
	s.Create(early)
	s.runs(early.Name)
	s.expect(proxy.Writes()).To(BeEmpty(), "the writes of a replica that does not lead")

	first.Kill()
	s.release(stuck.Name)
	s.replaced(stuck)

	// A leader that is stopped gives the lease up, where one that crashed could not.
	s.Must(second.Stop())
	_, err := s.Leader(t.Context())
	s.expect(err).To(MatchError("no controller holds a lease"))
}
