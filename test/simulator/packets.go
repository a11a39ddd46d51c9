package simulator

import (
	"cmp"
	"net/netip"
	"slices"
)

// This file sends packets through the network, one at a time. It knows nothing
// of how the product reasons about the same rules, so that each checks the other.

// host is one end of a connection. On the internet it has no subnet.
type host struct {
	subnet   *subnet
	address  netip.Addr
	groupIDs []string
	// unguarded hosts have no groups, and yet allow everything.
	unguarded bool
	// ephemeral are the ports that its connections come from.
	ephemeral bounds
}

// hostOf is a server on one of its interfaces, with Linux's ephemeral ports.
func (c *Cloud) hostOf(nic Interface) (_ host, connected bool) {
	address, err := netip.ParseAddr(nic.Address)
	e := c.entries[nic.SubnetID]
	if err != nil || e == nil {
		return host{}, false
	}
	return host{subnet: e.subnet, address: address, groupIDs: nic.SecurityGroupIDs, ephemeral: bounds{32768, 60999}}, true
}

// asHost makes an address one of the balancer's. IBM does not say which ports it uses.
func (b *balancer) asHost(appliance host) host {
	appliance.groupIDs, appliance.unguarded, appliance.ephemeral = b.groupIDs, len(b.groupIDs) == 0, bounds{1024, 65535}
	return appliance
}

// packet is a TCP packet.
type packet struct {
	from, to         host
	fromPort, toPort int64
}

func (p packet) reply() packet { return packet{p.to, p.from, p.toPort, p.fromPort} }

// connect returns what stops every attempt at a connection, if anything does.
func (c *Cloud) connect(from, to host, port int64) Obstacle {
	// Groups keep state, so they see only the first packet.
	if !c.groupsAllow(from, to, port, true) || !c.groupsAllow(to, from, port, false) {
		return SecurityGroupBlocks
	}
	if from.subnet == to.subnet {
		return ""
	}
	if !c.isRouted(from, to) || !c.isRouted(to, from) {
		return RouteDrops
	}
	for _, source := range c.sourcePorts(from, to) {
		if request := (packet{from, to, source, port}); c.crosses(request) && c.crosses(request.reply()) {
			return ""
		}
	}
	return NetworkACLBlocks
}

func carriesTCP(protocol string) bool {
	return slices.Contains([]string{"", "tcp", defaultProtocol, "all", "any"}, protocol)
}

func (c *Cloud) securityRulesOf(h host) (rules []SecurityRule) {
	for _, id := range h.groupIDs {
		if e := c.entries[id]; e != nil {
			rules = append(rules, e.group.Rules...)
		}
	}
	return rules
}

func (c *Cloud) groupsAllow(own, peer host, port int64, outbound bool) bool {
	return own.unguarded || slices.ContainsFunc(c.securityRulesOf(own), func(rule SecurityRule) bool {
		switch {
		case rule.Outbound != outbound, !carriesTCP(rule.Protocol), !block(rule.Local).Contains(own.address):
			return false
		case rule.Protocol == "tcp" && !portRange(rule.PortMin, rule.PortMax).has(port):
			return false
		case rule.RemoteGroupID != "":
			return slices.Contains(peer.groupIDs, rule.RemoteGroupID)
		}
		return block(rule.RemoteCIDR).Contains(peer.address)
	})
}

func (c *Cloud) aclRulesOf(h host) []ACLRule {
	if h.subnet == nil || c.entries[h.subnet.NetworkACLID] == nil {
		return []ACLRule{{}, {Outbound: true}}
	}
	return c.entries[h.subnet.NetworkACLID].acl.Rules
}

// crosses reports whether a packet gets out of one subnet and into the other.
func (c *Cloud) crosses(p packet) bool {
	return p.passes(c.aclRulesOf(p.from), true) && p.passes(c.aclRulesOf(p.to), false)
}

func (p packet) passes(rules []ACLRule, outbound bool) bool {
	for _, rule := range rules {
		ports := rule.Protocol != "tcp" || portRange(rule.SourcePortMin, rule.SourcePortMax).has(p.fromPort) &&
			portRange(rule.DestinationPortMin, rule.DestinationPortMax).has(p.toPort)
		if rule.Outbound == outbound && carriesTCP(rule.Protocol) && ports &&
			block(rule.Source).Contains(p.from.address) && block(rule.Destination).Contains(p.to.address) {
			return !rule.Deny
		}
	}
	return false
}

// sourcePorts stand for all that a client could pick: the ACLs treat every other
// like the nearest of these below it.
func (c *Cloud) sourcePorts(from, to host) []int64 {
	ports := []int64{from.ephemeral.least}
	for _, rule := range slices.Concat(c.aclRulesOf(from), c.aclRulesOf(to)) {
		for _, edges := range []bounds{portRange(rule.SourcePortMin, rule.SourcePortMax), portRange(rule.DestinationPortMin, rule.DestinationPortMax)} {
			ports = append(ports, edges.least, edges.most+1)
		}
	}
	return slices.DeleteFunc(ports, func(port int64) bool { return !from.ephemeral.has(port) })
}

func (c *Cloud) routesOf(h host) []Route {
	if h.subnet == nil || c.entries[h.subnet.RoutingTableID] == nil {
		return nil
	}
	routes := slices.Clone(c.entries[h.subnet.RoutingTableID].table.Routes)
	return slices.DeleteFunc(routes, func(route Route) bool { return route.Zone != h.subnet.Zone })
}

// isRouted reports whether packets leave a host's subnet towards another host.
// Routes that tie share the traffic, so one that passes it is enough.
func (c *Cloud) isRouted(from, to host) bool {
	matches := slices.DeleteFunc(c.routesOf(from), func(route Route) bool {
		spared := route.Destination == anywhere && route.Action == "drop" && to.subnet != nil && c.settings.DefaultDropSparesVPC
		return spared || !block(route.Destination).Contains(to.address)
	})
	if len(matches) == 0 {
		return true
	}
	rank := func(a, b Route) int {
		return cmp.Or(block(b.Destination).Bits()-block(a.Destination).Bits(), cmp.Compare(a.Priority, b.Priority))
	}
	winner := slices.MinFunc(matches, rank)
	return slices.ContainsFunc(matches, func(route Route) bool {
		lost := route.Action == "drop" || route.Action == "deliver" && c.settings.AppliancesDrop
		return rank(route, winner) == 0 && !lost
	})
}

// addressesIn stand for every address that a subnet can give out: the rules of these
// hosts treat every other like the nearest of them below it.
func (c *Cloud) addressesIn(home *subnet, hosts []host) []netip.Addr {
	first, last := home.first(), lastOf(home.prefix).Prev()
	addresses := []netip.Addr{first}
	note := func(blocks ...string) {
		for _, prefix := range each(blocks, block) {
			addresses = append(addresses, prefix.Masked().Addr(), lastOf(prefix).Next())
		}
	}
	for _, h := range hosts {
		for _, rule := range c.securityRulesOf(h) {
			note(rule.Local, rule.RemoteCIDR)
		}
		for _, rule := range c.aclRulesOf(h) {
			note(rule.Source, rule.Destination)
		}
		for _, route := range c.routesOf(h) {
			note(route.Destination)
		}
	}
	addresses = slices.DeleteFunc(addresses, func(address netip.Addr) bool { return address.Less(first) || last.Less(address) })
	slices.SortFunc(addresses, netip.Addr.Compare)
	return slices.Compact(addresses)
}
