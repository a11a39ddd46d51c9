package simulator

import (
	"cmp"
	"net/http"
	"path"
	"slices"

	"k8s.io/utils/ptr"
)

const maxUserDataBytes = 64 << 10

// launch checks a create call, and fills in the server as it goes. Nothing is
// stored until every check has passed.
type launch struct {
	*server
	cloud   *Cloud
	call    *call
	request ServerRequest
	image   *Image
}

func (c *Cloud) createInstance(r *call) reply {
	request, refused := decode[ServerRequest](r.body)
	if refused != nil {
		return refused.reply()
	}
	return c.createServer(r, Virtual, request)
}

func (c *Cloud) createBareMetal(r *call) reply {
	request, refused := decode[bareMetalRequest](r.body)
	setup := request.Initialization
	switch {
	case refused != nil:
	case request.Profile == nil:
		refused = missing("profile")
	case setup == nil:
		refused = missing("initialization")
	case setup.Keys == nil, len(setup.Keys) == 0 && c.settings.BareMetalNeedsKey:
		refused = missing("initialization.keys")
	case request.MetadataService != nil && request.MetadataService.ResponseHopLimit != nil:
		refused = badField("metadata_service.response_hop_limit", "bare metal servers have no such field.")
	default:
		return c.createServer(r, BareMetal, ServerRequest{
			CommonRequest: request.CommonRequest, Image: setup.Image, Keys: setup.Keys, UserData: setup.UserData,
		})
	}
	return refused.reply()
}

func (c *Cloud) createServer(r *call, kind Kind, request ServerRequest) reply {
	s := &server{Server: Server{Kind: kind, AccountID: r.caller.account, Request: request, CreatedAt: c.now}}
	l := &launch{server: s, cloud: c, call: r, request: request}
	for _, check := range []func() *refusal{
		l.checkBasics, l.checkProfile, l.checkImage, l.checkKeys, l.checkNetwork, l.checkFeatures, l.checkAllowedUse,
		l.checkPlacement, l.checkReservation, l.checkVolumes, l.checkNameIsFree, l.checkPartNames, l.checkQuotas,
	} {
		if refused := check(); refused != nil {
			return refused.reply()
		}
	}
	s.Quirks = c.quirksFor(s.Name)
	s.FailBoot = cmp.Or(s.FailBoot, l.obstacle())
	c.install(s)
	c.beginBoot(s, Pending)
	r.serverID = s.ID
	return reply{status: http.StatusCreated, body: c.describeServer(s, s.current())}
}

// install stores a server and its parts.
func (c *Cloud) install(s *server) {
	e := c.add(&entry{
		kind: s.Kind.collection(), id: s.ID, name: s.Name, groupID: s.ResourceGroupID, vpcID: s.VPCID, zone: s.Zone,
		created: s.CreatedAt, server: s,
	})
	s.entry, s.ID, s.CRN, s.AccountID = e, e.id, e.crn, e.account
	s.states = []*state{{since: s.CreatedAt, name: e.name, status: Pending}}
	c.nameOwners[serverName{e.account, s.Kind, e.name}], c.everServers[e.id] = s, s
	e.fields["availability.class"], e.fields["reservation_affinity.policy"] = s.AvailabilityClass, s.ReservationPolicy
	for _, id := range []string{s.PlacementTargetID, s.DedicatedHostID, s.ReservationID} {
		if other := c.entries[id]; other != nil {
			e.filterBy(string(other.kind), other)
		}
	}
	c.installInterfaces(s)
	c.installVolumes(s)
}

// nameOf reads a reference to something that has a name and no id.
func nameOf(field string, ref *Identity) (string, *refusal) {
	if ref == nil {
		return "", missing(field)
	}
	if ref.ID != "" || ref.CRN != "" || (ref.Name == "") == (ref.Href == "") {
		return "", badField(field, "exactly one of name and href is required.")
	}
	return cmp.Or(ref.Name, path.Base(ref.Href)), nil
}

func (l *launch) resolve(field string, ref *Identity, kinds ...collection) (*entry, *refusal) {
	return l.cloud.resolve(l.call, field, ref, kinds...)
}

