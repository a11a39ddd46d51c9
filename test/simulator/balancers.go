package simulator

import (
	"cmp"
	"net/http"
	"slices"
	"strings"
	"time"
)

// The provisioning statuses of balancers and their members.
const (
	Active        = "active"
	CreatePending = "create_pending"
	UpdatePending = "update_pending"
	DeletePending = "delete_pending"
	// A balancer goes on serving through these two, and refuses changes.
	MaintenancePending = "maintenance_pending"
	MigratePending     = "migrate_pending"
)

// LoadBalancer is an application or a network load balancer.
type LoadBalancer struct {
	ID, CRN, Name, ResourceGroupID string
	// SubnetIDs decide the VPC. At least one is needed.
	SubnetIDs []string
	// Network balancers take instances, and application balancers addresses.
	Network bool
	Public  bool
	Pools   []Pool
}

// Pool is a pool of a balancer.
type Pool struct {
	ID, Name string
	// BalancerID and BalancerName are filled in.
	BalancerID, BalancerName string
	// Port is that of the pool's listener, if it has one.
	Port int64
	// Algorithm is round_robin if empty. Only weighted_round_robin heeds weights.
	Algorithm string
	// InstanceGroup names a group that manages the pool, so that every change of
	// members is a 409.
	InstanceGroup string
}

// Member is a member of a pool. It has either an Address or a ServerID.
type Member struct {
	ID, Address, ServerID string
	Port, Weight          int64
	// Status and CreatedAt are filled in.
	Status    string
	CreatedAt time.Time
}

// PoolChange is the membership of a pool from one moment on.
type PoolChange struct {
	At      time.Time
	Members []Member
}

// Active counts the members that are in service: not coming, and not going.
func (change PoolChange) Active() (count int) {
	for _, m := range change.Members {
		if m.Status == Active || m.Status == UpdatePending {
			count++
		}
	}
	return count
}

type balancer struct {
	entry   *entry
	network bool
	pools   []*pool
	// forced overrides the status, and holds up the change that is under way.
	forced string
	// finish completes the change that is under way, once lockedUntil has come.
	finish      func()
	lockedUntil time.Time
}

type pool struct {
	Pool
	balancer *balancer
	members  []*Member
	history  []PoolChange
}

func (b *balancer) status() string {
	if b.finish != nil {
		return cmp.Or(b.forced, UpdatePending)
	}
	return cmp.Or(b.forced, Active)
}

// AddLoadBalancer adds an active balancer with empty pools.
func (c *Cloud) AddLoadBalancer(seed LoadBalancer) LoadBalancer {
	defer c.lock()()
	if len(seed.SubnetIDs) == 0 {
		badSeed("load balancer %q has no subnet", seed.Name)
	}
	b := &balancer{network: seed.Network}
	b.entry = c.add(&entry{
		kind: loadBalancers, id: seed.ID, name: seed.Name, groupID: seed.ResourceGroupID,
		vpcID: c.seeded(subnets, seed.SubnetIDs[0]).vpcID, balancer: b,
	})
	seed.ID, seed.CRN, seed.Name, seed.ResourceGroupID = b.entry.identify()
	seed.Pools = each(seed.Pools, func(p Pool) Pool {
		p.ID, p.Algorithm = cmp.Or(p.ID, "r006-"+c.uuid()), cmp.Or(p.Algorithm, "round_robin")
		p.BalancerID, p.BalancerName = seed.ID, seed.Name
		c.pools[p.ID] = &pool{Pool: p, balancer: b}
		b.pools = append(b.pools, c.pools[p.ID])
		return p
	})
	b.entry.render = func() document { return c.describeBalancer(b, seed) }
	return seed
}

// SetBalancerStatus holds a balancer in a status, such as "failed" or
// UpdatePending, along with any change that is under way. Active lets it go.
func (c *Cloud) SetBalancerStatus(id, status string) {
	defer c.lock()()
	b := c.seeded(loadBalancers, id).balancer
	if b.forced = status; status == Active {
		b.forced = ""
	}
	c.unlockBalancer(b)
}

// AddMember puts an active member in a pool, without locking the balancer.
func (c *Cloud) AddMember(poolID string, m Member) Member {
	defer c.lock()()
	p := c.seededPool(poolID)
	m.ID, m.Port, m.Weight = cmp.Or(m.ID, "r006-"+c.uuid()), cmp.Or(m.Port, p.Port), cmp.Or(m.Weight, defaultWeight)
	m.Status, m.CreatedAt = cmp.Or(m.Status, Active), c.now
	p.members = append(p.members, &m)
	c.recordPool(p)
	return m
}

// RemoveMember takes a member out at once, and reports whether it was there.
func (c *Cloud) RemoveMember(poolID, memberID string) bool {
	defer c.lock()()
	return c.dropMembers(c.seededPool(poolID), func(m *Member) bool { return m.ID == memberID })
}

// Members returns the members of a pool, pending ones included.
func (c *Cloud) Members(poolID string) []Member {
	defer c.lock()()
	return c.seededPool(poolID).snapshot()
}

// PoolHistory returns the membership of a pool after each change, oldest first.
func (c *Cloud) PoolHistory(poolID string) []PoolChange {
	defer c.lock()()
	return slices.Clone(c.seededPool(poolID).history)
}

