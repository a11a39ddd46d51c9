package simulator

import (
	"cmp"
	"crypto/x509"
	"fmt"
	"net/netip"
	"slices"
	"time"
)

// ClusterOptions vary what AddClusterWith makes.
type ClusterOptions struct {
	// ID is the infrastructure name, which begins every other name.
	ID string
	// AccountID is the default account's if empty.
	AccountID string
	// NetworkResourceGroup, if set, is the name of a second resource group that
	// holds the VPC and its subnets.
	NetworkResourceGroup string
	// Private leaves out the public load balancer.
	Private bool
	// Masters is how many control plane instances are made, <id>-master-<n>, and
	// put in every pool.
	Masters int
	// UnseenMaster puts one more in every pool, which the API does not show. With
	// no master at all, no guest can join.
	UnseenMaster bool
	// FirstCIDR, if set, is the range of the first of six subnets in a row.
	FirstCIDR string
}

// Cluster is what the OpenShift installer makes in the cloud.
type Cluster struct {
	ID, Region, AccountID string
	// APIKey belongs to this cluster alone, so that a fault can single it out.
	APIKey string
	Zones  []string

	ResourceGroup, NetworkResourceGroup ResourceGroup
	VPC                                 VPC
	Image                               Image
	// The subnets are keyed by zone.
	ComputeSubnets, ControlPlaneSubnets map[string]Subnet
	// SecurityGroups are keyed by what follows "<id>-sg-": cluster-wide,
	// openshift-net, control-plane, cp-internal and kube-api-lb.
	SecurityGroups                  map[string]SecurityGroup
	PrivateBalancer, PublicBalancer LoadBalancer
	// Pools are the private API, machine config and public API pools, in order.
	Pools   []Pool
	Masters []Server
	// PublicGateways are keyed by zone.
	PublicGateways map[string]PublicGateway

	// authority is the CA at the time of installation.
	authority *x509.Certificate
}

// AddCluster makes the infrastructure of a public cluster, with no servers.
func (c *Cloud) AddCluster(id string) Cluster { return c.AddClusterWith(ClusterOptions{ID: id}) }

// AddClusterWith makes the infrastructure of a cluster.
func (c *Cloud) AddClusterWith(options ClusterOptions) Cluster {
	k := Cluster{ID: options.ID, Region: c.region, Zones: c.Zones(), AccountID: cmp.Or(options.AccountID, DefaultAccountID)}
	k.APIKey = c.AddAPIKey(k.AccountID, "")
	k.ResourceGroup = c.AddResourceGroup(ResourceGroup{Name: k.ID, AccountID: k.AccountID})
	k.NetworkResourceGroup = k.ResourceGroup
	if options.NetworkResourceGroup != "" {
		k.NetworkResourceGroup = c.AddResourceGroup(ResourceGroup{Name: options.NetworkResourceGroup, AccountID: k.AccountID})
	}
	k.VPC = c.AddVPC(VPC{Name: k.ID + "-vpc", ResourceGroupID: k.NetworkResourceGroup.ID})
	k.Image = c.AddImage(Image{Name: k.ID + "-rhcos", ResourceGroupID: k.ResourceGroup.ID})
	c.addInstallerSubnets(&k, options.FirstCIDR)
	k.SecurityGroups = c.addInstallerGroups(k)

	balancer := func(name string, public bool, more ...Pool) LoadBalancer {
		return c.AddLoadBalancer(LoadBalancer{
			Name: name, ResourceGroupID: k.ResourceGroup.ID, Public: public, SecurityGroupIDs: k.groupIDs("kube-api-lb"),
			SubnetIDs: each(k.Zones, func(zone string) string { return k.ControlPlaneSubnets[zone].ID }),
			Pools:     append([]Pool{{Name: name, Port: apiPort}}, more...),
		})
	}
	k.PrivateBalancer = balancer(k.ID+"-kubernetes-api-private", false, Pool{Name: k.ID + "-machine-config", Port: machineConfigPort})
	if !options.Private {
		k.PublicBalancer = balancer(k.ID+"-kubernetes-api-public", true)
	}
	k.Pools = append(append(k.Pools, k.PrivateBalancer.Pools...), k.PublicBalancer.Pools...)

	k.authority = c.addControlPlane(k)

	groups := k.groupIDs("cluster-wide", "openshift-net", "control-plane", "cp-internal")
	serve := func(address string) {
		for _, p := range k.Pools {
			c.AddMember(p.ID, Member{Address: address})
		}
	}
	for n := range options.Masters {
		seed := k.Server(fmt.Sprintf("%s-master-%d", k.ID, n))
		seed.SubnetID, seed.SecurityGroupIDs, seed.Age = k.ControlPlaneSubnets[k.Zones[n%len(k.Zones)]].ID, groups, 20*time.Minute
		k.Masters = append(k.Masters, c.AddServer(seed))
		serve(k.Masters[n].Address)
	}
	if options.UnseenMaster {
		serve(c.addUnseenHost(k.ControlPlaneSubnets[k.Zones[0]].ID, groups))
	}
	return k
}

