package simulator_test

import (
	"reflect"
	"testing"

	"github.com/IBM/vpc-go-sdk/vpcv1"
	. "github.com/onsi/gomega"

	"github.com/openshift/machine-api-provider-ibmcloud/test/simulator"
)

func TestTheSDKReadsTheWholeNetwork(t *testing.T) {
	withWorker(t, func(w *world, worker simulator.Server) {
		k, v := w.cluster, w.vpc
		w.Break(k, simulator.NetworkACLBlocks)
		w.Break(k, simulator.RouteDrops)
		w.AddFloatingIP(worker.ID)
		metal := *got(v.CreateBareMetalServer(w.metalRequest("metal"))).ID
		subnet := got(v.GetSubnet(v.NewGetSubnetOptions(worker.Interfaces[0].SubnetID)))
		acl := got(v.GetSubnetNetworkACL(v.NewGetSubnetNetworkACLOptions(*subnet.ID)))
		routes := got(v.ListVPCRoutingTableRoutes(v.NewListVPCRoutingTableRoutesOptions(k.VPC.ID, *subnet.RoutingTable.ID))).Routes
		nic := got(v.GetInstanceNetworkInterface(v.NewGetInstanceNetworkInterfaceOptions(worker.ID, worker.Interfaces[0].ID)))
		listeners := got(v.ListLoadBalancerListeners(v.NewListLoadBalancerListenersOptions(k.PrivateBalancer.ID))).Listeners
		group := k.SecurityGroups["kube-api-lb"].ID

		for _, reply := range []any{
			subnet, acl, routes, nic, listeners,
			got(v.ListNetworkAcls(&vpcv1.ListNetworkAclsOptions{})).NetworkAcls,
			got(v.ListNetworkACLRules(v.NewListNetworkACLRulesOptions(*acl.ID))),
			got(v.ListVPCRoutingTables(v.NewListVPCRoutingTablesOptions(k.VPC.ID))).RoutingTables,
			got(v.GetSubnetPublicGateway(v.NewGetSubnetPublicGatewayOptions(*subnet.ID))),
			got(v.ListFloatingIps(&vpcv1.ListFloatingIpsOptions{})).FloatingIps,
			got(v.ListSecurityGroupRules(v.NewListSecurityGroupRulesOptions(group))),
			got(v.ListBareMetalServerNetworkInterfaces(v.NewListBareMetalServerNetworkInterfacesOptions(metal))),
			got(v.ListInstanceVolumeAttachments(v.NewListInstanceVolumeAttachmentsOptions(worker.ID))),
		} {
			w.Expect(absentFields(reflect.TypeOf(reply).String(), reflect.ValueOf(reply))).To(BeEmpty())
		}
		w.Expect(acl.Rules).To(HaveExactElements(HaveField("Before.Name", new("allow-inbound")), HaveField("Action", new("allow")), HaveField("Before", BeNil())))
		w.Expect(routes).To(And(HaveLen(9), HaveEach(HaveField("Action", new("drop")))))
		w.Expect(nic).To(And(HaveField("SecurityGroups", HaveLen(2)), HaveField("FloatingIps", HaveLen(1))))
		w.Expect(listeners).To(ContainElement(And(HaveField("Port", new(int64(22623))), HaveField("DefaultPool.Name", new("full-machine-config")))))
		w.Expect(got(v.ListSecurityGroupTargets(v.NewListSecurityGroupTargetsOptions(group))).Targets).To(HaveLen(2))
	})
}

func TestHealthChecksCrossTheNetwork(t *testing.T) {
	withWorker(t, func(w *world, _ simulator.Server) {
		pool := w.cluster.Pools[1]
		members := func() []vpcv1.LoadBalancerPoolMember {
			return got(w.vpc.ListLoadBalancerPoolMembers(w.vpc.NewListLoadBalancerPoolMembersOptions(pool.BalancerID, pool.ID))).Members
		}
		w.Expect(members()).To(HaveEach(HaveField("Health", new("ok"))))
		w.SetSecurityRules(w.cluster.SecurityGroups["control-plane"].ID)
		w.Expect(members()).To(HaveEach(HaveField("Health", new("faulted"))))
		w.Break(w.cluster, simulator.NoListener)
		w.Expect(members()).To(HaveEach(HaveField("Health", new("unknown"))))
	})
}

func TestAHealthCheckUsesThePoolsOwnPort(t *testing.T) {
	withWorker(t, func(w *world, worker simulator.Server) {
		for port, want := range map[int64]string{30001: "ok", 8080: "faulted"} {
			pool := w.AddLoadBalancer(simulator.LoadBalancer{SubnetIDs: []string{*w.subnet(0).ID}, Pools: []simulator.Pool{{Port: 80, HealthPort: port}}}).Pools[0]
			member := w.AddMember(pool.ID, simulator.Member{Address: worker.Address})
			w.Expect(*got(w.vpc.GetLoadBalancerPoolMember(w.vpc.NewGetLoadBalancerPoolMemberOptions(pool.BalancerID, pool.ID, member.ID))).Health).To(Equal(want))
		}
	})
}

func TestOneKindCanBeForbidden(t *testing.T) {
	simulate(t, simulator.Settings{}, func(w *world) {
		subnet := "/v1/subnets/" + *w.subnet(0).ID
		statuses := func() (found []int) {
			for _, path := range []string{subnet, subnet + "/network_acl", "/v1/network_acls/" + w.cluster.VPC.DefaultNetworkACLID + "/rules"} {
				status, _, _ := w.raw("GET", path+versioned, "")
				found = append(found, status)
			}
			return found
		}
		allow := w.Forbid(w.cluster.APIKey, "network_acls")
		w.Expect(statuses()).To(Equal([]int{200, 403, 403}))
		allow()
		w.Expect(statuses()).To(HaveEach(200))
	})
}
