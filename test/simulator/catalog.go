package simulator

import (
	"fmt"
	"slices"
)

const (
	defaultProfile = "bxf-2x8"
	gpuMemoryGiB   = 24
)

// builtInProfiles are more than the largest page holds, as IBM's are. Their
// names and sizes follow IBM's. Which zones have them, which are of a previous
// generation and the sizes of their disks are only plausible.
func builtInProfiles(zones []string) []Profile {
	return slices.Concat(generalProfiles(), specialProfiles(zones))
}

func generalProfiles() (profiles []Profile) {
	second := []int64{2, 4, 8, 16, 32, 48, 64, 96, 128}
	third := []int64{2, 4, 8, 16, 24, 32, 48, 64, 96, 128, 176}
	flex := []int64{2, 4, 8, 16, 24, 32, 48, 64}
	for _, series := range []struct {
		prefix, family string
		sizes          []int64
		// memory and disk are for each core, which is two vCPUs.
		memory, disk int64
		spot         bool
	}{
		{"bx2", "balanced", second, 8, 0, false}, {"bx2d", "balanced", second, 8, 75, false},
		{"cx2", "compute", second, 4, 0, false}, {"cx2d", "compute", second, 4, 75, false},
		{"mx2", "memory", second, 16, 0, false}, {"mx2d", "memory", second, 16, 75, false},
		{"bx3d", "balanced", third, 10, 65, false}, {"cx3d", "compute", third, 5, 65, false}, {"mx3d", "memory", third, 20, 65, false},
		{"bxf", "balanced", flex, 8, 0, true}, {"cxf", "compute", flex, 4, 0, true}, {"mxf", "memory", flex, 16, 0, true},
	} {
		for _, vcpus := range series.sizes {
			cores := vcpus / 2
			p := Profile{
				Name: fmt.Sprintf("%s-%dx%d", series.prefix, vcpus, cores*series.memory), Family: series.family,
				VCPUs: Fixed(vcpus), MemoryGiB: Fixed(cores * series.memory),
			}
			if series.disk > 0 {
				p.Disks = 1 + min(1, vcpus/32)
				p.DiskSizeGB = cores * series.disk / p.Disks
			}
			if series.spot {
				p.AvailabilityClasses = []string{"standard", "spot"}
			}
			profiles = append(profiles, p)
		}
	}
	return profiles
}

func specialProfiles(zones []string) []Profile {
	gpu := func(name string, vcpus, memory, count int64, manufacturer, model string) Profile {
		return Profile{
			Name: name, Family: "gpu", VCPUs: Fixed(vcpus), MemoryGiB: Fixed(memory), AvailabilityClasses: []string{"standard", "spot"},
			GPUs: Fixed(count), GPUManufacturer: manufacturer, GPUModel: model,
		}
	}
	metal := func(name, family string, vcpus, memory int64) Profile {
		return Profile{Name: name, Family: family, Kind: BareMetal, Cores: Fixed(vcpus / 2), MemoryGiB: Fixed(memory), Disks: 1, DiskSizeGB: 960}
	}
	v100 := gpu("gx2-8x64x1v100", 8, 64, 1, "nvidia", "Tesla V100")
	v100.Previous = true
	h100 := gpu("gx3d-160x1792x8h100", 160, 1792, 8, "nvidia", "H100")
	h100.Zones, h100.Disks, h100.DiskSizeGB = zones[:2], 8, 7680
	gaudi := gpu("gx3d-160x1792x8gaudi3", 160, 1792, 8, "intel", "Gaudi 3")
	gaudi.Zones, gaudi.Disks, gaudi.DiskSizeGB = zones[:1], 8, 3200
	return []Profile{
		{
			Name: "bx3dc-4x20", VCPUs: Fixed(4), MemoryGiB: Fixed(20), Disks: 1, DiskSizeGB: 130,
			ConfidentialComputeModes: []string{"disabled", "sgx", "tdx"}, SecureBootModes: []bool{true, false},
		},
		{Name: "bz2-4x16", VCPUs: Fixed(4), MemoryGiB: Fixed(16), Architecture: "s390x", Withdrawn: true, Previous: true},
		v100, h100, gaudi,
		gpu("gx3-16x80x1l4", 16, 80, 1, "nvidia", "L4"), gpu("gx3-32x160x2l4", 32, 160, 2, "nvidia", "L4"),
		gpu("gx3-24x120x1l40s", 24, 120, 1, "nvidia", "L40S"), gpu("gx3-48x240x2l40s", 48, 240, 2, "nvidia", "L40S"),
		metal("bx2-metal-96x384", "balanced", 96, 384), metal("cx2-metal-96x192", "compute", 96, 192), metal("mx3d-metal-16x128", "memory", 16, 128),
	}
}
