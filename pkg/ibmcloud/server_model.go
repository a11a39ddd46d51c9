package ibmcloud

import (
	"cmp"
	"net/netip"
	"slices"
	"time"

	"github.com/IBM/vpc-go-sdk/vpcv1"

	"github.com/openshift/machine-api-provider-ibmcloud/pkg/cloud"
)

// serverModel is an instance or a bare metal server, which agree on these fields.
type serverModel struct {
	ID            string    `json:"id"`
	CRN           string    `json:"crn"`
	Name          string    `json:"name"`
	CreatedAt     time.Time `json:"created_at"`
	VPC           withID    `json:"vpc"`
	ResourceGroup withID    `json:"resource_group"`
	Zone          withName  `json:"zone"`
	Profile       withName  `json:"profile"`
	Availability  struct {
		Class string `json:"class"`
	} `json:"availability"`

	Status           cloud.State         `json:"status"`
	StatusReasons    []cloud.StateReason `json:"status_reasons"`
	LifecycleState   cloud.State         `json:"lifecycle_state"`
	LifecycleReasons []cloud.StateReason `json:"lifecycle_reasons"`

	// The cloud mirrors virtual network interfaces into these.
	PrimaryInterface interfaceModel   `json:"primary_network_interface"`
	Interfaces       []interfaceModel `json:"network_interfaces"`
}

type interfaceModel struct {
	PrimaryIP struct {
		Address netip.Addr `json:"address"`
	} `json:"primary_ip"`
}

func (m serverModel) identity() string { return m.ID }

// showsOwner reports whether the reply has all that ownership is judged by.
// Without it, a Machine's own server would pass for a stranger's.
func (m serverModel) showsOwner() bool {
	return m.Name != "" && m.VPC.ID != "" && m.ResourceGroup.ID != ""
}

// server converts the reply to a request about the given location.
func (m serverModel) server(where cloud.Location) cloud.Server {
	where.VPCID = cmp.Or(m.VPC.ID, where.VPCID)
	where.ResourceGroupID = cmp.Or(m.ResourceGroup.ID, where.ResourceGroupID)
	return cloud.Server{
		ID:       m.ID,
		CRN:      m.CRN,
		Name:     m.Name,
		Location: where,
		Zone:     m.Zone.Name,
		Profile:  m.Profile.Name,
		Spot:     m.Availability.Class == vpcv1.InstanceAvailabilityClassSpotConst,
		State:    m.state(where.Kind),
		Reasons: convert(slices.Concat(m.StatusReasons, m.LifecycleReasons), func(r cloud.StateReason) cloud.StateReason {
			return cloud.StateReason{Code: sentence(r.Code), Message: sentence(r.Message)}
		}),
		Addresses: m.addresses(),
		CreatedAt: m.CreatedAt,
	}
}

// state lets the lifecycle state win, so that a deletion that has failed is
// not waited for, and a failed server's deletion is not asked for again.
// Bare metal with power is the exception: it must be stopped to be deleted.
func (m serverModel) state(kind cloud.Kind) cloud.State {
	powered := kind == cloud.BareMetal && (m.Status == cloud.Running || m.Status == cloud.Stopping)
	if m.LifecycleState == cloud.Deleting || (m.LifecycleState == cloud.Failed && !powered) {
		return m.LifecycleState
	}
	return m.Status
}

func (m serverModel) addresses() []string {
	primary := m.PrimaryInterface.address()
	if primary == "" {
		return nil
	}
	addresses := []string{primary}
	for _, other := range m.Interfaces {
		if address := other.address(); address != "" && !slices.Contains(addresses, address) {
			addresses = append(addresses, address)
		}
	}
	return addresses
}

func (m interfaceModel) address() string {
	if address := m.PrimaryIP.Address; address.IsValid() && !address.IsUnspecified() {
		return address.String()
	}
	return ""
}
