package simulator

import (
	"cmp"
	"fmt"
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
	k.ComputeSubnets, k.ControlPlaneSubnets = c.addSubnets(k, "compute"), c.addSubnets(k, "control-plane")
	k.SecurityGroups = c.addInstallerGroups(k)

	const apiPort, machineConfigPort = 6443, 22623
	balancer := func(name string, public bool, more ...Pool) LoadBalancer {
		return c.AddLoadBalancer(LoadBalancer{
			Name: name, ResourceGroupID: k.ResourceGroup.ID, Public: public,
			SubnetIDs: each(k.Zones, func(zone string) string { return k.ControlPlaneSubnets[zone].ID }),
			Pools:     append([]Pool{{Name: name, Port: apiPort}}, more...),
		})
	}
	k.PrivateBalancer = balancer(k.ID+"-kubernetes-api-private", false, Pool{Name: k.ID + "-machine-config", Port: machineConfigPort})
	if !options.Private {
		k.PublicBalancer = balancer(k.ID+"-kubernetes-api-public", true)
	}
	k.Pools = append(append(k.Pools, k.PrivateBalancer.Pools...), k.PublicBalancer.Pools...)

	for n := range options.Masters {
		seed := k.Server(fmt.Sprintf("%s-master-%d", k.ID, n))
		seed.SubnetID, seed.Age = k.ControlPlaneSubnets[k.Zones[n%len(k.Zones)]].ID, 20*time.Minute
		master := c.AddServer(seed)
		for _, p := range k.Pools {
			c.AddMember(p.ID, Member{Address: master.Address})
		}
		k.Masters = append(k.Masters, master)
	}
	return k
}

// Server describes a running worker in the cluster's first zone, for AddServer.
func (k Cluster) Server(name string) ExistingServer {
	return ExistingServer{Name: name, SubnetID: k.ComputeSubnets[k.Zones[0]].ID, ResourceGroupID: k.ResourceGroup.ID, ImageID: k.Image.ID}
}

func (c *Cloud) addSubnets(k Cluster, role string) map[string]Subnet {
	byZone := map[string]Subnet{}
	for _, zone := range k.Zones {
		byZone[zone] = c.AddSubnet(Subnet{Name: k.ID + "-subnet-" + role + "-" + zone, VPCID: k.VPC.ID, Zone: zone})
	}
	return byZone
}

func (c *Cloud) addInstallerGroups(k Cluster) map[string]SecurityGroup {
	groups := map[string]SecurityGroup{}
	add := func(name string, rules ...SecurityRule) string {
		groups[name] = c.AddSecurityGroup(SecurityGroup{Name: k.ID + "-sg-" + name, VPCID: k.VPC.ID, ResourceGroupID: k.ResourceGroup.ID, Rules: rules})
		return groups[name].ID
	}
	tcp := func(from string, least, most int64) SecurityRule {
		return SecurityRule{Protocol: "tcp", RemoteGroupID: from, PortMin: least, PortMax: most}
	}
	nodes := add("cluster-wide", SecurityRule{Outbound: true}, SecurityRule{Protocol: "icmp", RemoteCIDR: "10.0.0.0/8"})
	add("openshift-net", tcp(nodes, 10250, 10250), tcp(nodes, 30000, 32767))
	balancers := add("kube-api-lb", tcp("", 6443, 6443), tcp(nodes, 22623, 22623), SecurityRule{Outbound: true})
	masters := add("control-plane", tcp(nodes, 6443, 6443), tcp(balancers, 6443, 6443), tcp(balancers, 22623, 22623))
	add("cp-internal", tcp(masters, 2379, 2380))
	return groups
}
