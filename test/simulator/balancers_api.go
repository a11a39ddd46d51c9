package simulator

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
)

func (c *Cloud) poolHref(p *pool) string {
	return c.reference(p.balancer.entry).Href + "/pools/" + p.ID
}

func (c *Cloud) describeBalancer(b *balancer, public []document) document {
	family, profile := "Application", "dynamic"
	if b.network {
		family, profile = "Network", "network-fixed"
	}
	if c.settings.LowerCaseFamily {
		family = strings.ToLower(family)
	}
	listeners := each(b.listeners, func(l Listener) reference { return reference{ID: l.ID, Href: c.listenerHref(b, l)} })
	private := each(b.appliances, func(h host) document {
		id := fmt.Sprintf("%s-%x", b.entry.id, h.address.As4())
		return describeReservedIP(c.href("subnets/"+h.subnet.ID), id, "ibm-lb-"+id[len(id)-8:], h.address.String())
	})
	isPublic := len(public) > 0
	return document{
		"provisioning_status": b.status(), "operating_status": "online", "is_public": isPublic,
		"profile":  document{"family": family, "name": profile, "href": c.href("load_balancer/profiles/" + profile)},
		"hostname": b.entry.name + ".lb.simulator.invalid", "subnets": c.referToAll(subnets, b.subnetIDs), "listeners": listeners,
		"pools":       each(b.pools, func(p *pool) reference { return reference{ID: p.ID, Name: p.Name, Href: c.poolHref(p)} }),
		"access_mode": map[bool]string{false: "private", true: "public"}[isPublic], "availability": "subnet",
		"logging": document{"datapath": document{"active": false}}, "failsafe_policy_actions": []string{"fail", "forward"},
		"private_ips": private, "public_ips": public, "security_groups": c.referToAll(securityGroups, b.groupIDs),
		"attached_load_balancer_pool_members": none{},
		"is_private_path":                     false, "route_mode": false, "udp_supported": b.network, "mtls_supported": !b.network,
		"security_groups_supported": true, "instance_groups_supported": true, "source_ip_session_persistence_supported": true,
		"advanced_health_checks_supported": !b.network, "fqdn_pool_members_supported": false,
	}
}

func (c *Cloud) describePool(p *pool) document {
	monitor := document{"type": "tcp", "delay": 60, "timeout": 30, "max_retries": 5}
	if p.Port == apiPort {
		monitor["type"], monitor["url_path"] = "https", "/readyz"
	}
	if p.HealthPort != 0 {
		monitor["port"] = p.HealthPort
	}
	d := document{
		"id": p.ID, "name": p.Name, "href": c.poolHref(p), "created_at": preciseTimestamp(p.balancer.entry.created),
		"algorithm": p.Algorithm, "protocol": "tcp", "proxy_protocol": "disabled", "provisioning_status": Active,
		"failsafe_policy": document{"action": "fail", "healthy_member_threshold_count": 0},
		"health_monitor":  monitor,
		"members":         each(p.members, func(m *Member) reference { return reference{ID: m.ID, Href: c.poolHref(p) + "/members/" + m.ID} }),
	}
	if p.InstanceGroup != "" {
		id := p.ID + "-group"
		d["instance_group"] = reference{
			ID: id, Name: p.InstanceGroup, Href: c.href("instance_groups/" + id), CRN: c.crn(c.region, p.balancer.entry.account, "instance_group", id),
		}
	}
	return d
}

func (c *Cloud) describePools(e *entry) []document { return each(e.balancer.pools, c.describePool) }

func (c *Cloud) getPool(_ *call, p *pool) reply {
	return reply{status: http.StatusOK, body: c.encode(c.describePool(p))}
}

func (c *Cloud) withPool(serve func(*call, *pool) reply) handler {
	return c.under(loadBalancers, func(r *call, e *entry) reply {
		p := c.pools[r.PathValue("pool")]
		if p == nil || p.balancer != e.balancer {
			return refuse(http.StatusNotFound, "pool_not_found", "The pool was not found.").reply()
		}
		if p.InstanceGroup != "" && r.Method != http.MethodGet {
			return refuse(http.StatusConflict, "conflict", "The members of the pool cannot be changed.").reply()
		}
		if refused := p.balancer.checkUnlocked(); refused != nil && r.Method != http.MethodGet {
			return refused.reply()
		}
		return serve(r, p)
	})
}

func (c *Cloud) listenerHref(b *balancer, l Listener) string {
	return c.reference(b.entry).Href + "/listeners/" + l.ID
}

func (c *Cloud) describeListeners(e *entry) []document {
	b := e.balancer
	return each(b.listeners, func(l Listener) document {
		d := document{
			"id": l.ID, "href": c.listenerHref(b, l), "created_at": preciseTimestamp(e.created), "provisioning_status": Active,
			"port": l.Port, "port_min": l.Port, "port_max": l.Port, "protocol": "tcp", "accept_proxy_protocol": false,
		}
		if i := slices.IndexFunc(b.pools, func(p *pool) bool { return p.ID == l.PoolID }); i >= 0 {
			d["default_pool"] = reference{ID: l.PoolID, Name: b.pools[i].Name, Href: c.poolHref(b.pools[i])}
		}
		return d
	})
}