// groupOr resolves an optional resource group.
func (l *launch) groupOr(fallback, field string, ref *Identity) (string, *refusal) {
	if ref == nil {
		return fallback, nil
	}
	group, refused := l.resolve(field, ref, resourceGroups)
	if refused != nil {
		return "", refused
	}
	return group.id, nil
}

func (l *launch) checkBasics() (refused *refusal) {
	l.Name, l.UserData = ptr.Deref(l.request.Name, ""), ptr.Deref(l.request.UserData, "")
	if len(l.UserData) > maxUserDataBytes {
		return badField("user_data", "it is longer than %d bytes.", maxUserDataBytes)
	}
	if l.Zone, refused = nameOf("zone", l.request.Zone); refused != nil {
		return refused
	}
	if !slices.Contains(l.cloud.Zones(), l.Zone) {
		return invalid("not_found", "zone", "The zone %s was not found.", l.Zone)
	}
	l.ResourceGroupID, refused = l.groupOr(l.cloud.account(l.AccountID).DefaultResourceGroupID, "resource_group", l.request.ResourceGroup)
	return cmp.Or(refused, checkName("name", l.request.Name))
}

func (l *launch) checkProfile() (refused *refusal) {
	if l.Profile, refused = nameOf("profile", cmp.Or(l.request.Profile, &Identity{Name: defaultProfile})); refused != nil {
		return refused
	}
	l.profile, _ = l.cloud.profile(l.Profile)
	switch {
	case l.profile.Kind != l.Kind:
		return invalid("not_found", "profile", "The profile %s was not found.", l.Profile)
	case l.profile.Withdrawn:
		return badField("profile", "%s takes no new servers.", l.Profile)
	case !slices.Contains(l.profile.Zones, l.Zone):
		return badField("profile", "%s is not offered in zone %s.", l.Profile, l.Zone)
	}
	return nil
}

func (l *launch) checkImage() (refused *refusal) {
	ref := l.request.Image
	if offering := l.request.CatalogOffering; offering != nil {
		if ref != nil {
			return badField("catalog_offering", "it cannot be combined with image.")
		}
		if ref, refused = l.imageOf(offering); refused != nil {
			return refused
		}
	}
	e, refused := l.resolve("image", ref, images)
	if refused != nil {
		return refused
	}
	l.image, l.ImageID = e.image, e.id
	switch {
	case !slices.Contains([]string{"available", "deprecated", "partially_available"}, l.image.Status):
		return badField("image", "its status is %s.", l.image.Status)
	case !slices.Contains(l.image.Zones, l.Zone):
		return badField("image", "it is not available in zone %s.", l.Zone)
	case l.image.Architecture != l.profile.Architecture:
		return badField("image", "it is for %s, and profile %s is %s.", l.image.Architecture, l.Profile, l.profile.Architecture)
	}
	return nil
}

func (l *launch) imageOf(request *CatalogOfferingRequest) (*Identity, *refusal) {
	if (request.Offering == nil) == (request.Version == nil) {
		return nil, badField("catalog_offering", "exactly one of offering and version is required.")
	}
	for _, known := range slices.Backward(l.cloud.offerings) {
		if ptr.Deref(request.Offering, Identity{}) != (Identity{CRN: known.OfferingCRN}) &&
			ptr.Deref(request.Version, Identity{}) != (Identity{CRN: known.VersionCRN}) {
			continue
		}
		switch {
		case request.Plan == nil && known.NeedsPlan:
			return nil, missing("catalog_offering.plan")
		case request.Plan == nil:
		case *request.Plan != Identity{CRN: known.PlanCRN}:
			return nil, invalid("not_found", "catalog_offering.plan", "The plan was not found.")
		default:
			l.CatalogPlanCRN = known.PlanCRN
		}
		l.CatalogVersionCRN = known.VersionCRN
		return &Identity{ID: known.ImageID}, nil
	}
	return nil, invalid("not_found", "catalog_offering", "The catalog offering was not found.")
}

// resolveAll follows a list of references, none of which may be repeated.
func (l *launch) resolveAll(field string, refs []Identity, kind collection) (ids []string, _ *refusal) {
	for _, ref := range refs {
		e, refused := l.resolve(field, &ref, kind)
		if refused != nil {
			return nil, refused
		}
		if slices.Contains(ids, e.id) {
			return nil, badField(field, "%s is listed twice.", e.id)
		}
		ids = append(ids, e.id)
	}
	return ids, nil
}

