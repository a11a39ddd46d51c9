package ibmcloud

import (
	"cmp"
	"context"
	"slices"

	"github.com/IBM/vpc-go-sdk/vpcv1"

	"github.com/openshift/machine-api-provider-ibmcloud/internal/ibmapi"
	"github.com/openshift/machine-api-provider-ibmcloud/pkg/cloud"
	"github.com/openshift/machine-api-provider-ibmcloud/pkg/phrase"
)

// threadsPerCore turns a bare metal profile's physical cores into the CPUs
// that a kubelet reports. Only a server states its threads, not a profile;
// IBM's documentation gives two for every profile.
const threadsPerCore = 2

// Profile reads a virtual or a bare metal profile.
func (c *Client) Profile(ctx context.Context, name string) (cloud.Profile, error) {
	reply, err := ibmapi.Fetch[profileModel](ctx, c.api(), ibmapi.Call{
		Operation: "GetProfile", Service: ibmapi.VPC, Action: "read profile " + phrase.Quote(name), IDs: []string{name},
		Send: func(ctx context.Context) error {
			if cloud.KindOf(name) == cloud.BareMetal {
				return ibmapi.Sent(c.api().VPC().GetBareMetalServerProfileWithContext(ctx, &vpcv1.GetBareMetalServerProfileOptions{Name: &name}))
			}
			return ibmapi.Sent(c.api().VPC().GetInstanceProfileWithContext(ctx, &vpcv1.GetInstanceProfileOptions{Name: &name}))
		},
	})
	if err != nil {
		return cloud.Profile{}, err
	}
	return reply.profile(), nil
}

// ProfileNames lists the region's profiles of a kind.
func (c *Client) ProfileNames(ctx context.Context, kind cloud.Kind) ([]string, error) {
	call := ibmapi.Call{Operation: "ListProfiles", Service: ibmapi.VPC, Access: ibmapi.ReadMany, Action: "list profiles"}
	replies, _, err := ibmapi.List[ibmapi.WithName](ctx, c.api(), call, "profiles", func(ctx context.Context, start *string) error {
		if kind == cloud.BareMetal {
			return ibmapi.Sent(c.api().VPC().ListBareMetalServerProfilesWithContext(ctx,
				&vpcv1.ListBareMetalServerProfilesOptions{Start: start, Limit: new(ibmapi.PageSize)}))
		}
		return ibmapi.Sent(c.api().VPC().ListInstanceProfilesWithContext(ctx, &vpcv1.ListInstanceProfilesOptions{Start: start, Limit: new(ibmapi.PageSize)}))
	})
	return ibmapi.Convert(replies, ibmapi.WithName.Identity), err
}

type profileModel struct {
	ibmapi.WithName
	VCPUArchitecture setting[string] `json:"vcpu_architecture"`
	CPUArchitecture  setting[string] `json:"cpu_architecture"`
	VCPUs            quantity        `json:"vcpu_count"`
	Cores            quantity        `json:"cpu_core_count"`
	Memory           quantity        `json:"memory"`
	GPUs             quantity        `json:"gpu_count"`
	GPUManufacturer  setting[string] `json:"gpu_manufacturer"`

	Zones               []ibmapi.WithName `json:"zones"`
	AvailabilityClass   setting[string]   `json:"availability_class"`
	ConfidentialCompute setting[string]   `json:"confidential_compute_modes"`
	SecureBoot          struct {
		Values  []bool `json:"values"`
		Default bool   `json:"default"`
	} `json:"secure_boot_modes"`
	Interfaces  quantity `json:"network_interface_count"`
	Attachments quantity `json:"network_attachment_count"`
}

func (m profileModel) profile() cloud.Profile {
	return cloud.Profile{
		Name:                     m.Name,
		Architecture:             cmp.Or(m.VCPUArchitecture.usual(), m.CPUArchitecture.usual()),
		VCPUs:                    cmp.Or(m.VCPUs.usual(), m.Cores.usual()*threadsPerCore),
		MemoryGiB:                m.Memory.usual(),
		GPUs:                     m.GPUs.usual(),
		GPUManufacturer:          m.GPUManufacturer.usual(),
		Zones:                    names(m.Zones),
		AvailabilityClasses:      m.AvailabilityClass.all(),
		ConfidentialComputeModes: m.ConfidentialCompute.all(),
		SecureBootModes:          m.SecureBoot.Values,
		SecureBootByDefault:      m.SecureBoot.Default,
		MaxInterfaces:            max(m.Interfaces.Max, m.Attachments.Max),
	}
}

// setting is a profile's fixed, enum or dependent value. It goes by the fields
// that are present, not by the type, so that a new type is read as far as it can be.
type setting[T cmp.Ordered] struct {
	Value   T   `json:"value"`
	Default T   `json:"default"`
	Values  []T `json:"values"`
}

// usual is what a server gets unless it asks otherwise, or zero if that depends.
func (s setting[T]) usual() T {
	var least T
	if len(s.Values) > 0 {
		least = slices.Min(s.Values)
	}
	return cmp.Or(s.Value, s.Default, least)
}

func (s setting[T]) all() []T {
	if ibmapi.Optional(s.Value) != nil {
		return []T{s.Value}
	}
	return s.Values
}

// quantity is a setting that may also be a range.
type quantity struct {
	setting[int64]
	Min int64 `json:"min"`
	Max int64 `json:"max"`
}

func (q quantity) usual() int64 { return cmp.Or(q.setting.usual(), q.Min) }
