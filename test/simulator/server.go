package simulator

import (
	"iter"
	"slices"
	"time"
)

// Kind tells virtual servers from bare metal ones.
type Kind string

// The kinds of server.
const (
	Virtual   Kind = "virtual"
	BareMetal Kind = "bare metal"
)

func (k Kind) collection() collection {
	if k == BareMetal {
		return bareMetalServers
	}
	return instances
}

// Status is the state of a server.
type Status string

// The statuses. Deleted is not the cloud's: it appears only in History.
const (
	Pending  Status = "pending"
	Starting Status = "starting"
	Running  Status = "running"
	Stopping Status = "stopping"
	Stopped  Status = "stopped"
	Deleting Status = "deleting"
	Failed   Status = "failed"
	Deleted  Status = "deleted"
)

// Unassigned is the address of an interface that has none yet.
const Unassigned = "0.0.0.0"

// Server is a snapshot of a server, with the cloud's defaults filled in. Treat
// what its slices and pointers lead to as read-only.
type Server struct {
	ID, CRN, Name string
	Kind          Kind
	Status        Status
	// StatusReason is a code such as cannot_start_capacity, or empty.
	StatusReason string
	// Suspended servers are stopped, and refuse every change.
	Suspended bool
	Quirks

	AccountID, ResourceGroupID, VPCID, Zone string
	Profile, ImageID, UserData              string
	// Address is that of the primary interface, and Unassigned at first.
	Address string
	// Interfaces start with the primary one, and Volumes with the boot volume.
	Interfaces []Interface
	Volumes    []Volume
	KeyIDs     []string
	Tags       []string

	// PlacementTargetID is a placement group, a dedicated host or a host group.
	PlacementTargetID, DedicatedHostID         string
	ReservationPolicy, ReservationID           string
	AvailabilityClass, Preemption, HostFailure string
	ConfidentialComputeMode                    string
	SecureBoot                                 bool
	MetadataService                            MetadataService
	CatalogVersionCRN, CatalogPlanCRN          string
	// Request is zero for a seeded server.
	Request ServerRequest

	// RunningAt is when it first ran, DeletingAt when its deletion was last
	// accepted and DeletedAt when it went. Each is zero until then.
	CreatedAt, RunningAt, DeletingAt, DeletedAt time.Time
}

// MetadataService is the configuration of a server's metadata service.
type MetadataService struct {
	Enabled          bool
	Protocol         string
	ResponseHopLimit int64
}

// Quirks make one server behave unlike the others.
type Quirks struct {
	// NeverReachesMCS is the DHCP fault: the guest has no lease, and nothing in
	// the API shows it.
	NeverReachesMCS bool
	// BootTime and DeleteTime override the settings, unless they are zero.
	BootTime, DeleteTime time.Duration
	// HoldBoot keeps it starting, and HoldDelete deleting, until cleared.
	HoldBoot, HoldDelete bool
	// HoldPending keeps it pending until cleared.
	HoldPending bool
	// FailBoot is the status reason with which it fails instead of starting.
	FailBoot string
	// FailBootAs is the status in which it then stays, and Failed if empty. IBM
	// does not say which it is, and it could be Stopped, Starting or Pending.
	FailBootAs Status
	// FailDeletes is how many deletions are still to end in failed.
	FailDeletes int
	// IgnoreSoftStop is a bare metal system that does not shut down when asked.
	IgnoreSoftStop bool
	// Unlisted leaves it out of lists. It can still be read by id.
	Unlisted bool
}

type server struct {
	// Server lacks the name, status, addresses and tags, which snapshot adds.
	Server
	entry   *entry
	profile Profile
	// states are kept for reads that lag, oldest first.
	states []*state
	// began and takes time the boot, stop or deletion that is under way.
	began time.Time
	takes time.Duration
	// poweringOff is a stop under way on bare metal, which has no status for it.
	poweringOff bool
	// plan counts changes of course, to void the steps scheduled before them.
	plan int
	// floating is the floating IP of the primary interface, if it has one.
	floating *entry
	// passed counts the steps that the guest has taken towards joining.
	passed  int
	console console
}

// state is the part of a server that changes.
type state struct {
	since     time.Time
	name      string
	status    Status
	reason    string
	addressed bool
	suspended bool
	// reply is the server as JSON, kept because lists ask again and again.
	reply []byte
}

func (s *server) current() *state { return s.states[len(s.states)-1] }
func (s *server) status() Status  { return s.current().status }

func (s *server) stateAt(t time.Time) *state {
	for _, st := range slices.Backward(s.states) {
		if !st.since.After(t) {
			return st
		}
	}
	return nil
}

func (s *server) forgetReplies() {
	for _, st := range s.states {
		st.reply = nil
	}
}

func (c *Cloud) change(s *server, edit func(*state)) {
	s.forgetReplies()
	next := *s.current()
	next.since = c.now
	edit(&next)
	s.states = append(s.states, &next)
}

func (st *state) address(nic Interface) string {
	if !st.addressed || nic.Address == "" {
		return Unassigned
	}
	return nic.Address
}

func (s *server) snapshot() Server {
	snapshot, st := s.Server, s.current()
	snapshot.Name, snapshot.Status, snapshot.StatusReason, snapshot.Suspended = st.name, st.status, st.reason, st.suspended
	snapshot.Interfaces = each(s.Interfaces, func(nic Interface) Interface {
		nic.Address = st.address(nic)
		return nic
	})
	snapshot.Address, snapshot.Tags = snapshot.Interfaces[0].Address, s.entry.tagNames()
	return snapshot
}

// allServers yields every server that there has ever been.
func (c *Cloud) allServers() iter.Seq[*server] {
	return func(yield func(*server) bool) {
		for _, kind := range []collection{instances, bareMetalServers} {
			for _, e := range c.collections[kind] {
				if !yield(e.server) {
					return
				}
			}
		}
	}
}

// serversWhere returns the servers that exist and are wanted.
func (c *Cloud) serversWhere(wanted func(*server) bool) (found []*server) {
	for s := range c.allServers() {
		if !s.entry.removed && wanted(s) {
			found = append(found, s)
		}
	}
	return found
}

func snapshots(servers []*server) []Server {
	slices.SortFunc(servers, func(a, b *server) int { return a.entry.sequence - b.entry.sequence })
	return each(servers, (*server).snapshot)
}

// Servers returns the servers that exist, deleting ones too, in order of creation.
func (c *Cloud) Servers() []Server {
	defer c.lock()()
	return snapshots(c.serversWhere(func(*server) bool { return true }))
}

// History returns every server that there has ever been, in order of creation.
func (c *Cloud) History() []Server {
	defer c.lock()()
	return snapshots(slices.Collect(c.allServers()))
}

// Server returns the existing server with this id, or the newest with this name.
func (c *Cloud) Server(idOrName string) (Server, bool) {
	defer c.lock()()
	if s := c.findServer(idOrName); s != nil {
		return s.snapshot(), true
	}
	return Server{}, false
}

func (c *Cloud) findServer(idOrName string) (newest *server) {
	if e := c.entries[idOrName]; e != nil {
		return e.server
	}
	for _, s := range c.serversWhere(func(s *server) bool { return s.entry.name == idOrName }) {
		if newest == nil || s.entry.sequence > newest.entry.sequence {
			newest = s
		}
	}
	return newest
}

func (c *Cloud) seededServer(idOrName string) *server {
	s := c.findServer(idOrName)
	if s == nil {
		badSeed("no server has the id or name %q", idOrName)
	}
	return s
}
