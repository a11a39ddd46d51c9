package simulator

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"
)

// ExistingServer is a server that was there before the test began.
type ExistingServer struct {
	ID, Name string
	// SubnetID decides the VPC and the zone. If it is empty, the first subnet of
	// VPCID is used.
	SubnetID, VPCID string
	// ResourceGroupID is the VPC's if empty.
	ResourceGroupID string
	// SecurityGroupIDs give way to the VPC's default group if none is in the VPC.
	SecurityGroupIDs []string
	// Profile decides the kind, and is bx2-4x16 if empty.
	Profile           string
	ImageID, UserData string
	// Status is Running if empty. A transient one moves on as usual from now.
	Status       Status
	StatusReason string
	// Address is the subnet's next if empty.
	Address string
	Age     time.Duration
	Tags    []string
	Spot    bool
	Quirks  Quirks
}

// AddServer adds a server without a create call.
func (c *Cloud) AddServer(seed ExistingServer) Server {
	defer c.lock()()
	for _, subnet := range c.collections[subnets] {
		if seed.SubnetID == "" && subnet.vpcID == seed.VPCID {
			seed.SubnetID = subnet.id
		}
	}
	subnet := c.seeded(subnets, seed.SubnetID)
	vpc := c.seeded(vpcs, subnet.vpcID)
	groups := slices.DeleteFunc(slices.Clone(seed.SecurityGroupIDs), func(id string) bool { return c.entries[id] == nil || c.entries[id].vpcID != vpc.id })
	s := &server{profile: c.seededProfile(cmp.Or(seed.Profile, "bx2-4x16"))}
	s.Server = Server{
		ID: seed.ID, Name: seed.Name, Kind: s.profile.Kind, Quirks: seed.Quirks, CreatedAt: c.now.Add(-seed.Age),
		ResourceGroupID: cmp.Or(seed.ResourceGroupID, vpc.groupID), VPCID: vpc.id, Zone: subnet.zone,
		Profile: s.profile.Name, ImageID: seed.ImageID, UserData: seed.UserData,
		Interfaces:        []Interface{{SubnetID: subnet.id, SecurityGroupIDs: orElse(groups, vpc.vpc.DefaultSecurityGroupID), Address: seed.Address}},
		ReservationPolicy: "automatic", AvailabilityClass: "standard", Preemption: "stop", HostFailure: "restart",
		ConfidentialComputeMode: "disabled", MetadataService: MetadataService{Protocol: "http", ResponseHopLimit: 1},
	}
	if seed.Spot {
		s.AvailabilityClass, s.Preemption, s.ReservationPolicy = "spot", "delete", "disabled"
	}
	if s.Kind == Virtual {
		s.Volumes = []Volume{{Boot: true, DeleteWithServer: true, Profile: generalPurpose, CapacityGiB: 100}}
	}
	if c.nameTaken(serverName{vpc.account, s.Kind, seed.Name}) {
		badSeed("the server name %q is taken", seed.Name)
	}
	c.install(s)
	c.attachTags(s.entry, seed.Tags, tagOptions{immediate: true})

	switch status := cmp.Or(seed.Status, Running); status {
	case Pending, Starting:
		c.beginBoot(s, status)
	default:
		first := s.current()
		first.status, first.reason, first.addressed = status, seed.StatusReason, true
		if status != Failed {
			s.RunningAt = s.CreatedAt
		}
		if status == Stopping {
			c.beginStop(s)
		}
		if status == Deleting {
			c.beginDelete(s, seed.StatusReason)
		}
	}
	return s.snapshot()
}

type quirkRule struct {
	count  int
	prefix string
	quirks Quirks
}

// Forever, as the count of NextServers, never runs out.
const Forever = -1

// NextServers gives quirks to the next count servers that are created with a
// name that has the prefix. A server takes the oldest rule that it matches.
func (c *Cloud) NextServers(count int, namePrefix string, quirks Quirks) (remove func()) {
	return addRule(c, &c.quirkRules, quirkRule{count, namePrefix, quirks})
}

// StickNext makes the next count servers with the prefix never reach the Machine
// Config Server.
func (c *Cloud) StickNext(count int, namePrefix string) (remove func()) {
	return c.NextServers(count, namePrefix, Quirks{NeverReachesMCS: true})
}

