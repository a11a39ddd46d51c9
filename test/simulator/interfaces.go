package simulator

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"k8s.io/utils/ptr"
)

const maxSecurityGroups = 5

// Interface is a network interface of a server.
type Interface struct {
	ID, Name, SubnetID, Address string
	SecurityGroupIDs            []string
	// Virtual is zero for a classic interface.
	Virtual VirtualInterface
	link    BareMetalLink
}

// VirtualInterface is a virtual network interface, which can outlive its server.
type VirtualInterface struct {
	ID, CRN, Name, ResourceGroupID string
	// ServerID is empty once the server has gone.
	ServerID   string
	AutoDelete bool
}

// VirtualInterfaces returns those that exist, attached or not.
func (c *Cloud) VirtualInterfaces() []VirtualInterface {
	defer c.lock()()
	return each(c.live(virtualInterfaces), func(e *entry) VirtualInterface { return *e.virtual })
}

func (l *launch) checkNetwork() *refusal {
	r := l.request
	classic := r.PrimaryNetworkInterface != nil || len(r.NetworkInterfaces) > 0
	switch {
	case r.PrimaryNetworkInterface == nil && r.PrimaryNetworkAttachment == nil:
		return missing("primary_network_interface")
	case classic && (r.PrimaryNetworkAttachment != nil || len(r.NetworkAttachments) > 0):
		return badField("primary_network_attachment", "network attachments cannot be combined with network interfaces.")
	case int64(1+len(r.NetworkInterfaces)+len(r.NetworkAttachments)) > l.profile.MaxInterfaces:
		return badField("network_interfaces", "profile %s takes at most %d.", l.Profile, l.profile.MaxInterfaces)
	}
	if r.VPC != nil {
		vpc, refused := l.resolve("vpc", r.VPC, vpcs)
		if refused != nil {
			return refused
		}
		l.VPCID = vpc.id
	}
	if classic {
		return addAll("network_interface", *r.PrimaryNetworkInterface, r.NetworkInterfaces, func(field string, nic InterfaceRequest) *refusal {
			return l.addInterface(field, nic.Name, nic.PortRequest, nic.BareMetalLink)
		})
	}
	return addAll("network_attachment", *r.PrimaryNetworkAttachment, r.NetworkAttachments, l.addAttachment)
}

func addAll[T any](field string, primary T, others []T, add func(string, T) *refusal) *refusal {
	refused := add("primary_"+field, primary)
	for i := 0; refused == nil && i < len(others); i++ {
		refused = add(fmt.Sprintf("%ss[%d]", field, i), others[i])
	}
	return refused
}

func (l *launch) addAttachment(field string, attachment AttachmentRequest) *refusal {
	field += ".virtual_network_interface"
	request := attachment.VirtualNetworkInterface
	if request == nil {
		return missing(field)
	}
	virtual := VirtualInterface{Name: ptr.Deref(request.Name, ""), AutoDelete: ptr.Deref(request.AutoDelete, true)}
	if strings.HasPrefix(virtual.Name, "ibm-") {
		return invalid("validation_invalid_name", field+".name", "Names beginning with ibm- are reserved.")
	}
	var refused *refusal
	virtual.ResourceGroupID, refused = l.groupOr(l.ResourceGroupID, field+".resource_group", request.ResourceGroup)
	refused = cmp.Or(refused, checkName(field+".name", request.Name), l.addInterface(field, attachment.Name, request.PortRequest, attachment.BareMetalLink))
	if refused == nil {
		l.Interfaces[len(l.Interfaces)-1].Virtual = virtual
	}
	return refused
}

