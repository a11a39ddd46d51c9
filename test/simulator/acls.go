package simulator

import (
	"cmp"
	"slices"
)

// NetworkACL filters what enters and leaves its subnets. With no rules it denies everything.
type NetworkACL struct {
	ID, CRN, Name, ResourceGroupID string
	VPCID                          string
	Rules                          []ACLRule
}

// ACLRule decides the packets that it is the first to match. The zero value
// allows everything inbound.
type ACLRule struct {
	// ID and Name are invented if empty.
	ID, Name       string
	Deny, Outbound bool
	// Protocol is any of the API's, and icmp_tcp_udp if empty.
	Protocol string
	// Source and Destination are blocks or addresses, and anywhere if empty.
	Source, Destination string
	// The ports are read as a SecurityRule's are.
	SourcePortMin, SourcePortMax, DestinationPortMin, DestinationPortMax int64
}

// AddNetworkACL adds an ACL, which no subnet has yet.
func (c *Cloud) AddNetworkACL(acl NetworkACL) NetworkACL {
	defer c.lock()()
	return c.addNetworkACL(acl)
}

func (c *Cloud) addNetworkACL(acl NetworkACL) NetworkACL {
	acl.Rules = each(acl.Rules, c.completeACLRule)
	e := c.add(&entry{kind: networkACLs, id: acl.ID, name: acl.Name, groupID: acl.ResourceGroupID, vpcID: c.seeded(vpcs, acl.VPCID).id, acl: &acl})
	e.render = func() document { return document{"rules": c.describeACLRules(e), "subnets": c.subnetsUsing(e.id)} }
	acl.ID, acl.CRN, acl.Name, acl.ResourceGroupID = e.identify()
	snapshot := acl
	snapshot.Rules = slices.Clone(acl.Rules)
	return snapshot
}

// ACLRules returns the present rules of an ACL, in order.
func (c *Cloud) ACLRules(id string) []ACLRule {
	defer c.lock()()
	return slices.Clone(c.seeded(networkACLs, id).acl.Rules)
}

// SetACLRules replaces the rules of an ACL.
func (c *Cloud) SetACLRules(id string, rules ...ACLRule) (undo func()) {
	return replace(c, func() *[]ACLRule { return &c.seeded(networkACLs, id).acl.Rules },
		func([]ACLRule) []ACLRule { return each(rules, c.completeACLRule) })
}

func (c *Cloud) completeACLRule(rule ACLRule) ACLRule {
	rule.ID, rule.Name = c.identifyPart(rule.ID, rule.Name)
	return rule
}

func (c *Cloud) describeACLRules(e *entry) []document {
	refer := func(rule ACLRule) reference {
		return reference{ID: rule.ID, Name: rule.Name, Href: c.reference(e).Href + "/rules/" + rule.ID}
	}
	described := []document{}
	for i, rule := range e.acl.Rules {
		d := document{
			"id": rule.ID, "name": rule.Name, "href": refer(rule).Href, "created_at": timestamp(e.created),
			"action": "allow", "direction": direction(rule.Outbound), "ip_version": "ipv4", "protocol": cmp.Or(rule.Protocol, defaultProtocol),
			"source": cmp.Or(rule.Source, anywhere), "destination": cmp.Or(rule.Destination, anywhere),
		}
		if rule.Deny {
			d["action"] = "deny"
		}
		if hasPorts(rule.Protocol) {
			from, to := portRange(rule.SourcePortMin, rule.SourcePortMax), portRange(rule.DestinationPortMin, rule.DestinationPortMax)
			d["source_port_min"], d["source_port_max"] = from.least, from.most
			d["destination_port_min"], d["destination_port_max"] = to.least, to.most
		}
		if i+1 < len(e.acl.Rules) {
			d["before"] = refer(e.acl.Rules[i+1])
		}
		described = append(described, d)
	}
	return described
}