func (c *Cloud) quirksFor(name string) Quirks {
	for _, f := range c.quirkRules {
		if f.count != 0 && strings.HasPrefix(name, f.prefix) {
			f.count = max(Forever, f.count-1)
			return f.quirks
		}
	}
	return Quirks{}
}

type shortage struct{ zone, profile string }

// NoCapacity makes new servers of a profile in a zone fail, after their creation
// is accepted, unless they have a reservation or a dedicated host. An empty zone
// or profile stands for all.
func (c *Cloud) NoCapacity(zone, profile string) (restore func()) {
	return addRule(c, &c.shortages, shortage{zone, profile})
}

// control runs an action on a server, which must be in one of the statuses if
// any are given.
func (c *Cloud) control(idOrName string, action func(*server) error, from ...Status) error {
	defer c.lock()()
	s := c.findServer(idOrName)
	if s == nil {
		return fmt.Errorf("no server has the id or name %q", idOrName)
	}
	if len(from) > 0 && !slices.Contains(from, s.status()) {
		return fmt.Errorf("server %q is %s, and must be one of %v", idOrName, s.status(), from)
	}
	return action(s)
}

func infallible(action func(*server)) func(*server) error {
	return func(s *server) error {
		action(s)
		return nil
	}
}

// SetQuirks changes the quirks of a server, with effect on what is under way.
// The function must not call the Cloud.
func (c *Cloud) SetQuirks(idOrName string, change func(*Quirks)) error {
	return c.control(idOrName, infallible(func(s *server) {
		change(&s.Quirks)
		c.replan(s)
	}))
}

// RenameServer gives a server another name, which must be legal and free.
func (c *Cloud) RenameServer(idOrName, name string) error {
	return c.control(idOrName, func(s *server) error {
		wanted := serverName{s.AccountID, s.Kind, name}
		if !legalName.MatchString(name) || c.nameTaken(wanted) {
			return fmt.Errorf("the name %q is illegal or taken", name)
		}
		if old := (serverName{s.AccountID, s.Kind, s.entry.name}); c.nameOwners[old] == s {
			delete(c.nameOwners, old)
		}
		c.nameOwners[wanted], s.entry.name = s, name
		c.change(s, func(st *state) { st.name = name })
		return nil
	})
}

// StopServer stops a running server.
func (c *Cloud) StopServer(idOrName string) error {
	return c.control(idOrName, infallible(c.beginStop), Running)
}

// StartServer starts a stopped or failed server.
func (c *Cloud) StartServer(idOrName string) error {
	return c.control(idOrName, infallible(func(s *server) { c.beginBoot(s, Starting) }), Stopped, Failed)
}

// DeleteServer begins to delete a server, whatever its status.
func (c *Cloud) DeleteServer(idOrName string) error {
	return c.control(idOrName, infallible(func(s *server) {
		if s.status() != Deleting {
			c.beginDelete(s, "")
		}
	}))
}

// FailServer fails a server at once, with a reason such as cannot_start_compute.
func (c *Cloud) FailServer(idOrName, reason string) error {
	return c.control(idOrName, infallible(func(s *server) { c.enter(s, Failed, reason) }))
}

// StopServerFor stops a server at once, with a reason such as
// encryption_key_deleted or stopped_by_host_failure.
func (c *Cloud) StopServerFor(idOrName, reason string) error {
	return c.control(idOrName, infallible(func(s *server) { c.enter(s, Stopped, reason) }))
}

// SuspendServer powers a server off, and has the API refuse to start or delete it.
func (c *Cloud) SuspendServer(idOrName string) error {
	return c.control(idOrName, infallible(func(s *server) {
		c.change(s, func(st *state) { st.suspended = true })
		c.enter(s, Stopped, "")
	}))
}

// ReinstateServer ends a suspension. The server stays stopped.
func (c *Cloud) ReinstateServer(idOrName string) error {
	return c.control(idOrName, infallible(func(s *server) { c.change(s, func(st *state) { st.suspended = false }) }))
}

// PreemptServer stops or deletes a running spot instance, as its policy says.
func (c *Cloud) PreemptServer(idOrName string) error {
	const reason = "stopped_by_preemption"
	return c.control(idOrName, func(s *server) error {
		switch {
		case s.AvailabilityClass != "spot":
			return fmt.Errorf("server %q is not a spot instance", idOrName)
		case s.Preemption == "delete":
			c.beginDelete(s, reason)
		default:
			c.enter(s, Stopped, reason)
		}
		return nil
	}, Running)
}
