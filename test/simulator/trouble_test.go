package simulator_test

import (
	"testing"
	"time"

	"github.com/IBM/vpc-go-sdk/vpcv1"
	. "github.com/onsi/gomega"

	"github.com/openshift/machine-api-provider-ibmcloud/test/simulator"
)

func (w *world) act(id, action string, force bool) outcome {
	return outcomeOf(w.vpc.CreateInstanceAction(w.vpc.NewCreateInstanceActionOptions(id, action).SetForce(force)))
}

func TestAReadByIDCanLagTheWrites(t *testing.T) {
	simulate(t, simulator.Settings{ReadLag: 5 * time.Second}, func(w *world) {
		id := w.create("worker")
		w.Expect(w.tryGet(id).Status).To(Equal(404))
		time.Sleep(5 * time.Second)
		w.Expect(w.delete(id).Status).To(Equal(204))
		w.Expect(w.status(id)).To(Equal("running"))
		time.Sleep(5 * time.Second)
		w.Expect(w.tryGet(id).Status).To(Equal(404))
	})
}

func TestAnInstanceThatNeverStartsMustBeStoppedByForce(t *testing.T) {
	for status, quirks := range map[string]simulator.Quirks{"pending": {HoldPending: true}, "starting": {HoldBoot: true}} {
		simulate(t, simulator.Settings{}, func(w *world) {
			w.NextServers(simulator.Forever, "", quirks)
			id := w.create("slow")
			time.Sleep(time.Hour)
			w.Expect(w.status(id)).To(Equal(status))
			w.Expect([]int{w.delete(id).Status, w.act(id, "stop", false).Status}).To(HaveEach(409))
			w.Expect([]int{w.act(id, "stop", true).Status, w.delete(id).Status}).To(Equal([]int{201, 204}))

			w.Configure(func(s *simulator.Settings) { s.RefuseForcedStop, s.DeleteWhileStarting = true, true })
			id = w.create("slower")
			w.Expect([]int{w.act(id, "stop", true).Status, w.delete(id).Status}).To(Equal([]int{409, 204}))
		})
	}
}

func TestAFailedBootCanShowInAnyStatus(t *testing.T) {
	simulate(t, simulator.Settings{}, func(w *world) {
		for _, status := range []simulator.Status{simulator.Stopped, simulator.Starting, simulator.Pending} {
			w.NextServers(1, "", simulator.Quirks{FailBoot: "cannot_start_capacity", FailBootAs: status})
			w.Expect(w.get(w.create(string(status)))).To(And(
				HaveField("Status", new(string(status))), HaveField("StatusReasons", ConsistOf(HaveField("Code", new("cannot_start_capacity"))))))
		}
	})
}

func TestASuspendedInstanceRefusesEveryChange(t *testing.T) {
	simulate(t, simulator.Settings{}, func(w *world) {
		id := w.create("worker")
		w.Expect(w.SuspendServer(id)).To(Succeed())
		w.Expect(w.get(id)).To(And(HaveField("Status", new("stopped")), HaveField("LifecycleState", new("suspended")), HaveField("Startable", new(false))))
		w.Expect([]int{w.act(id, "start", false).Status, w.delete(id).Status}).To(HaveEach(409))
		w.Expect(w.ReinstateServer(id)).To(Succeed())
		w.Expect(w.act(id, "start", false).Status).To(Equal(201))
	})
}

func TestAFullSubnetCanRefuseTheCreate(t *testing.T) {
	simulate(t, simulator.Settings{FullSubnetCode: "bad_request"}, func(w *world) {
		id := *w.subnet(0).ID
		release := w.FillSubnet(id, 1)
		w.create("last")
		w.Expect(*got(w.vpc.GetSubnet(w.vpc.NewGetSubnetOptions(id))).AvailableIpv4AddressCount).To(BeZero())
		w.Expect(w.tryCreate("more")).To(Equal(outcome{Status: 400, Code: "bad_request"}))
		release()
		w.Expect(w.tryCreate("more").Status).To(Equal(201))
	})
}

func TestSpotAndHostedInstancesUseNoVCPUQuota(t *testing.T) {
	quotas := simulator.Quotas{VCPUs: 4, SpotVCPUs: 4, InstanceStorageGB: 100}
	simulate(t, simulator.Settings{Quotas: quotas, QuotaCode: "bad_request"}, func(w *world) {
		w.Expect(w.tryCreate("disk", profile("bx2d-4x16")).Status).To(Equal(400))
		w.create("standard")
		w.create("spot", spot)
		w.create("hosted", placedIn(w.AddDedicatedHost(simulator.DedicatedHost{}).ID))
		_, _, err := w.vpc.CreateInstance(w.request("more", spot))
		w.Expect(err).To(MatchError(ContainSubstring("over quota")))
		w.Expect(w.tryCreate("more").Code).To(Equal("bad_request"))
	})
}