func (l *launch) addInterface(field string, name *string, port PortRequest, link BareMetalLink) *refusal {
	subnet, refused := l.resolve(field+".subnet", port.Subnet, subnets)
	if refused = cmp.Or(refused, checkName(field+".name", name), l.checkLink(field, link)); refused != nil {
		return refused
	}
	l.VPCID = cmp.Or(l.VPCID, subnet.vpcID)
	nic := Interface{Name: ptr.Deref(name, ""), SubnetID: subnet.id, link: link}
	switch {
	case subnet.vpcID != l.VPCID || l.cloud.entries[l.VPCID] == nil:
		return badField(field+".subnet", "it is not in VPC %s.", l.VPCID)
	case subnet.zone != l.Zone:
		return badField(field+".subnet", "it is in zone %s, not %s.", subnet.zone, l.Zone)
	case subnet.subnet.available() <= 0 && l.cloud.settings.FullSubnetCode != "":
		return refuse(http.StatusBadRequest, l.cloud.settings.FullSubnetCode, "An address could not be reserved in the subnet %s.", subnet.id)
	case len(port.SecurityGroups) > maxSecurityGroups:
		return badField(field+".security_groups", "at most %d are allowed.", maxSecurityGroups)
	case name != nil && slices.ContainsFunc(l.Interfaces, func(other Interface) bool { return other.Name == *name }):
		return badField(field+".name", "%s is used by another interface of the server.", *name)
	}
	if nic.SecurityGroupIDs, refused = l.resolveAll(field+".security_groups", port.SecurityGroups, securityGroups); refused != nil {
		return refused
	}
	for _, id := range nic.SecurityGroupIDs {
		if l.cloud.entries[id].vpcID != l.VPCID {
			return badField(field+".security_groups", "%s is not in VPC %s.", id, l.VPCID)
		}
	}
	nic.SecurityGroupIDs = orElse(nic.SecurityGroupIDs, l.cloud.entries[l.VPCID].vpc.DefaultSecurityGroupID)
	l.Interfaces = append(l.Interfaces, nic)
	return nil
}

func (l *launch) checkLink(field string, link BareMetalLink) *refusal {
	switch {
	case l.Kind == Virtual && (link.InterfaceType != nil || link.VLAN != nil || link.AllowedVLANs != nil):
		return badField(field, "only bare metal servers take interface_type, vlan and allowed_vlans.")
	case l.Kind == Virtual:
		return nil
	case len(l.Interfaces) == 0:
		return checkEnum(field+".interface_type", link.InterfaceType, "pci")
	case link.InterfaceType == nil:
		return missing(field + ".interface_type")
	case *link.InterfaceType == "vlan" && !slices.ContainsFunc(l.Interfaces, func(carrier Interface) bool {
		return slices.Contains(carrier.link.AllowedVLANs, ptr.Deref(link.VLAN, 0))
	}):
		return badField(field+".vlan", "it must be among the allowed_vlans of a PCI interface.")
	}
	return checkEnum(field+".interface_type", link.InterfaceType, "pci", "vlan")
}

func (c *Cloud) installInterfaces(s *server) {
	for i := range s.Interfaces {
		nic := &s.Interfaces[i]
		nic.ID, nic.Name = "0717-"+c.uuid(), cmp.Or(nic.Name, c.inventName())
		addresses := c.entries[nic.SubnetID].subnet
		if nic.Address != "" {
			addresses.used[nic.Address] = true
		} else if nic.Address = addresses.take(c.settings.ReuseAddresses); nic.Address == "" {
			s.FailBoot = cmp.Or(s.FailBoot, "cannot_start_ip_address")
		}
		if nic.Virtual != (VirtualInterface{}) {
			c.installVirtualInterface(s, nic)
		}
	}
}

func (c *Cloud) installVirtualInterface(s *server, nic *Interface) {
	v := &nic.Virtual
	e := c.add(&entry{kind: virtualInterfaces, name: v.Name, groupID: v.ResourceGroupID, vpcID: s.VPCID, zone: s.Zone})
	v.ID, v.CRN, v.Name, v.ServerID = e.id, e.crn, e.name, s.ID
	e.virtual = ptr.To(*v)
	e.render = func() document {
		address := c.describeAddress(s.current(), *nic)
		d := document{
			"auto_delete": v.AutoDelete, "allow_ip_spoofing": false, "enable_infrastructure_nat": true,
			"lifecycle_state": "stable", "protocol_state_filtering_mode": "auto", "primary_ip": address, "ips": []document{address},
			"subnet": c.referTo(subnets, nic.SubnetID), "security_groups": c.referToAll(securityGroups, nic.SecurityGroupIDs),
		}
		if e.virtual.ServerID != "" {
			d["target"] = c.describeInterface(s, s.current(), *nic, "network_attachment")
		}
		return d
	}
}

func (c *Cloud) releaseInterfaces(s *server) {
	c.releaseFloatingIP(s)
	for _, nic := range s.Interfaces {
		if e := c.entries[nic.Virtual.ID]; e != nil {
			if !nic.Virtual.AutoDelete {
				e.virtual.ServerID = ""
				continue
			}
			c.remove(e)
		}
		if subnet := c.entries[nic.SubnetID]; subnet != nil {
			delete(subnet.subnet.used, nic.Address)
		}
	}
}
