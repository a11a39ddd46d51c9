package simulator

import (
	"maps"
	"strings"
)

// describeServer renders a server in one of its states.
func (c *Cloud) describeServer(s *server, st *state) []byte {
	if st.reply != nil {
		return st.reply
	}
	d := document{
		"profile": c.profileReference(s.Profile), "memory": s.profile.MemoryGiB.value, "bandwidth": 8000,
		"enable_secure_boot": s.SecureBoot, "disks": none{},
	}
	c.describeStatus(d, s, st)
	c.describeNetwork(d, s, st)
	affinity := document{"policy": s.ReservationPolicy, "pool": none{}}
	if s.ReservationID != "" {
		d["reservation"] = c.referTo(reservations, s.ReservationID)
	}
	if s.ReservationPolicy == "manual" {
		affinity["pool"] = c.referToAll(reservations, []string{s.ReservationID})
	}
	d["reservation_affinity"] = affinity
	if s.Kind == BareMetal {
		c.describeBareMetal(d, s)
	} else {
		c.describeInstance(d, s, st)
	}
	st.reply = c.describe(s.entry, st.name, d)
	return st.reply
}

func (c *Cloud) describeStatus(d document, s *server, st *state) {
	lifecycle, health := "stable", "ok"
	switch st.status {
	case Pending, Deleting, Failed:
		lifecycle, health = string(st.status), "inapplicable"
	case Starting:
		if s.RunningAt.IsZero() || !s.RunningAt.Before(st.since) {
			lifecycle, health = "pending", "inapplicable"
		}
	default:
	}
	d["status"], d["lifecycle_state"], d["health_state"] = st.status, lifecycle, health
	d["status_reasons"], d["lifecycle_reasons"], d["health_reasons"] = none{}, none{}, none{}
	switch {
	case st.reason != "":
		d["status_reasons"] = []document{{"code": st.reason, "message": reasonMessage(st.reason)}}
	case st.status == Failed:
		d["lifecycle_reasons"] = []document{{"code": "internal_error", "message": reasonMessage("internal_error")}}
	}
	if st.suspended {
		const code = "resource_suspended_by_provider"
		d["lifecycle_state"], d["health_state"] = "suspended", "inapplicable"
		d["lifecycle_reasons"] = []document{{"code": code, "message": reasonMessage(code)}}
	}
	if c.settings.UnknownEnums {
		d["health_state"] = "under_observation"
		if st.status == Pending {
			d["status"], d["lifecycle_state"] = "queued", "scheduling"
		}
	}
}

func reasonMessage(code string) string {
	switch code {
	case "cannot_start_capacity":
		return "Insufficient capacity within the selected zone."
	case "cannot_start_placement_group":
		return "There is no room within the placement group."
	case "encryption_key_deleted":
		return "The root key of the boot volume was deleted."
	case "resource_suspended_by_provider":
		return "The resource has been suspended. Contact IBM support with the CRN for next steps."
	case "stopped_by_preemption":
		return "The instance was preempted."
	}
	return "The server reported: " + strings.ReplaceAll(code, "_", " ") + "."
}

func (c *Cloud) describeNetwork(d document, s *server, st *state) {
	// Classic interfaces are always shown, as a mirror of any attachments.
	parts := []string{"network_interface"}
	d["network_attachments"] = none{}
	if s.Interfaces[0].Virtual.ID != "" {
		parts = append(parts, "network_attachment")
	}
	for _, part := range parts {
		described := each(s.Interfaces, func(nic Interface) document { return c.describeInterface(s, st, nic, part) })
		d["primary_"+part], d[part+"s"] = described[0], described
	}
}

func (c *Cloud) describeInterface(s *server, st *state, nic Interface, part string) document {
	d := document{
		"id": nic.ID, "name": nic.Name, "href": c.reference(s.entry).Href + "/" + part + "s/" + nic.ID, "resource_type": part,
		"primary_ip": c.describeAddress(st, nic), "subnet": c.referTo(subnets, nic.SubnetID),
	}
	if part == "network_attachment" {
		d["resource_type"] = string(s.entry.kind) + "_" + part
		d["virtual_network_interface"] = c.referTo(virtualInterfaces, nic.Virtual.ID)
	}
	return d
}

