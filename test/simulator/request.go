package simulator

// ServerRequest is the body of a create call, as it was sent. A bare metal
// server's initialization appears as Image, Keys and UserData. A field of the
// API that is not here is refused, so that none is accepted and then ignored.
type ServerRequest struct {
	CommonRequest
	Image                   *Identity                  `json:"image"`
	CatalogOffering         *CatalogOfferingRequest    `json:"catalog_offering"`
	Keys                    []Identity                 `json:"keys"`
	UserData                *string                    `json:"user_data"`
	Availability            *AvailabilityRequest       `json:"availability"`
	AvailabilityPolicy      *AvailabilityPolicyRequest `json:"availability_policy"`
	ConfidentialComputeMode *string                    `json:"confidential_compute_mode"`
	PlacementTarget         *Identity                  `json:"placement_target"`
	BootVolumeAttachment    *VolumeAttachmentRequest   `json:"boot_volume_attachment"`
	VolumeAttachments       []VolumeAttachmentRequest  `json:"volume_attachments"`
}

// CommonRequest is what virtual and bare metal servers both take.
type CommonRequest struct {
	Name                     *string                     `json:"name"`
	Profile                  *Identity                   `json:"profile"`
	Zone                     *Identity                   `json:"zone"`
	VPC                      *Identity                   `json:"vpc"`
	ResourceGroup            *Identity                   `json:"resource_group"`
	PrimaryNetworkInterface  *InterfaceRequest           `json:"primary_network_interface"`
	NetworkInterfaces        []InterfaceRequest          `json:"network_interfaces"`
	PrimaryNetworkAttachment *AttachmentRequest          `json:"primary_network_attachment"`
	NetworkAttachments       []AttachmentRequest         `json:"network_attachments"`
	EnableSecureBoot         *bool                       `json:"enable_secure_boot"`
	MetadataService          *MetadataServiceRequest     `json:"metadata_service"`
	ReservationAffinity      *ReservationAffinityRequest `json:"reservation_affinity"`
}

type bareMetalRequest struct {
	CommonRequest
	Initialization *struct {
		Image    *Identity  `json:"image"`
		Keys     []Identity `json:"keys"`
		UserData *string    `json:"user_data"`
	} `json:"initialization"`
}

// CatalogOfferingRequest names an offering or one of its versions.
type CatalogOfferingRequest struct {
	Offering *Identity `json:"offering"`
	Version  *Identity `json:"version"`
	Plan     *Identity `json:"plan"`
}

// AvailabilityRequest chooses between standard and spot.
type AvailabilityRequest struct {
	Class *string `json:"class"`
}

// AvailabilityPolicyRequest says what follows the loss of a host.
type AvailabilityPolicyRequest struct {
	HostFailure *string `json:"host_failure"`
	Preemption  *string `json:"preemption"`
}

// MetadataServiceRequest configures the metadata service.
type MetadataServiceRequest struct {
	Enabled          *bool   `json:"enabled"`
	Protocol         *string `json:"protocol"`
	ResponseHopLimit *int64  `json:"response_hop_limit"`
}

// ReservationAffinityRequest says which reservations may be used.
type ReservationAffinityRequest struct {
	Policy *string    `json:"policy"`
	Pool   []Identity `json:"pool"`
}

// PortRequest is what classic and virtual network interfaces both take.
type PortRequest struct {
	Name            *string    `json:"name"`
	Subnet          *Identity  `json:"subnet"`
	SecurityGroups  []Identity `json:"security_groups"`
	AllowIPSpoofing *bool      `json:"allow_ip_spoofing"`
}

// BareMetalLink is what only the interfaces of bare metal servers take.
type BareMetalLink struct {
	InterfaceType *string `json:"interface_type"`
	AllowedVLANs  []int64 `json:"allowed_vlans"`
	VLAN          *int64  `json:"vlan"`
}

// InterfaceRequest is a classic network interface.
type InterfaceRequest struct {
	PortRequest
	BareMetalLink
}

// AttachmentRequest attaches a new virtual network interface.
type AttachmentRequest struct {
	BareMetalLink
	Name                    *string                  `json:"name"`
	VirtualNetworkInterface *VirtualInterfaceRequest `json:"virtual_network_interface"`
}

// VirtualInterfaceRequest is a new virtual network interface.
type VirtualInterfaceRequest struct {
	PortRequest
	AutoDelete    *bool     `json:"auto_delete"`
	ResourceGroup *Identity `json:"resource_group"`
}

// VolumeAttachmentRequest attaches a new volume.
type VolumeAttachmentRequest struct {
	Name                         *string        `json:"name"`
	DeleteVolumeOnInstanceDelete *bool          `json:"delete_volume_on_instance_delete"`
	Volume                       *VolumeRequest `json:"volume"`
}

// VolumeRequest is a new volume.
type VolumeRequest struct {
	Name          *string   `json:"name"`
	Profile       *Identity `json:"profile"`
	Capacity      *int64    `json:"capacity"`
	IOPS          *int64    `json:"iops"`
	Bandwidth     *int64    `json:"bandwidth"`
	EncryptionKey *Identity `json:"encryption_key"`
	ResourceGroup *Identity `json:"resource_group"`
	UserTags      []string  `json:"user_tags"`
}