// Server describes a running worker in the cluster's first zone, for AddServer.
func (k Cluster) Server(name string) ExistingServer {
	return ExistingServer{
		Name: name, SubnetID: k.ComputeSubnets[k.Zones[0]].ID, ResourceGroupID: k.ResourceGroup.ID, ImageID: k.Image.ID,
		SecurityGroupIDs: k.groupIDs("cluster-wide", "openshift-net"),
	}
}

func (k Cluster) groupIDs(names ...string) []string {
	return each(names, func(name string) string { return k.SecurityGroups[name].ID })
}

func (c *Cloud) addUnseenHost(subnetID string, groupIDs []string) (address string) {
	defer c.lock()()
	home := c.seeded(subnets, subnetID).subnet
	h := host{subnet: home, address: home.takeHighest(), groupIDs: groupIDs}
	c.unseen = append(c.unseen, h)
	return h.address.String()
}

func (c *Cloud) addInstallerSubnets(k *Cluster, cidr string) {
	k.PublicGateways = map[string]PublicGateway{}
	for _, zone := range k.Zones {
		k.PublicGateways[zone] = c.AddPublicGateway(PublicGateway{Name: k.ID + "-public-gateway-" + zone, VPCID: k.VPC.ID, Zone: zone})
	}
	add := func(role string) map[string]Subnet {
		byZone := map[string]Subnet{}
		for _, zone := range k.Zones {
			byZone[zone] = c.AddSubnet(Subnet{
				Name: k.ID + "-subnet-" + role + "-" + zone, VPCID: k.VPC.ID, Zone: zone, CIDR: cidr, PublicGatewayID: k.PublicGateways[zone].ID,
			})
			if cidr != "" {
				cidr = netip.PrefixFrom(lastOf(block(cidr)).Next(), block(cidr).Bits()).String()
			}
		}
		return byZone
	}
	k.ComputeSubnets, k.ControlPlaneSubnets = add("compute"), add("control-plane")
}

func (c *Cloud) addInstallerGroups(k Cluster) map[string]SecurityGroup {
	// The groups refer to each other, so all exist before any has rules.
	groups := map[string]SecurityGroup{}
	names := []string{"cluster-wide", "openshift-net", "kube-api-lb", "control-plane", "cp-internal"}
	for _, name := range names {
		groups[name] = c.AddSecurityGroup(SecurityGroup{Name: k.ID + "-sg-" + name, VPCID: k.VPC.ID, ResourceGroupID: k.ResourceGroup.ID})
	}
	from := func(group, protocol string, least, most int64) SecurityRule {
		return SecurityRule{Protocol: protocol, RemoteGroupID: groups[group].ID, PortMin: least, PortMax: most}
	}
	toMasters := func(port int64) SecurityRule {
		return SecurityRule{Outbound: true, Protocol: "tcp", RemoteGroupID: groups["control-plane"].ID, PortMin: port, PortMax: port}
	}
	fromSubnets := func(protocol string, least, most int64) (rules []SecurityRule) {
		for _, zone := range k.Zones {
			for _, s := range []Subnet{k.ComputeSubnets[zone], k.ControlPlaneSubnets[zone]} {
				rules = append(rules, SecurityRule{Protocol: protocol, RemoteCIDR: s.CIDR, PortMin: least, PortMax: most})
			}
		}
		return rules
	}
	rules := map[string][]SecurityRule{
		"cluster-wide": append(fromSubnets("tcp", 22, 22),
			from("cluster-wide", "icmp", 0, 0), from("cluster-wide", "udp", 4789, 4789), from("cluster-wide", "udp", 6081, 6081), SecurityRule{Outbound: true}),
		"openshift-net": slices.Concat(fromSubnets("tcp", 30000, 32767), fromSubnets("udp", 30000, 32767), []SecurityRule{
			from("openshift-net", "tcp", 9000, 9999), from("openshift-net", "udp", 9000, 9999), from("openshift-net", "tcp", 10250, 10250),
			from("openshift-net", "udp", 500, 500), from("openshift-net", "udp", 4500, 4500),
		}),
		"kube-api-lb": {
			{Protocol: "tcp", PortMin: apiPort, PortMax: apiPort}, from("cluster-wide", "tcp", machineConfigPort, machineConfigPort),
			toMasters(apiPort), toMasters(machineConfigPort),
		},
		"control-plane": {
			from("cluster-wide", "tcp", apiPort, apiPort), from("cluster-wide", "tcp", 10257, 10259),
			from("kube-api-lb", "tcp", apiPort, apiPort), from("kube-api-lb", "tcp", machineConfigPort, machineConfigPort),
		},
		"cp-internal": {from("cp-internal", "tcp", 2379, 2380)},
	}
	for _, name := range names {
		group := groups[name]
		c.SetSecurityRules(group.ID, rules[name]...)
		group.Rules = c.SecurityRules(group.ID)
		groups[name] = group
	}
	return groups
}