func TestARefusalKeepsItsMessageInEveryEnvelope(t *testing.T) {
	simulate(t, simulator.Settings{}, func(w *world) {
		bodies := map[string]bool{}
		shapes := []simulator.Envelope{
			"", simulator.EnvelopeIAM, simulator.EnvelopeFlat, simulator.EnvelopeResourceManager,
			simulator.EnvelopeErrorString, simulator.EnvelopeErrorObject, simulator.EnvelopeText, simulator.EnvelopeHTML,
		}
		for _, shape := range shapes {
			w.Inject(simulator.Fault{Service: simulator.ServiceVPC, Times: 1, Status: 400, Message: "not today", Envelope: shape})
			_, _, body := w.raw("GET", "/v1/instances"+versioned, "")
			w.Expect(body).To(ContainSubstring("not today"))
			bodies[body[:10]] = true
		}
		w.Expect(len(bodies)).To(BeNumerically(">", 5))
	})
}

func TestAnImageAgesOnItsDates(t *testing.T) {
	simulate(t, simulator.Settings{}, func(w *world) {
		w.ScheduleImage(w.cluster.Image.ID, time.Now().Add(time.Minute), time.Now().Add(2*time.Minute))
		for _, status := range []string{"available", "deprecated", "obsolete"} {
			w.Expect(got(w.vpc.GetImage(w.vpc.NewGetImageOptions(w.cluster.Image.ID)))).To(And(HaveField("Status", &status), HaveField("ObsolescenceAt", Not(BeNil()))))
			w.Expect(w.tryCreate(status).Status == 201).To(Equal(status != "obsolete"))
			time.Sleep(time.Minute)
		}
	})
}

func TestInstanceProfilesFillMoreThanOnePage(t *testing.T) {
	simulate(t, simulator.Settings{}, func(w *world) {
		first := got(w.vpc.ListInstanceProfiles(&vpcv1.ListInstanceProfilesOptions{Limit: new(int64(100))}))
		rest := got(w.vpc.ListInstanceProfiles(&vpcv1.ListInstanceProfilesOptions{Start: must(first.GetNextStart())}))
		w.Expect(rest.Profiles).To(And(Not(BeEmpty()), HaveLen(int(*first.TotalCount)-100)))
	})
}

func TestVolumesAreListedByAttachmentAndTag(t *testing.T) {
	simulate(t, simulator.Settings{}, func(w *world) {
		w.create("worker")
		w.AddVolume(simulator.Volume{Name: "kept", Tags: []string{"mine"}}, time.Hour)
		for _, options := range []vpcv1.ListVolumesOptions{{AttachmentState: new("unattached")}, {Tag: new("mine")}} {
			w.Expect(got(w.vpc.ListVolumes(&options)).Volumes).To(ConsistOf(HaveField("Name", new("kept"))))
		}
	})
}

func TestAPoolOfAnInstanceGroupRefusesMembersForGood(t *testing.T) {
	simulate(t, simulator.Settings{}, func(w *world) {
		pool := w.AddLoadBalancer(simulator.LoadBalancer{SubnetIDs: []string{*w.subnet(0).ID}, Pools: []simulator.Pool{{InstanceGroup: "web"}}}).Pools[0]
		w.Expect(w.join(pool, target{Address: new("10.0.0.9")}).Status).To(Equal(409))
		w.Expect(*got(w.vpc.GetLoadBalancerPool(w.vpc.NewGetLoadBalancerPoolOptions(pool.BalancerID, pool.ID))).InstanceGroup.Name).To(Equal("web"))
	})
}

func TestAServerMustSuitItsImageAndItsBootVolume(t *testing.T) {
	simulate(t, simulator.Settings{}, func(w *world) {
		image := w.AddImage(simulator.Image{AllowedInstances: "gpu.count > 0 && gpu.manufacturer == 'nvidia'"})
		picky := func(p *prototype) { p.Image = &vpcv1.ImageIdentity{ID: &image.ID} }
		w.Expect(w.tryCreate("plain", picky).Field).To(Equal("image"))
		w.Expect(w.tryCreate("gpu", picky, profile("gx3-16x80x1l4")).Status).To(Equal(201))

		for name, status := range map[string]int{"bx2-4x16": 201, "bx3dc-4x20": 400, "gx3-16x80x1l4": 400} {
			w.Expect(w.tryCreate(name, profile(name), boot("sdp", bootVolume{})).Status).To(Equal(status), name)
		}
	})
}
