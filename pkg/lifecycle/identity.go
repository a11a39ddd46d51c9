package lifecycle

import (
	"slices"

	machinev1 "github.com/openshift/api/machine/v1beta1"
	"k8s.io/utils/ptr"

	v1 "github.com/openshift/machine-api-provider-ibmcloud/pkg/apis/ibmcloudprovider/v1"
	"github.com/openshift/machine-api-provider-ibmcloud/pkg/cloud"
)

// standing is how a Machine stands to the servers in the cloud.
type standing int

const (
	// unknown: the search failed, or finding nothing proved nothing.
	unknown standing = iota
	// owned: the server is provably this Machine's.
	owned
	// gone: the instance in the provider ID no longer exists.
	gone
	// absent: there is no provider ID, and no server has the Machine's name.
	absent
	// nameHeld: a server with the Machine's name is being deleted.
	nameHeld
	// conflict: a server with the Machine's name is someone else's.
	conflict
	// disowned: the recorded instance is another Machine's.
	disowned
)

// identity answers "whose instance is it?". Every other decision starts from it.
type identity struct {
	need     Need
	standing standing
	server   *cloud.Server
	why      note
	err      *cloud.Error
}

func (f *Facts) identify() identity {
	// The verdict outlives its evidence: the owner may be gone by the time that
	// this Machine is deleted.
	if lost := f.Status.Condition(v1.InstanceLost); lost.Reason == string(ReasonOwnedByAnother) {
		return identity{standing: disowned, why: warning(ReasonOwnedByAnother, "%s", lost.Message)}
	}
	_, hasProviderID := providerIDOf(f.Machine)
	if f.RecordedID() != "" && (hasProviderID || !f.retired()) {
		if id := f.identifyByID(); id.standing != gone || hasProviderID {
			return id
		}
	}
	return f.identifyByName()
}

func (f *Facts) identifyByID() identity {
	search := f.Server.Value
	switch {
	case !f.Server.Known:
		return identity{need: NeedServer}
	case f.Server.Err != nil:
		return identity{err: f.Server.Err}
	case len(search.Found) == 0 && !search.Live:
		return identity{need: NeedLiveServer}
	case len(search.Found) == 0:
		if err := f.doubt(search, "instance "+f.RecordedID()); err != nil {
			return identity{err: err}
		}
		return identity{standing: gone}
	}

	server := &search.Found[0]
	if server.Name == f.Machine.Name {
		return identity{standing: owned, server: server}
	}
	// Either the instance was renamed, or this Machine is a copy of its owner.
	switch {
	case !f.Rivals.Known:
		return identity{need: NeedRivals}
	case f.Rivals.Err != nil:
		return identity{err: f.Rivals.Err}
	}
	for _, rival := range f.Rivals.Value {
		if rival.InstanceID != server.ID || !f.yieldsTo(rival, server) {
			continue
		}
		if !search.Live {
			return identity{need: NeedLiveServer}
		}
		return identity{standing: disowned, why: warning(ReasonOwnedByAnother,
			"instance %s belongs to Machine %s; delete this Machine, which deletes nothing, and leave spec.providerID out of copies",
			server.ID, rival.Machine)}
	}
	// The original of a copy from another cluster is not among the rivals.
	if id, _ := providerIDOf(f.Machine); id.cluster != "" && id.cluster != f.Machine.Labels[machinev1.MachineClusterIDLabel] {
		return identity{err: cloud.Errorf(cloud.Blocked, cloud.Reason(ReasonProviderIDInvalid),
			"spec.providerID is from cluster %.64q and names instance %s, which has another name; if this Machine is a copy, remove spec.providerID",
			id.cluster, server.ID)}
	}
	return identity{standing: owned, server: server}
}

// yieldsTo reports whether a rival has the better claim to a server that does
// not bear this Machine's name. Names break a tie, so that exactly one yields.
func (f *Facts) yieldsTo(rival Claim, server *cloud.Server) bool {
	created := f.Machine.CreationTimestamp.Time
	return rival.Machine == server.Name ||
		rival.CreatedAt.Before(created) ||
		(rival.CreatedAt.Equal(created) && rival.Machine < f.Machine.Name)
}

func (f *Facts) identifyByName() identity {
	search := f.Namesakes.Value
	switch {
	case !f.Namesakes.Known:
		return identity{need: NeedNamesakes}
	case f.Namesakes.Err != nil:
		return identity{err: f.Namesakes.Err}
	}
	// The recorded instance is gone, whatever a list that lags may say.
	i := slices.IndexFunc(search.Found, func(s cloud.Server) bool { return s.ID != f.RecordedID() })
	if i < 0 {
		return f.identifyNothing(search)
	}
	if !search.Live {
		return identity{need: NeedLiveNamesakes}
	}

	server := &search.Found[i]
	switch {
	case server.State == cloud.Deleting:
		return identity{standing: nameHeld, server: server, why: info(ReasonNamesakeDeleting,
			"instance %s has the Machine's name and is being deleted", server.ID)}
	case !samePlace(server.Location, search.Location):
		return identity{standing: conflict, why: warning(ReasonNameConflict,
			"metadata.name %q is taken by instance %s, which is in another VPC or resource group and is left alone; use another name",
			f.Machine.Name, server.ID)}
	case !f.Rivals.Known:
		return identity{need: NeedRivals}
	case f.Rivals.Err != nil:
		return identity{err: f.Rivals.Err}
	}
	if i := slices.IndexFunc(f.Rivals.Value, func(c Claim) bool { return c.InstanceID == server.ID }); i >= 0 {
		return identity{standing: conflict, why: warning(ReasonNameConflict,
			"metadata.name %q is taken by instance %s, which belongs to Machine %s and is left alone; use another name",
			f.Machine.Name, server.ID, f.Rivals.Value[i].Machine)}
	}
	return identity{standing: owned, server: server}
}

// identifyNothing weighs a search by name that found no server.
func (f *Facts) identifyNothing(search Search) identity {
	if text := ptr.Deref(f.Machine.Spec.ProviderID, ""); text != "" && f.RecordedID() == "" {
		return identity{err: cloud.Errorf(cloud.Blocked, cloud.Reason(ReasonProviderIDInvalid),
			"spec.providerID %.100q is not of the form ibm://<account>///<cluster>/<instance>, and no instance has the Machine's name; correct or remove it", text)}
	}
	if search.Live && f.HasLaunched() {
		if err := f.doubt(search, "the Machine's instance"); err != nil {
			return identity{err: err}
		}
	}
	return identity{standing: absent}
}

// doubt returns why an empty search does not prove that nothing is there.
func (f *Facts) doubt(search Search, sought string) *cloud.Error {
	location, _ := f.RecordedLocation()
	account := location.Account
	if id, ok := providerIDOf(f.Machine); ok && id.account != "" {
		account = id.account
	}
	switch {
	case account != "" && account != search.Account:
		return cloud.Errorf(cloud.Blocked, cloud.Reason(ReasonAccountMismatch),
			"cannot look for %s: it is in account %.64q and the credentials are for account %.64q; restore credentials of the first",
			sought, account, search.Account)
	case !search.VPCReadable:
		return cloud.Errorf(cloud.Blocked, cloud.Reason(ReasonVPCUnreadable),
			"cannot find %s, but cannot read the Machine's VPC either, so it may only be hidden; check the credentials' access, and the spec's vpc and resource groups",
			sought)
	default:
		return nil
	}
}

func samePlace(a, b cloud.Location) bool {
	return a.VPCID == b.VPCID && a.ResourceGroupID == b.ResourceGroupID
}
