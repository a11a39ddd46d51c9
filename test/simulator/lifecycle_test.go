package simulator_test

import (
	"cmp"
	"testing"
	"time"

	"github.com/IBM/vpc-go-sdk/vpcv1"
	. "github.com/onsi/gomega"
	testingclock "k8s.io/utils/clock/testing"

	"github.com/openshift/machine-api-provider-ibmcloud/test/simulator"
)

func (w *world) address(id string) string {
	return *w.get(id).PrimaryNetworkInterface.PrimaryIP.Address
}

func TestAnInstancePassesThroughItsStatesOnTime(t *testing.T) {
	simulate(t, simulator.Settings{CreateTime: time.Second, BootTime: 20 * time.Second, DeleteTime: 10 * time.Second}, func(w *world) {
		start, busy := time.Now(), outcome{Status: 409, Code: "instance_delete_conflict"}
		created := got(w.vpc.CreateInstance(w.request("worker")))
		id := *created.ID
		w.Expect([]string{*created.Status, *created.LifecycleState, w.address(id)}).To(Equal([]string{"pending", "pending", "0.0.0.0"}))
		w.Expect(created.BootVolumeAttachment.Volume).To(BeNil())
		w.Expect(w.delete(id)).To(Equal(busy))

		time.Sleep(19 * time.Second)
		w.Expect([]string{w.status(id), w.address(id)}).To(Equal([]string{"starting", "10.240.0.4"}))
		w.Expect(w.delete(id)).To(Equal(busy))
		time.Sleep(2 * time.Second)
		w.Expect(w.get(id)).To(And(HaveField("Status", new("running")), HaveField("LifecycleState", new("stable"))))

		w.Expect(w.delete(id).Status).To(Equal(204))
		w.Expect(w.status(id)).To(Equal("deleting"))
		time.Sleep(time.Hour)
		w.Expect(w.tryGet(id)).To(Equal(outcome{Status: 404, Code: "not_found"}))
		w.Expect(w.Servers()).To(BeEmpty())
		at := func(seconds time.Duration) OmegaMatcher { return BeTemporally("==", start.Add(seconds*time.Second)) }
		w.Expect(w.History()).To(ConsistOf(And(
			HaveField("Status", simulator.Deleted), HaveField("CreatedAt", at(1)), HaveField("RunningAt", at(21)), HaveField("DeletedAt", at(32)),
		)))
	})
}

func TestTheCloudFollowsAnInjectedClock(t *testing.T) {
	g, clock := NewWithT(t), testingclock.NewFakeClock(time.Now())
	cloud := simulator.New(simulator.Options{Clock: clock, Region: "eu-de", Settings: simulator.Settings{BootTime: time.Hour}})
	seeded := cloud.AddServer(simulator.ExistingServer{ID: "chosen", VPCID: cloud.AddCluster("demo").VPC.ID, Status: simulator.Pending})
	g.Expect(seeded).To(And(HaveField("ID", "chosen"), HaveField("Zone", "eu-de-1"), HaveField("Status", simulator.Pending)))
	clock.Step(time.Hour)
	g.Expect(cloud.Servers()).To(ConsistOf(HaveField("Status", simulator.Running)))
}

func TestAnAddressCanArriveAfterTheInstanceRuns(t *testing.T) {
	simulate(t, simulator.Settings{AddressTime: time.Minute}, func(w *world) {
		id := w.create("worker")
		w.Expect([]string{w.status(id), w.address(id), w.Servers()[0].Address}).To(Equal([]string{"running", "0.0.0.0", "0.0.0.0"}))
		time.Sleep(time.Minute)
		w.Expect(w.address(id)).To(Equal("10.240.0.4"))
	})
}

func TestAddressesAreReusedOnlyIfSoSet(t *testing.T) {
	for reuse, want := range map[bool]string{false: "10.240.0.5", true: "10.240.0.4"} {
		simulate(t, simulator.Settings{ReuseAddresses: reuse}, func(w *world) {
			w.delete(w.create("first"))
			w.Expect(w.address(w.create("second"))).To(Equal(want))
		})
	}
}