func (c *Cloud) describeAddress(st *state, nic Interface) document {
	return describeReservedIP(c.href("subnets/"+nic.SubnetID), "0727"+nic.ID[4:], nic.Name, st.address(nic))
}

func describeReservedIP(subnetHref, id, name, address string) document {
	return document{"address": address, "id": id, "name": name, "resource_type": "subnet_reserved_ip", "href": subnetHref + "/reserved_ips/" + id}
}

func (c *Cloud) describeVolumeAttachment(s *server, v Volume) document {
	return document{
		"id": v.attachmentID, "name": v.attachmentName, "href": c.reference(s.entry).Href + "/volume_attachments/" + v.attachmentID,
		"device": document{"id": v.attachmentID + "-disk"}, "volume": c.referTo(volumes, v.ID),
	}
}

func (c *Cloud) describeInstance(d document, s *server, st *state) {
	attachments := each(s.Volumes, func(v Volume) document {
		attachment := c.describeVolumeAttachment(s, v)
		if st.status == Pending {
			delete(attachment, "volume")
			delete(attachment, "device")
		}
		return attachment
	})
	metadata, p := s.MetadataService, s.profile
	maps.Copy(d, document{
		"boot_volume_attachment": attachments[0], "volume_attachments": attachments,
		"availability":              document{"class": s.AvailabilityClass},
		"availability_policy":       document{"host_failure": s.HostFailure, "preemption": s.Preemption},
		"metadata_service":          document{"enabled": metadata.Enabled, "protocol": metadata.Protocol, "response_hop_limit": metadata.ResponseHopLimit},
		"vcpu":                      document{"architecture": p.Architecture, "count": p.VCPUs.value, "manufacturer": "intel", "percentage": 100},
		"confidential_compute_mode": s.ConfidentialComputeMode, "startable": !st.suspended, "numa_count": 1, "threads_per_core": 2,
		"total_network_bandwidth": 6000, "total_volume_bandwidth": 2000, "volume_bandwidth_qos_mode": "weighted",
		"cluster_network_attachments": none{}, "software_attachments": none{},
	})
	if s.ImageID != "" {
		d["image"] = c.referTo(images, s.ImageID)
	}
	if p.GPUs.value > 0 {
		d["gpu"] = document{"count": p.GPUs.value, "manufacturer": p.GPUManufacturer, "model": p.GPUModel, "memory": p.GPUs.value * gpuMemoryGiB}
	}
	if s.PlacementTargetID != "" {
		d["placement_target"] = c.referTo(placementGroups, s.PlacementTargetID)
	}
	if s.DedicatedHostID != "" {
		d["dedicated_host"] = c.referTo(dedicatedHosts, s.DedicatedHostID)
	}
	if s.CatalogVersionCRN != "" {
		offering := document{"version": document{"crn": s.CatalogVersionCRN}}
		if s.CatalogPlanCRN != "" {
			offering["plan"] = document{"crn": s.CatalogPlanCRN}
		}
		d["catalog_offering"] = offering
	}
}

func (c *Cloud) describeBareMetal(d document, s *server) {
	disk := reference{ID: s.ID + "-0", Name: "boot", Href: c.reference(s.entry).Href + "/disks/" + s.ID + "-0", ResourceType: "bare_metal_server_disk"}
	maps.Copy(d, document{
		"boot_target": disk, "firmware": document{"update": "none"},
		"cpu":                     document{"architecture": s.profile.Architecture, "core_count": s.profile.Cores.value, "socket_count": 2, "threads_per_core": 2},
		"metadata_service":        document{"enabled": s.MetadataService.Enabled, "protocol": s.MetadataService.Protocol},
		"trusted_platform_module": document{"enabled": false, "mode": "disabled", "supported_modes": []string{"disabled", "tpm_2"}},
	})
}
