package v1

import (
	"slices"
	"strings"
)

// normalize gives one spelling to the values whose case or repetition means
// nothing. Names of resources keep their case: resource groups have capitals.
func (s *IBMCloudMachineProviderSpec) normalize() {
	lower(&s.Region, &s.Zone, &s.Profile, &s.BootVolume.Profile)
	for i := range s.FallbackProfiles {
		lower(&s.FallbackProfiles[i])
	}
	for i := range s.AdditionalVolumes {
		lower(&s.AdditionalVolumes[i].Profile)
	}

	if s.CatalogOffering != nil && *s.CatalogOffering == (CatalogOffering{}) {
		s.CatalogOffering = nil
	}

	s.FallbackProfiles = distinct(s.FallbackProfiles)
	s.SSHKeys = distinct(s.SSHKeys)
	s.PrimaryNetworkInterface.SecurityGroups = distinct(s.PrimaryNetworkInterface.SecurityGroups)
	for i, nic := range s.AdditionalNetworkInterfaces {
		s.AdditionalNetworkInterfaces[i].SecurityGroups = distinct(nic.SecurityGroups)
	}

	for _, e := range s.enums() {
		if i := slices.IndexFunc(e.allowed, func(a string) bool { return strings.EqualFold(a, *e.value) }); i >= 0 {
			*e.value = e.allowed[i]
		}
	}
}

// enum is a field that takes one of a few words.
type enum struct {
	field   string
	value   *string
	allowed []string
}

func (s *IBMCloudMachineProviderSpec) enums() []enum {
	return []enum{
		{"marketType", (*string)(&s.MarketType), words(MarketOnDemand, MarketSpot)},
		{"networkAttachment", (*string)(&s.NetworkAttachment), words(AttachInterface, AttachVirtualInterface)},
		{"confidentialCompute", (*string)(&s.ConfidentialCompute), words(ConfidentialComputeDisabled, ConfidentialComputeSGX, ConfidentialComputeTDX)},
		{"secureBoot", (*string)(&s.SecureBoot), words(Enabled, Disabled)},
		{"metadataService", (*string)(&s.MetadataService), words(Enabled, Disabled)},
		{"onHostFailure", (*string)(&s.OnHostFailure), words(HostFailureRestart, HostFailureStop)},
	}
}

func words[S ~string](values ...S) []string {
	all := make([]string, len(values))
	for i, value := range values {
		all[i] = string(value)
	}
	return all
}

func lower(values ...*string) {
	for _, value := range values {
		*value = strings.ToLower(*value)
	}
}

// distinct drops repeats in place, and keeps the order.
func distinct(values []string) []string {
	seen := make(map[string]bool)
	return slices.DeleteFunc(values, func(value string) bool {
		repeat := seen[value]
		seen[value] = true
		return repeat
	})
}
