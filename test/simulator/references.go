package simulator

import (
	"cmp"
	"path"
	"slices"
)

// resolve follows a reference in a request, to a resource of one of the kinds.
func (c *Cloud) resolve(r *call, field string, ref *Identity, kinds ...collection) (*entry, *refusal) {
	if ref == nil {
		return nil, missing(field)
	}
	given := cmp.Or(ref.ID, ref.CRN, ref.Href)
	if given == "" || given != ref.ID+ref.CRN+ref.Href+ref.Name {
		return nil, badField(field, "exactly one of id, crn and href is required.")
	}
	e := c.entries[cmp.Or(ref.ID, ref.CRN, path.Base(ref.Href))]
	if e != nil && slices.Contains(kinds, e.kind) && c.visible(r, e) {
		// A resource group is only ever identified by its id.
		if ref.ID == e.id || e.kind != resourceGroups && (ref.CRN == e.crn || ref.Href == c.reference(e).Href) {
			return e, nil
		}
	}
	return nil, invalid("not_found", field, "The %s %s was not found.", kinds[0].noun(), given)
}

func (c *Cloud) reference(e *entry) reference {
	ref := reference{CRN: e.crn, Href: c.href(e.kind.path() + "/" + e.id), ID: e.id, Name: e.name, ResourceType: string(e.kind)}
	switch e.kind {
	case resourceGroups:
		ref.CRN, ref.ResourceType = "", ""
		ref.Href = "https://resource-controller.simulator.invalid/v2/resource_groups/" + e.id
	case routingTables:
		ref.Href = c.href("vpcs/" + e.vpcID + "/routing_tables/" + e.id)
	}
	if !e.kind.statesType() || e.kind == instances {
		ref.ResourceType = ""
	}
	return ref
}

func (k collection) statesType() bool {
	return !slices.Contains([]collection{securityGroups, sshKeys, networkACLs, floatingIPs}, k)
}

// referTo is reference by id. A resource that has been removed keeps only its id.
func (c *Cloud) referTo(kind collection, id string) reference {
	if e := c.entries[id]; e != nil {
		return c.reference(e)
	}
	return c.reference(&entry{kind: kind, id: id, name: "deleted"})
}

func (c *Cloud) referToAll(kind collection, ids []string) []reference {
	return each(ids, func(id string) reference { return c.referTo(kind, id) })
}
