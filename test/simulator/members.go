package simulator

import (
	"cmp"
	"net/http"
	"net/netip"
	"slices"

	"k8s.io/utils/ptr"
)

const defaultWeight = 50

type memberRequest struct {
	Port   *int64        `json:"port"`
	Weight *int64        `json:"weight"`
	Target *memberTarget `json:"target"`
}

type memberTarget struct {
	Identity
	Address string `json:"address"`
}

func (c *Cloud) withMember(serve func(*call, *pool, *Member) reply) handler {
	return c.withPool(func(r *call, p *pool) reply {
		i := slices.IndexFunc(p.members, func(m *Member) bool { return m.ID == r.PathValue("member") })
		if i < 0 {
			return refuse(http.StatusNotFound, "member_not_found", "The member was not found.").reply()
		}
		return serve(r, p, p.members[i])
	})
}

func (c *Cloud) listMembers(_ *call, p *pool) reply {
	return respond(http.StatusOK, document{"members": each(p.members, func(m *Member) document { return c.describeMember(p, m) })})
}

func (c *Cloud) getMember(_ *call, p *pool, m *Member) reply {
	return reply{status: http.StatusOK, body: c.encode(c.describeMember(p, m))}
}

func (c *Cloud) createMember(r *call, p *pool) reply {
	request, refused := decode[memberRequest](r.body)
	if refused != nil {
		return refused.reply()
	}
	m, refused := c.newMember(r, p, request, p.members)
	if refused != nil {
		return refused.reply()
	}
	p.members = append(p.members, m)
	c.lockBalancer(p)
	return reply{status: http.StatusCreated, body: c.encode(c.describeMember(p, m))}
}

func (c *Cloud) replaceMembers(r *call, p *pool) reply {
	request, refused := decode[struct {
		Members []memberRequest `json:"members"`
	}](r.body)
	if refused == nil && request.Members == nil {
		refused = missing("members")
	}
	if refused != nil {
		return refused.reply()
	}
	var members []*Member
	for _, wanted := range request.Members {
		m, refused := c.newMember(r, p, wanted, members)
		if refused != nil {
			return refused.reply()
		}
		members = append(members, m)
	}
	p.members = members
	c.lockBalancer(p)
	return c.listMembers(r, p)
}

func (c *Cloud) patchMember(r *call, p *pool, m *Member) reply {
	request, refused := decode[memberRequest](r.body)
	patched := *m
	if refused == nil {
		refused = c.editMember(r, p, &patched, request, p.members)
	}
	if refused != nil {
		return refused.reply()
	}
	patched.Status = UpdatePending
	*m = patched
	c.lockBalancer(p)
	return c.getMember(r, p, m)
}

func (c *Cloud) deleteMember(_ *call, p *pool, m *Member) reply {
	m.Status = DeletePending
	c.lockBalancer(p)
	return reply{status: http.StatusAccepted}
}

func (c *Cloud) newMember(r *call, p *pool, request memberRequest, peers []*Member) (*Member, *refusal) {
	switch limit := c.settings.Quotas.PoolMembers; {
	case request.Port == nil:
		return nil, missing("port")
	case request.Target == nil:
		return nil, missing("target")
	case limit > 0 && int64(len(peers)) >= limit:
		return nil, refuse(http.StatusBadRequest, "member_over_quota", "A pool holds at most %d members.", limit)
	}
	m := &Member{ID: "r006-" + c.uuid(), Weight: defaultWeight, Status: CreatePending, CreatedAt: c.now}
	return m, c.editMember(r, p, m, request, peers)
}

func (c *Cloud) editMember(r *call, p *pool, m *Member, request memberRequest, peers []*Member) *refusal {
	if request.Weight != nil && c.settings.RefuseIdleWeights && (p.balancer.network || p.Algorithm != "weighted_round_robin") {
		return badField("weight", "it needs an application load balancer and the algorithm weighted_round_robin.")
	}
	m.Port, m.Weight = ptr.Deref(request.Port, m.Port), ptr.Deref(request.Weight, m.Weight)
	if refused := cmp.Or(
		checkRange("port", request.Port, 1, 65535), checkRange("weight", request.Weight, 0, 100), c.aim(r, p.balancer, m, request.Target),
	); refused != nil {
		return refused
	}
	same := func(other *Member) bool {
		return other.ID != m.ID && other.Port == m.Port && other.Address == m.Address && other.ServerID == m.ServerID
	}
	if slices.ContainsFunc(peers, same) || c.inOtherNetworkBalancer(p.balancer, same) {
		return refuse(cmp.Or(c.settings.DuplicateMemberStatus, http.StatusBadRequest),
			"member_duplicate_address_and_port", "A member with that target and port already exists.")
	}
	return nil
}

// inOtherNetworkBalancer finds a target and port that a network balancer cannot
// share with any other in its VPC.
func (c *Cloud) inOtherNetworkBalancer(b *balancer, same func(*Member) bool) bool {
	for _, p := range c.pools {
		if b.network && p.balancer != b && !p.balancer.entry.removed && slices.ContainsFunc(p.members, same) {
			return true
		}
	}
	return false
}

// aim sets the target of a member, if the request has one.
func (c *Cloud) aim(r *call, b *balancer, m *Member, target *memberTarget) *refusal {
	if target == nil {
		return nil
	}
	if !b.network {
		address, err := netip.ParseAddr(target.Address)
		if err != nil || !address.Is4() || address.IsUnspecified() || target.Identity != (Identity{}) {
			return badField("target", "an application load balancer takes an IPv4 address.")
		}
		m.Address = target.Address
		return nil
	}
	if target.Address != "" {
		return badField("target", "a network load balancer takes an instance.")
	}
	instance, refused := c.resolve(r, "target", &target.Identity, instances)
	if refused != nil {
		return refused
	}
	if instance.vpcID != b.entry.vpcID {
		return badField("target", "the instance is in another VPC.")
	}
	m.ServerID = instance.id
	return nil
}

func (c *Cloud) describeMember(p *pool, m *Member) document {
	d := document{
		"id": m.ID, "href": c.poolHref(p) + "/members/" + m.ID, "created_at": preciseTimestamp(m.CreatedAt), "port": m.Port, "weight": m.Weight,
		"provisioning_status": m.Status, "health": c.memberHealth(p, m),
	}
	if m.ServerID != "" {
		d["target"] = c.referTo(instances, m.ServerID)
	} else {
		d["target"] = document{"address": m.Address}
	}
	return d
}

// memberHealth is what the balancer's checks find, which cross the same network as its traffic.
func (c *Cloud) memberHealth(p *pool, m *Member) string {
	b := p.balancer
	switch {
	case m.Health != "":
		return m.Health
	case m.Status == CreatePending, !slices.ContainsFunc(b.listeners, func(l Listener) bool { return l.PoolID == p.ID }):
		return "unknown"
	}
	if backend, up := c.backend(b, m); up && slices.ContainsFunc(b.appliances, func(appliance host) bool {
		return c.connect(b.asHost(appliance), backend, cmp.Or(p.HealthPort, m.Port)) == ""
	}) {
		return "ok"
	}
	return "faulted"
}
