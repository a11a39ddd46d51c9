package simulator

import (
	"cmp"
	"net/http"
	"slices"
)

// Quantity is a number in a profile. The zero value is a number left out.
type Quantity struct {
	kind              string
	value             int64
	least, most, step int64
	values            []int64
}

// Fixed is a quantity that cannot be chosen.
func Fixed(value int64) Quantity { return Quantity{kind: "fixed", value: value} }

// Range is a quantity between two bounds.
func Range(byDefault, least, most, step int64) Quantity {
	return Quantity{kind: "range", value: byDefault, least: least, most: most, step: step}
}

// Enum is a quantity that is one of some values.
func Enum(byDefault int64, values ...int64) Quantity {
	return Quantity{kind: "enum", value: byDefault, values: values}
}

// Dependent is a quantity for which the profile states no number.
func Dependent() Quantity { return Quantity{kind: "dependent"} }

func (q Quantity) describe() document {
	switch q.kind {
	case "fixed":
		return document{"type": q.kind, "value": q.value}
	case "range":
		return document{"type": q.kind, "default": q.value, "min": q.least, "max": q.most, "step": q.step}
	case "enum":
		return document{"type": q.kind, "default": q.value, "values": q.values}
	}
	return document{"type": "dependent"}
}

// Profile is a size of server. In each list of choices the first is the default.
type Profile struct {
	Name string
	// Kind is Virtual if empty.
	Kind Kind
	// VCPUs are those of a virtual server, and Cores those of a bare metal one.
	VCPUs, Cores, MemoryGiB, GPUs Quantity
	// GPUManufacturer is nvidia if empty, and Architecture is amd64.
	GPUManufacturer, GPUModel, Architecture string
	// Zones are all of the region's if empty.
	Zones []string
	// AvailabilityClasses is only "standard" if empty.
	AvailabilityClasses []string
	// ConfidentialComputeModes is only "disabled" if empty.
	ConfidentialComputeModes []string
	// SecureBootModes is false and true if empty.
	SecureBootModes []bool
	// MaxInterfaces is, if zero, 5, 10 or 15 according to size.
	MaxInterfaces int64
	// Withdrawn profiles are listed, but take no new servers.
	Withdrawn bool
	// Previous profiles are of an earlier generation, and still take new servers.
	Previous bool
	// Family is "balanced" if empty.
	Family string
	// Disks is the number of local disks, and DiskSizeGB the size of each.
	Disks, DiskSizeGB int64
}

// AddProfile adds a profile, or replaces the one of that name.
func (c *Cloud) AddProfile(p Profile) Profile {
	defer c.lock()()
	p.Kind, p.Architecture = cmp.Or(p.Kind, Virtual), cmp.Or(p.Architecture, "amd64")
	p.GPUManufacturer, p.Zones = cmp.Or(p.GPUManufacturer, "nvidia"), c.zonesOrAll(p.Zones)
	p.AvailabilityClasses = orElse(p.AvailabilityClasses, "standard")
	p.ConfidentialComputeModes = orElse(p.ConfidentialComputeModes, "disabled")
	p.SecureBootModes = orElse(p.SecureBootModes, false, true)
	switch vcpus := p.VCPUs.value + 2*p.Cores.value; {
	case p.MaxInterfaces > 0:
	case vcpus <= 16:
		p.MaxInterfaces = 5
	case vcpus <= 48:
		p.MaxInterfaces = 10
	default:
		p.MaxInterfaces = 15
	}
	c.profiles = append(slices.DeleteFunc(c.profiles, func(old Profile) bool { return old.Name == p.Name }), p)
	return p
}

func orElse[T any](list []T, fallback ...T) []T {
	if len(list) == 0 {
		return fallback
	}
	return slices.Clone(list)
}

func (c *Cloud) profile(name string) (Profile, bool) {
	if i := slices.IndexFunc(c.profiles, func(p Profile) bool { return p.Name == name }); i >= 0 {
		return c.profiles[i], true
	}
	return Profile{}, false
}

func (c *Cloud) seededProfile(name string) Profile {
	p, ok := c.profile(name)
	if !ok {
		badSeed("no profile %q", name)
	}
	return p
}

func (c *Cloud) profilesOf(kind Kind) []Profile {
	return slices.DeleteFunc(slices.Clone(c.profiles), func(p Profile) bool { return p.Kind != kind })
}

func (c *Cloud) profileReference(name string) reference {
	p, _ := c.profile(name)
	owner := string(p.Kind.collection())
	return reference{Href: c.href(owner + "/profiles/" + name), Name: name, ResourceType: owner + "_profile"}
}