func TestANameIsUniqueAcrossVPCs(t *testing.T) {
	for want, settings := range map[outcome]simulator.Settings{
		{400, "validation_unique_failed", "name"}: {},
		{409, "instance_name_exists", "name"}:     {DuplicateNameStatus: 409, DuplicateNameCode: "instance_name_exists"},
	} {
		simulate(t, settings, func(w *world) {
			w.AddServer(w.AddCluster("other").Server("worker"))
			w.Expect(w.tryCreate("worker")).To(Equal(want))
			w.Expect(w.RenameServer("worker", "renamed")).To(Succeed())
			w.Expect(w.tryCreate("worker").Status).To(Equal(201))
			w.Expect(w.tryCreate("renamed")).To(Equal(want))
			w.Expect(w.RenameServer("worker", "renamed")).NotTo(Succeed())
		})
	}
}

func TestWhenANameIsFreeAgainIsASetting(t *testing.T) {
	for want, settings := range map[time.Duration]simulator.Settings{
		0:               {DeleteTime: time.Minute, NameFreeWhileDeleting: true},
		time.Minute:     {DeleteTime: time.Minute},
		3 * time.Minute: {DeleteTime: time.Minute, NameHoldTime: 2 * time.Minute},
	} {
		simulate(t, settings, func(w *world) {
			w.delete(w.create("worker"))
			start := time.Now()
			for w.tryCreate("worker").Status != 201 && time.Since(start) < time.Hour {
				time.Sleep(30 * time.Second)
			}
			w.Expect(time.Since(start)).To(Equal(want))
		})
	}
}

func TestTheAnswersAboutADeletedInstanceAreSettings(t *testing.T) {
	for status, code := range map[int]string{0: "", 204: "instance_not_found", 404: ""} {
		simulate(t, simulator.Settings{DeleteTime: time.Minute, RepeatedDeleteStatus: status, NotFoundCode: code}, func(w *world) {
			id := w.create("worker")
			w.delete(id)
			time.Sleep(30 * time.Second)
			w.Expect(w.delete(id).Status).To(Equal(cmp.Or(status, 409)))
			time.Sleep(30 * time.Second)
			w.Expect(w.delete(id)).To(Equal(outcome{Status: 404, Code: cmp.Or(code, "not_found")}))
		})
	}
}

func TestQuirksGoToTheNextServersWithThePrefix(t *testing.T) {
	simulate(t, simulator.Settings{}, func(w *world) {
		w.StickNext(2, "a-")
		stop := w.StickNext(simulator.Forever, "c-")
		for _, name := range []string{"b-1", "a-1", "a-2", "a-3", "c-1", "c-2"} {
			w.create(name)
		}
		stop()
		w.create("c-3")
		var stuck []string
		for _, s := range w.Servers() {
			if s.NeverReachesMCS {
				stuck = append(stuck, s.Name)
			}
		}
		w.Expect(stuck).To(Equal([]string{"a-1", "a-2", "c-1", "c-2"}))
	})
}

func TestABootOrDeletionCanBeHeldSlowedOrFailed(t *testing.T) {
	simulate(t, simulator.Settings{}, func(w *world) {
		w.NextServers(1, "", simulator.Quirks{HoldBoot: true, HoldDelete: true, FailDeletes: 1, DeleteTime: time.Minute})
		id := w.create("worker")
		time.Sleep(time.Minute)
		w.Expect(w.status(id)).To(Equal("starting"))
		w.Expect(w.SetQuirks(id, func(q *simulator.Quirks) { q.HoldBoot = false })).To(Succeed())
		w.Expect(w.Servers()[0].RunningAt).To(BeTemporally("==", time.Now()))

		w.delete(id)
		time.Sleep(10 * time.Minute)
		w.Expect(w.status(id)).To(Equal("deleting"))
		w.Expect(w.SetQuirks("worker", func(q *simulator.Quirks) { q.HoldDelete = false })).To(Succeed())
		w.Expect(w.status(id)).To(Equal("failed"))
		w.Expect(w.delete(id).Status).To(Equal(204))
		w.Expect(w.status(id)).To(Equal("deleting"))
		time.Sleep(time.Minute)
		w.Expect(w.Servers()).To(BeEmpty())
	})
}

