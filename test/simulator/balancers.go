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
	// SecurityGroupIDs may be empty, which allows everything.
	SecurityGroupIDs []string
}

// Pool is a pool of a balancer.
type Pool struct {
	ID, Name string
	// BalancerID and BalancerName are filled in.
	BalancerID, BalancerName string
	// Port is that of the pool's listener, if it has one.
	Port int64
	// HealthPort is where members are checked, if not on their own port.
	HealthPort int64
	// Algorithm is round_robin if empty. Only weighted_round_robin uses weights.
	Algorithm string
	// InstanceGroup names a group that manages the pool, so that every change of
	// members is a 409.
	InstanceGroup string
}

// Listener sends a port of a balancer to a pool, if it has one.
type Listener struct {
	// ID is invented if empty.
	ID, PoolID string
	Port       int64
}

// Member is a member of a pool. It has either an Address or a ServerID.
type Member struct {
	ID, Address, ServerID string
	Port, Weight          int64
	// Status and CreatedAt are filled in.
	Status    string
	CreatedAt time.Time
	// Health, if set, overrides what the health checks find.
	Health string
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
	entry               *entry
	network             bool
	pools               []*pool
	listeners           []Listener
	groupIDs, subnetIDs []string
	// appliances are the two machines that it runs on at present.
	appliances []host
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
	b := &balancer{network: seed.Network, groupIDs: slices.Clone(seed.SecurityGroupIDs), subnetIDs: slices.Clone(seed.SubnetIDs)}
	for i := range 2 {
		home := c.seeded(subnets, seed.SubnetIDs[i%len(seed.SubnetIDs)]).subnet
		b.appliances = append(b.appliances, host{subnet: home, address: home.takeHighest()})
	}
	public := []document{}
	if seed.Public {
		public = []document{{"address": c.publicAddress()}, {"address": c.publicAddress()}}
	}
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
		if p.Port != 0 {
			b.listeners = append(b.listeners, Listener{ID: "r006-" + c.uuid(), Port: p.Port, PoolID: p.ID})
		}
		return p
	})
	b.entry.render = func() document { return c.describeBalancer(b, public) }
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

// Listeners returns the present listeners of a balancer.
func (c *Cloud) Listeners(id string) []Listener {
	defer c.lock()()
	return slices.Clone(c.seeded(loadBalancers, id).balancer.listeners)
}

// SetListeners replaces the listeners of a balancer.
func (c *Cloud) SetListeners(id string, listeners ...Listener) (undo func()) {
	return replace(c, func() *[]Listener { return &c.seeded(loadBalancers, id).balancer.listeners }, func([]Listener) []Listener {
		return each(listeners, func(l Listener) Listener {
			l.ID = cmp.Or(l.ID, "r006-"+c.uuid())
			return l
		})
	})
}

// SetMemberHealth sets a member's Health: "ok", "faulted", "unknown" or nothing.
func (c *Cloud) SetMemberHealth(poolID, memberID, health string) (undo func()) {
	return replace(c, func() *string {
		members := c.seededPool(poolID).members
		i := slices.IndexFunc(members, func(m *Member) bool { return m.ID == memberID })
		if i < 0 {
			badSeed("no member with id %q", memberID)
		}
		return &members[i].Health
	}, func(string) string { return health })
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