func (l *launch) checkKeys() (refused *refusal) {
	l.KeyIDs, refused = l.resolveAll("keys", l.request.Keys, sshKeys)
	return refused
}

func (l *launch) checkFeatures() *refusal {
	class := ptr.Deref(l.request.Availability, AvailabilityRequest{}).Class
	policy := ptr.Deref(l.request.AvailabilityPolicy, AvailabilityPolicyRequest{})
	metadata := ptr.Deref(l.request.MetadataService, MetadataServiceRequest{})
	l.AvailabilityClass = ptr.Deref(class, l.profile.AvailabilityClasses[0])
	l.HostFailure, l.Preemption = ptr.Deref(policy.HostFailure, "restart"), ptr.Deref(policy.Preemption, "stop")
	l.ConfidentialComputeMode = ptr.Deref(l.request.ConfidentialComputeMode, l.profile.ConfidentialComputeModes[0])
	l.SecureBoot = ptr.Deref(l.request.EnableSecureBoot, l.profile.SecureBootModes[0])
	l.MetadataService = MetadataService{
		Enabled: ptr.Deref(metadata.Enabled, false), Protocol: ptr.Deref(metadata.Protocol, "http"),
		ResponseHopLimit: ptr.Deref(metadata.ResponseHopLimit, 1),
	}
	return cmp.Or(
		checkEnum("availability.class", class, l.profile.AvailabilityClasses...),
		checkEnum("availability_policy.host_failure", policy.HostFailure, "restart", "stop"),
		checkEnum("availability_policy.preemption", policy.Preemption, "delete", "stop"),
		checkEnum("confidential_compute_mode", l.request.ConfidentialComputeMode, l.profile.ConfidentialComputeModes...),
		checkEnum("enable_secure_boot", l.request.EnableSecureBoot, l.profile.SecureBootModes...),
		checkEnum("metadata_service.protocol", metadata.Protocol, "http", "https"),
		checkRange("metadata_service.response_hop_limit", metadata.ResponseHopLimit, 1, 64),
	)
}

// serverName is the scope in which a name is unique.
type serverName struct {
	account string
	kind    Kind
	name    string
}

func (c *Cloud) nameTaken(name serverName) bool {
	owner := c.nameOwners[name]
	switch {
	case owner == nil:
		return false
	case owner.status() == Deleting:
		return !c.settings.NameFreeWhileDeleting
	case owner.status() == Deleted:
		return !c.settings.NameFreeWhileDeleting && c.now.Sub(owner.DeletedAt) < c.settings.NameHoldTime
	}
	return true
}

func (l *launch) checkNameIsFree() *refusal {
	if !l.cloud.nameTaken(serverName{l.AccountID, l.Kind, l.Name}) {
		return nil
	}
	settings := l.cloud.settings
	refused := invalid(cmp.Or(settings.DuplicateNameCode, "validation_unique_failed"), "name", "Provided Name (%s) is not unique.", l.Name)
	refused.status = cmp.Or(settings.DuplicateNameStatus, refused.status)
	return refused
}

// checkPartNames holds volumes to names unique in the region, and virtual
// network interfaces to names unique in the VPC.
func (l *launch) checkPartNames() *refusal {
	repeated := func(kind collection, names []string, inScope func(*entry) bool) string {
		for i, name := range names {
			if name != "" && (slices.Contains(names[:i], name) || slices.ContainsFunc(l.cloud.collections[kind], func(e *entry) bool {
				return e.name == name && !e.removed && inScope(e)
			})) {
				return name
			}
		}
		return ""
	}
	names := each(l.Volumes, func(v Volume) string { return v.Name })
	if name := repeated(volumes, names, func(e *entry) bool { return e.account == l.AccountID }); name != "" {
		return invalid("volume_name_duplicate", "volume.name", "The volume name %s already exists.", name)
	}
	names = each(l.Interfaces, func(nic Interface) string { return nic.Virtual.Name })
	if name := repeated(virtualInterfaces, names, func(e *entry) bool { return e.vpcID == l.VPCID }); name != "" {
		return invalid("validation_unique_failed", "virtual_network_interface.name", "Provided Name (%s) is not unique.", name)
	}
	return nil
}