func TestTheConsoleStopsStartsFailsAndPreempts(t *testing.T) {
	simulate(t, simulator.Settings{StopTime: time.Second}, func(w *world) {
		id := w.create("worker")
		w.Expect(w.StartServer(id)).NotTo(Succeed())
		w.Expect(w.PreemptServer(id)).NotTo(Succeed())
		w.Expect(w.StopServer("nobody")).NotTo(Succeed())
		w.Expect(w.StopServer(id)).To(Succeed())
		w.Expect(w.status(id)).To(Equal("stopping"))
		time.Sleep(time.Second)
		w.Expect(w.status(id)).To(Equal("stopped"))
		got(w.vpc.CreateInstanceAction(w.vpc.NewCreateInstanceActionOptions(id, "start")))
		w.Expect(w.status(id)).To(Equal("running"))
		w.Expect(w.FailServer(id, "cannot_start_compute")).To(Succeed())
		w.Expect(*w.get(id).StatusReasons[0].Code).To(Equal("cannot_start_compute"))

		kept, dropped := w.create("kept", spot), w.create("dropped", spot, func(p *prototype) {
			p.AvailabilityPolicy = &vpcv1.InstanceAvailabilityPolicyPrototype{Preemption: new("delete")}
		})
		w.Expect([]error{w.PreemptServer(kept), w.PreemptServer(dropped)}).To(HaveEach(Succeed()))
		w.Expect([]string{w.status(kept), *w.get(kept).StatusReasons[0].Code}).To(Equal([]string{"stopped", "stopped_by_preemption"}))
		w.Expect(w.tryGet(dropped).Status).To(Equal(404))
	})
}

func (w *world) metalRequest(name string, keys ...vpcv1.KeyIdentityIntf) *vpcv1.CreateBareMetalServerOptions {
	return w.vpc.NewCreateBareMetalServerOptions(&vpcv1.BareMetalServerPrototype{
		Name:                    &name,
		Profile:                 &vpcv1.BareMetalServerProfileIdentity{Name: new("bx2-metal-96x384")},
		Zone:                    &vpcv1.ZoneIdentity{Name: new(w.cluster.Zones[0])},
		PrimaryNetworkInterface: &vpcv1.BareMetalServerPrimaryNetworkInterfacePrototype{Subnet: w.subnet(0)},
		Initialization: &vpcv1.BareMetalServerInitializationPrototype{
			Image: &vpcv1.ImageIdentity{ID: &w.cluster.Image.ID}, Keys: append([]vpcv1.KeyIdentityIntf{}, keys...), UserData: new("ignition"),
		},
	})
}

func TestBareMetalMustBePoweredOffBeforeItIsDeleted(t *testing.T) {
	simulate(t, simulator.Settings{BareMetalBootTime: 10 * time.Minute, StopTime: time.Minute}, func(w *world) {
		w.NextServers(1, "", simulator.Quirks{IgnoreSoftStop: true})
		id := *got(w.vpc.CreateBareMetalServer(w.metalRequest("metal"))).ID
		status := func() string { return *got(w.vpc.GetBareMetalServer(w.vpc.NewGetBareMetalServerOptions(id))).Status }
		stop := func(how string) int {
			return verdict(w.vpc.StopBareMetalServer(w.vpc.NewStopBareMetalServerOptions(id, how))).Status
		}
		remove := func() int {
			return verdict(w.vpc.DeleteBareMetalServer(w.vpc.NewDeleteBareMetalServerOptions(id))).Status
		}
		w.Expect(w.Servers()).To(ConsistOf(And(HaveField("Kind", simulator.BareMetal), HaveField("UserData", "ignition"))))
		w.Expect(w.tryGet(id).Status).To(Equal(404), "it is not an instance")
		w.Expect(stop("hard")).To(Equal(409))

		time.Sleep(10 * time.Minute)
		w.Expect([]int{remove(), stop("gentle"), stop("soft")}).To(Equal([]int{409, 400, 204}))
		time.Sleep(time.Minute)
		w.Expect(stop("hard")).To(Equal(204))
		w.Expect(status()).To(Equal("running"))
		time.Sleep(time.Minute)
		w.Expect(status()).To(Equal("stopped"))
		w.Expect(remove()).To(Equal(202))
		w.Expect(w.Servers()).To(BeEmpty())
	})
}

func TestWhetherBareMetalNeedsAKeyIsASetting(t *testing.T) {
	for needed, want := range map[bool]int{false: 201, true: 400} {
		simulate(t, simulator.Settings{BareMetalNeedsKey: needed}, func(w *world) {
			key := &vpcv1.KeyIdentity{ID: new(w.AddSSHKey(simulator.SSHKey{}).ID)}
			w.Expect(outcomeOf(w.vpc.CreateBareMetalServer(w.metalRequest("keyless"))).Status).To(Equal(want))
			w.Expect(outcomeOf(w.vpc.CreateBareMetalServer(w.metalRequest("keyed", key))).Status).To(Equal(201))
		})
	}
}
