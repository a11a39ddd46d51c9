package simulator_test

import (
	"cmp"
	"testing"
	"time"

	"github.com/IBM/vpc-go-sdk/vpcv1"
	. "github.com/onsi/gomega"

	"github.com/openshift/machine-api-provider-ibmcloud/test/simulator"
)

type target = vpcv1.LoadBalancerPoolMemberTargetPrototype

func (w *world) join(pool simulator.Pool, who target) outcome {
	return outcomeOf(w.vpc.CreateLoadBalancerPoolMember(w.vpc.NewCreateLoadBalancerPoolMemberOptions(pool.BalancerID, pool.ID, 6443, &who)))
}

func (w *world) leave(pool simulator.Pool, id string) outcome {
	return verdict(w.vpc.DeleteLoadBalancerPoolMember(w.vpc.NewDeleteLoadBalancerPoolMemberOptions(pool.BalancerID, pool.ID, id)))
}

func (w *world) addPool(network bool, algorithm string) simulator.Pool {
	return w.AddLoadBalancer(simulator.LoadBalancer{
		Network: network, SubnetIDs: []string{*w.subnet(0).ID}, Pools: []simulator.Pool{{Name: "pool", Algorithm: algorithm}},
	}).Pools[0]
}

func TestAChangeLocksItsWholeBalancerAndNoOther(t *testing.T) {
	simulate(t, simulator.Settings{BalancerLockTime: time.Minute}, func(w *world) {
		api, config, public := w.cluster.Pools[0], w.cluster.Pools[1], w.cluster.Pools[2]
		master := target{Address: new(w.address(w.create("master", guardedBy(w.cluster.SecurityGroups["control-plane"].ID))))}
		locked := outcome{Status: 409, Code: "load_balancer_update_conflict"}
		members := func() []vpcv1.LoadBalancerPoolMember {
			return got(w.vpc.ListLoadBalancerPoolMembers(w.vpc.NewListLoadBalancerPoolMembersOptions(api.BalancerID, api.ID))).Members
		}
		w.Expect(w.join(api, master).Status).To(Equal(201))
		w.Expect(members()).To(ConsistOf(HaveField("ProvisioningStatus", new("create_pending"))))
		w.Expect(w.join(config, master)).To(Equal(locked))
		w.Expect(w.join(public, master).Status).To(Equal(201))

		w.SetBalancerStatus(api.BalancerID, "failed")
		time.Sleep(time.Minute)
		w.Expect(*got(w.vpc.GetLoadBalancer(w.vpc.NewGetLoadBalancerOptions(api.BalancerID))).ProvisioningStatus).To(Equal("failed"))
		w.Expect(w.join(config, master)).To(Equal(locked))
		w.SetBalancerStatus(api.BalancerID, simulator.Active)
		w.Expect(members()).To(ConsistOf(And(HaveField("ProvisioningStatus", new("active")), HaveField("Health", new("ok")))))

		id := *members()[0].ID
		w.Expect(w.leave(api, id).Status).To(Equal(202))
		w.Expect(members()).To(ConsistOf(HaveField("ProvisioningStatus", new("delete_pending"))))
		time.Sleep(time.Minute)
		w.Expect(w.leave(api, id)).To(Equal(outcome{Status: 404, Code: "member_not_found"}))
		w.Expect(w.PoolHistory(api.ID)).To(HaveExactElements(
			HaveField("Active()", 0), HaveField("Active()", 1), HaveField("Active()", 0), HaveField("Members", BeEmpty())))
	})
}

func TestEachFamilyTakesItsOwnTargets(t *testing.T) {
	simulate(t, simulator.Settings{Quotas: simulator.Quotas{PoolMembers: 1}}, func(w *world) {
		application, network := w.cluster.Pools[0], w.addPool(true, "")
		instance, address := target{ID: new(w.create("worker"))}, target{Address: new("10.0.0.9")}
		metal := target{ID: got(w.vpc.CreateBareMetalServer(w.metalRequest("metal"))).ID}
		w.Expect([]outcome{
			w.join(application, instance), w.join(application, target{Address: new("0.0.0.0")}), w.join(network, address), w.join(network, metal),
		}).To(HaveEach(HaveField("Field", "target")))
		w.Expect([]int{w.join(application, address).Status, w.join(network, instance).Status}).To(HaveEach(201))
		w.Expect(w.join(w.addPool(true, ""), instance).Code).To(Equal("member_duplicate_address_and_port"))
		w.Expect(w.join(application, target{Address: new("10.0.0.10")}).Code).To(Equal("member_over_quota"))
		w.Remove(application.ID)
		w.Remove(network.BalancerID)
		w.Expect([]int{w.join(application, address).Status, w.join(network, instance).Status}).To(HaveEach(404))
	})
}

func TestAStrictCloudTakesAWeightOnlyInAWeightedPool(t *testing.T) {
	simulate(t, simulator.Settings{RefuseIdleWeights: true}, func(w *world) {
		for algorithm, want := range map[string]int64{"round_robin": 50, "weighted_round_robin": 7} {
			pool := w.addPool(false, algorithm)
			member := w.AddMember(pool.ID, simulator.Member{Address: "10.0.0.9", Port: 80})
			patch := must((&vpcv1.LoadBalancerPoolMemberPatch{Weight: new(int64(7))}).AsPatch())
			_, _, err := w.vpc.UpdateLoadBalancerPoolMember(w.vpc.NewUpdateLoadBalancerPoolMemberOptions(pool.BalancerID, pool.ID, member.ID, patch))
			w.Expect(err == nil).To(Equal(want == 7))
			w.Expect(w.Members(pool.ID)).To(ConsistOf(HaveField("Weight", want)))
		}
	})
}

func TestPutReplacesEveryMember(t *testing.T) {
	simulate(t, simulator.Settings{}, func(w *world) {
		pool := w.cluster.Pools[0]
		old := w.AddMember(pool.ID, simulator.Member{Address: "10.0.0.8"})
		got(w.vpc.ReplaceLoadBalancerPoolMembers(w.vpc.NewReplaceLoadBalancerPoolMembersOptions(pool.BalancerID, pool.ID,
			[]vpcv1.LoadBalancerPoolMemberPrototype{{Port: new(int64(80)), Target: &target{Address: new("10.0.0.9")}}})))
		w.Expect(w.Members(pool.ID)).To(ConsistOf(HaveField("Address", "10.0.0.9")))
		w.Expect(w.RemoveMember(pool.ID, old.ID)).To(BeFalse())
		w.Expect(w.RemoveMember(pool.ID, w.Members(pool.ID)[0].ID)).To(BeTrue())
		w.Expect(w.Members(pool.ID)).To(BeEmpty())
	})
}

func TestOpenQuestionsAboutMembersAreSettings(t *testing.T) {
	for left, settings := range map[int]simulator.Settings{1: {}, 0: {DuplicateMemberStatus: 409, DeleteRemovesMembers: true}} {
		simulate(t, settings, func(w *world) {
			pool, id := w.cluster.Pools[0], w.create("worker")
			worker := target{Address: new(w.address(id))}
			w.join(pool, worker)
			w.Expect(w.join(pool, worker)).To(Equal(outcome{Status: cmp.Or(settings.DuplicateMemberStatus, 400), Code: "member_duplicate_address_and_port"}))
			w.delete(id)
			w.Expect(w.Members(pool.ID)).To(HaveLen(left))
		})
	}
}
