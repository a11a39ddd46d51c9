package simulator

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"sync"
)

// VPC is a virtual private cloud.
type VPC struct {
	ID, CRN, Name, ResourceGroupID string
	// DefaultSecurityGroupID is that of the group made with the VPC.
	DefaultSecurityGroupID string
}

// Subnet is a range of addresses in one zone of a VPC.
type Subnet struct {
	ID, CRN, Name, ResourceGroupID string
	VPCID                          string
	// Zone is the region's first if empty.
	Zone string
	// CIDR is, if empty, a /19 that no other subnet of the Cloud was given.
	CIDR string
}

// SecurityGroup is a set of rules in a VPC.
type SecurityGroup struct {
	ID, CRN, Name, ResourceGroupID string
	VPCID                          string
	Rules                          []SecurityRule
}

// SecurityRule allows traffic. The zero value allows everything inbound.
type SecurityRule struct {
	Outbound bool
	// Protocol is tcp, udp or icmp; all three if empty.
	Protocol         string
	PortMin, PortMax int64
	// The remote end is a group, else a block, else anywhere.
	RemoteGroupID, RemoteCIDR string
}

// AddVPC adds a VPC and its default security group.
func (c *Cloud) AddVPC(vpc VPC) VPC {
	defer c.lock()()
	e := c.add(&entry{kind: vpcs, id: vpc.ID, name: vpc.Name, groupID: vpc.ResourceGroupID})
	e.fields["classic_access"] = "false"
	e.defaultGroupID = c.addSecurityGroup(SecurityGroup{VPCID: e.id, Rules: []SecurityRule{{Outbound: true}}}).ID
	e.render = func() document {
		return document{
			"classic_access": false, "status": "available", "health_state": "ok", "health_reasons": none{},
			"cse_source_ips": none{}, "public_address_ranges": none{},
			"default_network_acl":    c.vpcFixture(e.id, "network_acl"),
			"default_routing_table":  c.vpcFixture(e.id, "routing_table"),
			"default_security_group": c.referTo(securityGroups, e.defaultGroupID),
			"dns": document{"enable_hub": false, "resolution_binding_count": 0, "resolver": document{
				"type": "system", "configuration": "default", "servers": []document{{"address": "161.26.0.10"}},
			}},
		}
	}
	vpc.ID, vpc.CRN, vpc.Name, vpc.ResourceGroupID = e.identify()
	vpc.DefaultSecurityGroupID = e.defaultGroupID
	return vpc
}

// vpcFixture refers to a part of a VPC that is not simulated.
func (c *Cloud) vpcFixture(vpcID string, kind collection) reference {
	id := vpcID + "-" + string(kind)
	return c.reference(&entry{kind: kind, id: id, name: "default", crn: "crn:v1:bluemix:public:is:" + c.region + ":::" + id})
}

// AddSubnet adds a subnet.
func (c *Cloud) AddSubnet(subnet Subnet) Subnet {
	defer c.lock()()
	n := len(c.collections[subnets])
	subnet.CIDR = cmp.Or(subnet.CIDR, fmt.Sprintf("10.%d.%d.0/19", (240+n/8)%256, n%8*32))
	subnet.Zone = cmp.Or(subnet.Zone, c.Zones()[0])
	addresses := &addressPool{prefix: netip.MustParsePrefix(subnet.CIDR), used: map[string]bool{}}
	e := c.add(&entry{
		kind: subnets, id: subnet.ID, name: subnet.Name, groupID: subnet.ResourceGroupID,
		vpcID: c.seeded(vpcs, subnet.VPCID).id, zone: subnet.Zone, subnet: addresses,
	})
	e.render = func() document {
		return document{
			"status": "available", "ip_version": "ipv4", "ipv4_cidr_block": subnet.CIDR,
			"total_ipv4_address_count": addresses.size(), "available_ipv4_address_count": addresses.available(),
			"network_acl": c.vpcFixture(e.vpcID, "network_acl"), "routing_table": c.vpcFixture(e.vpcID, "routing_table"),
		}
	}
	subnet.ID, subnet.CRN, subnet.Name, subnet.ResourceGroupID = e.identify()
	return subnet
}

// FillSubnet takes all but so many of a subnet's free addresses.
func (c *Cloud) FillSubnet(id string, leave int) (release func()) {
	defer c.lock()()
	addresses := c.seeded(subnets, id).subnet
	taken := max(0, addresses.available()-leave)
	addresses.withheld += taken
	return sync.OnceFunc(func() {
		defer c.lock()()
		addresses.withheld -= taken
	})
}

// AddSecurityGroup adds a security group.
func (c *Cloud) AddSecurityGroup(group SecurityGroup) SecurityGroup {
	defer c.lock()()
	return c.addSecurityGroup(group)
}

func (c *Cloud) addSecurityGroup(group SecurityGroup) SecurityGroup {
	e := c.add(&entry{
		kind: securityGroups, id: group.ID, name: group.Name, groupID: group.ResourceGroupID,
		vpcID: c.seeded(vpcs, group.VPCID).id,
	})
	rules := each(group.Rules, func(rule SecurityRule) document { return c.describeRule(e, rule) })
	e.render = func() document { return document{"rules": rules, "targets": none{}} }
	group.ID, group.CRN, group.Name, group.ResourceGroupID = e.identify()
	return group
}

func (c *Cloud) describeRule(group *entry, rule SecurityRule) document {
	id := "r006-" + c.uuid()
	d := document{
		"id": id, "href": c.reference(group).Href + "/rules/" + id, "name": c.inventName(),
		"resource_type": "security_group_rule", "direction": "inbound", "ip_version": "ipv4",
		"protocol": cmp.Or(rule.Protocol, "icmp_tcp_udp"),
		"local":    document{"cidr_block": "0.0.0.0/0"},
		"remote":   document{"cidr_block": cmp.Or(rule.RemoteCIDR, "0.0.0.0/0")},
	}
	if rule.Outbound {
		d["direction"] = "outbound"
	}
	if rule.RemoteGroupID != "" {
		d["remote"] = c.referTo(securityGroups, rule.RemoteGroupID)
	}
	if slices.Contains([]string{"tcp", "udp"}, rule.Protocol) {
		d["port_min"], d["port_max"] = cmp.Or(rule.PortMin, 1), cmp.Or(rule.PortMax, rule.PortMin, 65535)
	}
	return d
}

// The cloud keeps the first four addresses of a subnet, and the last.
const (
	reservedAtStart = 4
	reservedInAll   = 5
)

type addressPool struct {
	prefix netip.Prefix
	used   map[string]bool
	// withheld counts addresses that something other than a server has.
	withheld int
	// last is the address given out most recently.
	last netip.Addr
}

func (p *addressPool) size() int      { return 1 << (32 - p.prefix.Bits()) }
func (p *addressPool) available() int { return p.size() - reservedInAll - len(p.used) - p.withheld }

// take returns a free address, or nothing if the subnet is full.
func (p *addressPool) take(lowest bool) string {
	if p.available() <= 0 {
		return ""
	}
	first := p.prefix.Masked().Addr()
	for range reservedAtStart {
		first = first.Next()
	}
	address := p.last.Next()
	if lowest {
		address = first
	}
	for {
		if !p.prefix.Contains(address.Next()) {
			address = first
		}
		if text := address.String(); !p.used[text] {
			p.used[text], p.last = true, address
			return text
		}
		address = address.Next()
	}
}