func (c *Cloud) getProfile(kind Kind) handler {
	return func(r *call) reply {
		p, ok := c.profile(r.PathValue("name"))
		if !ok || p.Kind != kind {
			return notFound("profile").reply()
		}
		return reply{status: http.StatusOK, body: c.encode(c.describeProfile(r, p))}
	}
}

func (c *Cloud) listProfiles(kind Kind) handler {
	return func(r *call) reply {
		if kind == Virtual && r.query.Get("version") < "2026-04-07" {
			return respond(http.StatusOK, document{"profiles": each(c.profilesOf(kind), func(p Profile) document { return c.describeProfile(r, p) })})
		}
		var positions []int
		for i := range c.profiles {
			if c.profiles[i].Kind == kind {
				positions = append(positions, i)
			}
		}
		return page(c, r, positions, func(i int) int { return i }, func(i int) []byte { return c.encode(c.describeProfile(r, c.profiles[i])) })
	}
}

func choice[T any](values ...T) document {
	return document{"type": "enum", "default": values[0], "values": values}
}

func constant[T any](value T) document { return document{"type": "fixed", "value": value} }

func (p Profile) describeDisks() []document {
	if p.Disks == 0 {
		return []document{}
	}
	link := "virtio_blk"
	if p.Kind == BareMetal {
		link = "sata"
	}
	return []document{{"quantity": constant(p.Disks), "size": constant(p.DiskSizeGB), "supported_interface_types": choice(link)}}
}

func (c *Cloud) describeProfile(r *call, p Profile) document {
	ref := c.profileReference(p.Name)
	interfaces := document{"type": "range", "min": 1, "max": p.MaxInterfaces}
	d := document{
		"name": p.Name, "href": ref.Href, "resource_type": ref.ResourceType, "family": cmp.Or(p.Family, "balanced"),
		"memory": p.MemoryGiB.describe(), "bandwidth": constant(8000), "disks": p.describeDisks(),
		"network_interface_count": interfaces, "network_attachment_count": interfaces,
		"os_architecture": choice(p.Architecture), "zones": each(p.Zones, c.zoneReference),
		"reservation_terms": document{"type": "enum", "values": []string{"one_year", "three_year"}},
	}
	if p.Kind == BareMetal {
		d["cpu_architecture"], d["cpu_core_count"], d["cpu_socket_count"] = constant(p.Architecture), p.Cores.describe(), constant(2)
		d["console_types"] = document{"type": "enum", "values": []string{"serial", "vnc"}}
		d["supported_trusted_platform_module_modes"] = choice("disabled", "tpm_2")
		d["virtual_network_interfaces_supported"] = constant(true)
		return d
	}

	vcpus := p.VCPUs
	if vcpus.kind == "fixed" && r.query.Get("version") >= "2026-09-01" {
		vcpus = Enum(vcpus.value, vcpus.value)
	}
	d["vcpu_count"], d["supported_vcpu_count"] = vcpus.describe(), document{"type": "enum", "values": orElse(vcpus.values, vcpus.value)}
	d["vcpu_architecture"], d["vcpu_manufacturer"] = constant(p.Architecture), constant("intel")
	d["vcpu_percentage"], d["vcpu_burst_limit"], d["threads_per_core"] = choice(100), constant(100), choice(2, 1)
	d["status"], d["port_speed"], d["network_bandwidth_mode"] = "current", constant(25000), constant("divided")
	if p.Previous {
		d["status"] = "previous"
	}
	d["total_volume_bandwidth"], d["volume_bandwidth_qos_modes"] = Range(2000, 500, 7500, 1).describe(), choice("weighted", "pooled")
	d["cluster_network_attachment_count"], d["supported_cluster_network_profiles"] = choice(0), none{}
	d["availability_class"], d["secure_boot_modes"] = choice(p.AvailabilityClasses...), choice(p.SecureBootModes...)
	if len(p.AvailabilityClasses) == 1 {
		d["availability_class"] = constant(p.AvailabilityClasses[0])
	}
	d["confidential_compute_modes"] = choice(p.ConfidentialComputeModes...)
	if p.Architecture == "s390x" {
		// The cloud omits the values here, though its own model requires them.
		d["confidential_compute_modes"] = document{"type": "enum", "default": "disabled"}
	}
	if p.GPUs.kind != "" {
		d["gpu_count"], d["gpu_memory"] = p.GPUs.describe(), constant(p.GPUs.value*gpuMemoryGiB)
		d["gpu_manufacturer"] = document{"type": "enum", "values": []string{p.GPUManufacturer}}
		d["gpu_model"] = document{"type": "enum", "values": []string{p.GPUModel}}
	}
	return d
}
