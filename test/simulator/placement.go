package simulator

import (
	"cmp"
	"slices"
)

// DedicatedHostGroup is a set of dedicated hosts in one zone.
type DedicatedHostGroup struct {
	ID, CRN, Name, ResourceGroupID string
	// Zone is the region's first if empty.
	Zone string
	// Profiles are those that it takes: all that exist so far, if empty.
	Profiles []string
}

// DedicatedHost is a hypervisor of the account's own.
type DedicatedHost struct {
	ID, CRN, Name, ResourceGroupID string
	// GroupID decides the zone and profiles. If empty, a group is made from them.
	GroupID  string
	Zone     string
	Profiles []string
	// PlacementDisabled refuses new instances.
	PlacementDisabled bool
}

// PlacementGroup spreads instances. One too many fails to start.
type PlacementGroup struct {
	ID, CRN, Name, ResourceGroupID string
	// Strategy is host_spread (12 instances) if empty, or power_spread (4).
	Strategy string
}

// Reservation is capacity set aside for a profile in a zone.
type Reservation struct {
	ID, CRN, Name, ResourceGroupID string
	// Zone is the region's first if empty.
	Zone    string
	Profile string
	// Capacity is 100 if zero.
	Capacity int
	// Status is "active" if empty.
	Status string
	// Automatic reservations are used by servers that do not name them.
	Automatic bool
}

// placement is what a placement target demands.
type placement struct {
	profiles []string
	disabled bool
	hostIDs  []string
	// room is the size of a placement group.
	room int
}

// AddDedicatedHostGroup adds a group that has no hosts yet.
func (c *Cloud) AddDedicatedHostGroup(group DedicatedHostGroup) DedicatedHostGroup {
	defer c.lock()()
	return c.addHostGroup(group)
}

func (c *Cloud) addHostGroup(group DedicatedHostGroup) DedicatedHostGroup {
	group.Zone = cmp.Or(group.Zone, c.Zones()[0])
	if len(group.Profiles) == 0 {
		group.Profiles = each(c.profilesOf(Virtual), func(p Profile) string { return p.Name })
	}
	demands := &placement{profiles: slices.Clone(group.Profiles)}
	e := c.add(&entry{kind: hostGroups, id: group.ID, name: group.Name, groupID: group.ResourceGroupID, zone: group.Zone, placement: demands})
	e.render = func() document {
		return document{
			"class": "bx2", "family": "balanced", "dedicated_hosts": c.referToAll(dedicatedHosts, demands.hostIDs),
			"supported_instance_profiles": each(demands.profiles, c.profileReference),
		}
	}
	group.ID, group.CRN, group.Name, group.ResourceGroupID = e.identify()
	return group
}

// AddDedicatedHost adds a host.
func (c *Cloud) AddDedicatedHost(host DedicatedHost) DedicatedHost {
	defer c.lock()()
	if host.GroupID == "" {
		host.GroupID = c.addHostGroup(DedicatedHostGroup{ResourceGroupID: host.ResourceGroupID, Zone: host.Zone, Profiles: host.Profiles}).ID
	}
	group := c.seeded(hostGroups, host.GroupID)
	host.Zone, host.Profiles = group.zone, slices.Clone(group.placement.profiles)
	e := c.add(&entry{
		kind: dedicatedHosts, id: host.ID, name: host.Name, groupID: cmp.Or(host.ResourceGroupID, group.groupID), zone: host.Zone,
		placement: &placement{profiles: group.placement.profiles, disabled: host.PlacementDisabled},
	})
	e.fields["dedicated_host_group.id"] = group.id
	group.placement.hostIDs = append(group.placement.hostIDs, e.id)
	e.render = func() document {
		vcpu := document{"architecture": "amd64", "count": 152, "manufacturer": "intel"}
		guests := c.serversWhere(func(s *server) bool { return s.DedicatedHostID == e.id })
		return document{
			"group": c.reference(group), "state": "available", "lifecycle_state": "stable", "provisionable": true,
			"instance_placement_enabled": !host.PlacementDisabled, "socket_count": 4, "disks": none{},
			"instances": each(guests, func(s *server) reference { return c.reference(s.entry) }),
			"vcpu":      vcpu, "available_vcpu": vcpu, "memory": 608, "available_memory": 608,
			"numa":                        document{"count": 2, "nodes": none{}},
			"profile":                     reference{Href: c.href("dedicated_host/profiles/bx2-host-152x608"), Name: "bx2-host-152x608"},
			"supported_instance_profiles": each(e.placement.profiles, c.profileReference),
		}
	}
	host.ID, host.CRN, host.Name, host.ResourceGroupID = e.identify()
	return host
}

// AddPlacementGroup adds a placement group.
func (c *Cloud) AddPlacementGroup(group PlacementGroup) PlacementGroup {
	defer c.lock()()
	group.Strategy = cmp.Or(group.Strategy, "host_spread")
	room := 12
	if group.Strategy == "power_spread" {
		room = 4
	}
	e := c.add(&entry{kind: placementGroups, id: group.ID, name: group.Name, groupID: group.ResourceGroupID, placement: &placement{room: room}})
	e.render = func() document { return document{"lifecycle_state": "stable", "strategy": group.Strategy} }
	group.ID, group.CRN, group.Name, group.ResourceGroupID = e.identify()
	return group
}

// AddReservation adds a reservation.
func (c *Cloud) AddReservation(r Reservation) Reservation {
	defer c.lock()()
	r.Zone, r.Capacity, r.Status = cmp.Or(r.Zone, c.Zones()[0]), cmp.Or(r.Capacity, 100), cmp.Or(r.Status, "active")
	c.seededProfile(r.Profile)
	profile := c.profileReference(r.Profile)
	policy := "restricted"
	if r.Automatic {
		policy = "automatic"
	}
	e := c.add(&entry{kind: reservations, id: r.ID, name: r.Name, groupID: r.ResourceGroupID, zone: r.Zone, reservation: &r})
	e.fields["affinity_policy"], e.fields["profile.resource_type"] = policy, profile.ResourceType
	e.render = func() document {
		used := c.reservationUse(e)
		return document{
			"affinity_policy": policy, "lifecycle_state": "stable", "profile": profile, "status": r.Status, "status_reasons": none{},
			"capacity": document{"status": "allocated", "total": r.Capacity, "allocated": r.Capacity, "used": used, "available": r.Capacity - used},
		}
	}
	r.ID, r.CRN, r.Name, r.ResourceGroupID = e.identify()
	return r
}

func (c *Cloud) reservationUse(e *entry) int {
	return len(c.serversWhere(func(s *server) bool { return s.ReservationID == e.id }))
}
