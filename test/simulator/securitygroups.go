package simulator

import (
	"cmp"
	"slices"
	"strings"
)

// SecurityGroup is a set of rules in a VPC.
type SecurityGroup struct {
	ID, CRN, Name, ResourceGroupID string
	VPCID                          string
	Rules                          []SecurityRule
}

// SecurityRule allows traffic. The zero value allows everything inbound.
type SecurityRule struct {
	Outbound bool
	// Protocol is any of the API's, and icmp_tcp_udp if empty.
	Protocol string
	// The ports of tcp and udp are all if zero. PortMax alone is PortMin if zero.
	PortMin, PortMax int64
	// The remote end is a group, else a block or an address, else anywhere.
	RemoteGroupID, RemoteCIDR string
	// Local is a block or an address that the target itself must have, if not empty.
	Local string
	// ID and Name are invented if empty.
	ID, Name string
}

// AddSecurityGroup adds a security group.
func (c *Cloud) AddSecurityGroup(group SecurityGroup) SecurityGroup {
	defer c.lock()()
	return c.addSecurityGroup(group)
}

func (c *Cloud) addSecurityGroup(group SecurityGroup) SecurityGroup {
	group.Rules = each(group.Rules, c.completeSecurityRule)
	e := c.add(&entry{
		kind: securityGroups, id: group.ID, name: group.Name, groupID: group.ResourceGroupID,
		vpcID: c.seeded(vpcs, group.VPCID).id, group: &group,
	})
	e.render = func() document { return document{"rules": c.describeSecurityRules(e), "targets": c.targetsOf(e)} }
	group.ID, group.CRN, group.Name, group.ResourceGroupID = e.identify()
	snapshot := group
	snapshot.Rules = slices.Clone(group.Rules)
	return snapshot
}

// SecurityRules returns the present rules of a group.
func (c *Cloud) SecurityRules(groupID string) []SecurityRule {
	defer c.lock()()
	return slices.Clone(c.seeded(securityGroups, groupID).group.Rules)
}

// SetSecurityRules replaces the rules of a group.
func (c *Cloud) SetSecurityRules(groupID string, rules ...SecurityRule) (undo func()) {
	return replace(c, func() *[]SecurityRule { return &c.seeded(securityGroups, groupID).group.Rules },
		func([]SecurityRule) []SecurityRule { return each(rules, c.completeSecurityRule) })
}

// SetServerGroups replaces the security groups of a server's primary interface.
func (c *Cloud) SetServerGroups(idOrName string, groupIDs ...string) (undo func()) {
	return c.setGroups(func() *[]string { return &c.seededServer(idOrName).Interfaces[0].SecurityGroupIDs }, groupIDs)
}

// SetBalancerGroups replaces the security groups of a balancer.
func (c *Cloud) SetBalancerGroups(id string, groupIDs ...string) (undo func()) {
	return c.setGroups(func() *[]string { return &c.seeded(loadBalancers, id).balancer.groupIDs }, groupIDs)
}

func (c *Cloud) setGroups(find func() *[]string, ids []string) (undo func()) {
	return replace(c, find, func([]string) []string {
		return each(ids, func(id string) string { return c.seeded(securityGroups, id).id })
	})
}

func (c *Cloud) completeSecurityRule(rule SecurityRule) SecurityRule {
	rule.ID, rule.Name = c.identifyPart(rule.ID, rule.Name)
	return rule
}

// identifyPart invents what a rule or a route lacks.
func (c *Cloud) identifyPart(id, name string) (string, string) {
	return cmp.Or(id, "r006-"+c.uuid()), cmp.Or(name, c.inventName())
}

const defaultProtocol = "icmp_tcp_udp"

func hasPorts(protocol string) bool { return protocol == "tcp" || protocol == "udp" }

// portRange fills in the bounds that a rule leaves at zero.
func portRange(least, most int64) bounds { return bounds{cmp.Or(least, 1), cmp.Or(most, least, 65535)} }

func (c *Cloud) describeSecurityRules(group *entry) []document {
	end := func(text string) document {
		if text != "" && !strings.Contains(text, "/") {
			return document{"address": text}
		}
		return document{"cidr_block": cmp.Or(text, anywhere)}
	}
	return each(group.group.Rules, func(rule SecurityRule) document {
		d := document{
			"id": rule.ID, "href": c.reference(group).Href + "/rules/" + rule.ID, "name": rule.Name,
			"resource_type": "security_group_rule", "direction": direction(rule.Outbound), "ip_version": "ipv4",
			"protocol": cmp.Or(rule.Protocol, defaultProtocol), "local": end(rule.Local), "remote": end(rule.RemoteCIDR),
		}
		if rule.RemoteGroupID != "" {
			d["remote"] = c.referTo(securityGroups, rule.RemoteGroupID)
		}
		if ports := portRange(rule.PortMin, rule.PortMax); hasPorts(rule.Protocol) {
			d["port_min"], d["port_max"] = ports.least, ports.most
		}
		return d
	})
}

func direction(outbound bool) string {
	if outbound {
		return "outbound"
	}
	return "inbound"
}

// targetsOf refers to the balancers and the interfaces that have a group.
func (c *Cloud) targetsOf(group *entry) []reference {
	targets := []reference{}
	for _, e := range c.live(loadBalancers) {
		if slices.Contains(e.balancer.groupIDs, group.id) {
			targets = append(targets, c.reference(e))
		}
	}
	for _, s := range c.serversWhere(func(s *server) bool { return s.VPCID == group.vpcID }) {
		for _, nic := range s.Interfaces {
			switch {
			case !slices.Contains(nic.SecurityGroupIDs, group.id):
			case nic.Virtual.ID != "":
				targets = append(targets, c.referTo(virtualInterfaces, nic.Virtual.ID))
			default:
				targets = append(targets, reference{
					ID: nic.ID, Name: nic.Name, ResourceType: "network_interface", Href: c.reference(s.entry).Href + "/network_interfaces/" + nic.ID,
				})
			}
		}
	}
	return targets
}
