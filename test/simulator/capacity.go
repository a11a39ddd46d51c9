package simulator

import (
	"cmp"
	"net/http"
	"slices"

	"k8s.io/utils/ptr"
)

func (l *launch) checkPlacement() *refusal {
	const field = "placement_target"
	if l.request.PlacementTarget == nil {
		return nil
	}
	target, refused := l.resolve(field, l.request.PlacementTarget, placementGroups, dedicatedHosts, hostGroups)
	if refused != nil {
		return refused
	}
	l.PlacementTargetID = target.id
	switch {
	case target.kind == placementGroups:
	case l.AvailabilityClass == "spot":
		return badField(field, "a spot instance cannot use a %s.", target.kind.noun())
	case target.zone != l.Zone:
		return badField(field, "it is in zone %s, not %s.", target.zone, l.Zone)
	case !slices.Contains(target.placement.profiles, l.Profile):
		return badField(field, "it does not support profile %s.", l.Profile)
	case target.placement.disabled:
		return badField(field, "instance placement is disabled.")
	case target.kind == dedicatedHosts:
		l.DedicatedHostID = target.id
	default:
		for _, id := range target.placement.hostIDs {
			if host := l.cloud.entries[id]; host != nil && !host.placement.disabled {
				l.DedicatedHostID = id
			}
		}
	}
	return nil
}

func (l *launch) checkReservation() *refusal {
	const field = "reservation_affinity"
	affinity := ptr.Deref(l.request.ReservationAffinity, ReservationAffinityRequest{})
	restricted := l.PlacementTargetID != "" || l.AvailabilityClass == "spot"
	byDefault := "automatic"
	if len(affinity.Pool) > 0 {
		byDefault = "manual"
	} else if restricted {
		byDefault = "disabled"
	}
	l.ReservationPolicy = ptr.Deref(affinity.Policy, byDefault)
	switch {
	case restricted && l.ReservationPolicy != "disabled":
		return badField(field+".policy", "it must be disabled for a spot instance, and with a placement_target.")
	case l.ReservationPolicy == "manual" && len(affinity.Pool) != 1, l.ReservationPolicy != "manual" && len(affinity.Pool) > 0:
		return badField(field+".pool", "it must hold one reservation if the policy is manual, and none otherwise.")
	case l.ReservationPolicy == "manual":
		e, refused := l.resolve(field+".pool", &affinity.Pool[0], reservations)
		if refused != nil {
			return refused
		}
		if why := l.cannotUse(e); why != "" {
			return badField(field+".pool", "the reservation %s.", why)
		}
		l.ReservationID = e.id
	case l.ReservationPolicy == "automatic":
		for _, e := range l.cloud.live(reservations) {
			if e.reservation.Automatic && e.account == l.AccountID && l.cannotUse(e) == "" {
				l.ReservationID = e.id
			}
		}
	}
	return checkEnum(field+".policy", affinity.Policy, "automatic", "disabled", "manual")
}

// cannotUse says why a reservation is of no use to the server, if it is not.
func (l *launch) cannotUse(e *entry) string {
	switch r := e.reservation; {
	case r.Status != "active":
		return "is " + r.Status
	case r.Zone != l.Zone || r.Profile != l.Profile:
		return "is for profile " + r.Profile + " in zone " + r.Zone
	case l.cloud.reservationUse(e) >= r.Capacity:
		return "has no available capacity"
	}
	return ""
}

// obstacle is the reason for which an accepted server will not start, if any.
func (l *launch) obstacle() string {
	c := l.cloud
	target := c.entries[l.PlacementTargetID]
	if target != nil && target.kind == placementGroups {
		placed := c.serversWhere(func(s *server) bool { return s.PlacementTargetID == target.id && s.FailBoot == "" })
		if len(placed) >= target.placement.room {
			return "cannot_start_placement_group"
		}
	}
	short := slices.ContainsFunc(c.shortages, func(s *shortage) bool {
		return cmp.Or(s.zone, l.Zone) == l.Zone && cmp.Or(s.profile, l.Profile) == l.Profile
	})
	hostless := target != nil && target.kind == hostGroups
	if (short || hostless) && l.DedicatedHostID == "" && l.ReservationID == "" {
		return "cannot_start_capacity"
	}
	return ""
}

func (l *launch) checkQuotas() *refusal {
	limits := l.cloud.settings.Quotas
	if limits == (Quotas{}) {
		return nil
	}
	var used, wanted Quotas
	for _, s := range l.cloud.serversWhere(func(s *server) bool { return s.AccountID == l.AccountID }) {
		used.count(s)
	}
	for _, e := range l.cloud.live(volumes) {
		if e.account == l.AccountID {
			used.Volumes++
		}
	}
	wanted.count(l.server)
	refused := cmp.Or(
		overQuota("spot vCPU", used.SpotVCPUs, wanted.SpotVCPUs, limits.SpotVCPUs),
		overQuota("instance storage", used.InstanceStorageGB, wanted.InstanceStorageGB, limits.InstanceStorageGB),
		overQuota("vCPU", used.VCPUs, wanted.VCPUs, limits.VCPUs),
		overQuota("memory", used.MemoryGiB, wanted.MemoryGiB, limits.MemoryGiB),
		overQuota("GPU", used.GPUs, wanted.GPUs, limits.GPUs),
		overQuota("volume", used.Volumes, int64(len(l.Volumes)), limits.Volumes),
		overQuota("bare metal server", used.BareMetalServers, wanted.BareMetalServers, limits.BareMetalServers),
	)
	if refused != nil {
		refused.code = cmp.Or(l.cloud.settings.QuotaCode, refused.code)
	}
	return refused
}

func (q *Quotas) count(s *server) {
	switch {
	case s.Kind == BareMetal:
		q.BareMetalServers++
		return
	case s.DedicatedHostID != "":
		return
	case s.AvailabilityClass == "spot":
		q.SpotVCPUs += s.profile.VCPUs.value
	default:
		q.VCPUs += s.profile.VCPUs.value
	}
	q.InstanceStorageGB += s.profile.Disks * s.profile.DiskSizeGB
	q.MemoryGiB += s.profile.MemoryGiB.value
	q.GPUs += s.profile.GPUs.value
}

func overQuota(what string, used, wanted, limit int64) *refusal {
	if limit == 0 || wanted == 0 || used+wanted <= limit {
		return nil
	}
	return refuse(http.StatusBadRequest, "over_quota",
		"The request would exceed the %s quota, and put the account over quota. Allocated: %d, Requested: %d, Quota: %d", what, used, wanted, limit)
}