func (c *Cloud) seededPool(id string) *pool {
	p := c.pools[id]
	if p == nil {
		badSeed("no pool with id %q", id)
	}
	return p
}

func (p *pool) snapshot() []Member { return each(p.members, func(m *Member) Member { return *m }) }

func (c *Cloud) recordPool(p *pool) { p.history = append(p.history, PoolChange{c.now, p.snapshot()}) }

func (c *Cloud) dropMembers(p *pool, unwanted func(*Member) bool) (dropped bool) {
	if !slices.ContainsFunc(p.members, unwanted) {
		return false
	}
	p.members = slices.DeleteFunc(p.members, unwanted)
	c.recordPool(p)
	return true
}

func (c *Cloud) dropMembersOf(s *server) {
	for _, p := range c.pools {
		if p.balancer.entry.vpcID == s.VPCID {
			c.dropMembers(p, s.isTargetOf)
		}
	}
}

func (s *server) isTargetOf(m *Member) bool {
	return m.ServerID == s.ID || m.Address != "" && slices.ContainsFunc(s.Interfaces, func(nic Interface) bool { return nic.Address == m.Address })
}

// checkUnlocked refuses a change to a balancer that is not active.
func (b *balancer) checkUnlocked() *refusal {
	if b.status() == Active {
		return nil
	}
	return refuse(http.StatusConflict, "load_balancer_update_conflict",
		"The load balancer with ID '%s' cannot be updated because its status is '%s'.", b.entry.id, strings.ToUpper(b.status()))
}

// lockBalancer keeps a balancer busy, and then settles the pool's members.
func (c *Cloud) lockBalancer(p *pool) {
	c.recordPool(p)
	b := p.balancer
	b.finish = func() {
		p.members = slices.DeleteFunc(p.members, func(m *Member) bool { return m.Status == DeletePending })
		for _, m := range p.members {
			if m.Status == CreatePending || m.Status == UpdatePending {
				m.Status = Active
			}
		}
		c.recordPool(p)
	}
	b.lockedUntil = c.now.Add(c.settings.BalancerLockTime)
	c.at(b.lockedUntil, func() { c.unlockBalancer(b) })
}

func (c *Cloud) unlockBalancer(b *balancer) {
	if b.finish != nil && b.forced == "" && !c.now.Before(b.lockedUntil) {
		b.finish()
		b.finish = nil
	}
}

func (c *Cloud) poolHref(p *pool) string {
	return c.reference(p.balancer.entry).Href + "/pools/" + p.ID
}

func (c *Cloud) describeBalancer(b *balancer, seed LoadBalancer) document {
	family, profile := "application", "dynamic"
	if b.network {
		family, profile = "network", "network-fixed"
	}
	listeners := []reference{}
	for _, p := range b.pools {
		if p.Port != 0 {
			id := p.ID + "-listener"
			listeners = append(listeners, reference{ID: id, Href: c.reference(b.entry).Href + "/listeners/" + id})
		}
	}
	return document{
		"provisioning_status": b.status(), "operating_status": "online", "is_public": seed.Public,
		"profile":  document{"family": family, "name": profile, "href": c.href("load_balancer/profiles/" + profile)},
		"hostname": b.entry.name + ".lb.simulator.invalid", "subnets": c.referToAll(subnets, seed.SubnetIDs), "listeners": listeners,
		"pools":       each(b.pools, func(p *pool) reference { return reference{ID: p.ID, Name: p.Name, Href: c.poolHref(p)} }),
		"access_mode": map[bool]string{false: "private", true: "public"}[seed.Public], "availability": "subnet",
		"logging": document{"datapath": document{"active": false}}, "failsafe_policy_actions": []string{"fail", "forward"},
		"private_ips": none{}, "public_ips": none{}, "security_groups": none{}, "attached_load_balancer_pool_members": none{},
		"is_private_path": false, "route_mode": false, "udp_supported": b.network, "mtls_supported": !b.network,
		"security_groups_supported": true, "instance_groups_supported": true, "source_ip_session_persistence_supported": true,
		"advanced_health_checks_supported": !b.network, "fqdn_pool_members_supported": false,
	}
}

func (c *Cloud) describePool(p *pool) document {
	d := document{
		"id": p.ID, "name": p.Name, "href": c.poolHref(p), "created_at": timestamp(p.balancer.entry.created),
		"algorithm": p.Algorithm, "protocol": "tcp", "proxy_protocol": "disabled", "provisioning_status": Active,
		"failsafe_policy": document{"action": "fail", "healthy_member_threshold_count": 0},
		"health_monitor":  document{"type": "tcp", "delay": 60, "timeout": 30, "max_retries": 5},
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

func (c *Cloud) listPools(r *call) reply {
	e, refused := c.find(r, loadBalancers)
	if refused != nil {
		return refused.reply()
	}
	return respond(http.StatusOK, document{"pools": each(e.balancer.pools, c.describePool)})
}

func (c *Cloud) getPool(_ *call, p *pool) reply {
	return reply{status: http.StatusOK, body: c.encode(c.describePool(p))}
}

func (c *Cloud) withPool(serve func(*call, *pool) reply) handler {
	return func(r *call) reply {
		e, refused := c.find(r, loadBalancers)
		if refused != nil {
			return refused.reply()
		}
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
	}
}
