package simulator

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"
)

// collection is a type of resource, named as its resource_type.
type collection string

const (
	resourceGroups    collection = "resource_group"
	vpcs              collection = "vpc"
	subnets           collection = "subnet"
	securityGroups    collection = "security_group"
	images            collection = "image"
	dedicatedHosts    collection = "dedicated_host"
	hostGroups        collection = "dedicated_host_group"
	placementGroups   collection = "placement_group"
	reservations      collection = "reservation"
	sshKeys           collection = "key"
	loadBalancers     collection = "load_balancer"
	instances         collection = "instance"
	bareMetalServers  collection = "bare_metal_server"
	volumes           collection = "volume"
	virtualInterfaces collection = "virtual_network_interface"
	networkACLs       collection = "network_acl"
	routingTables     collection = "routing_table"
	publicGateways    collection = "public_gateway"
	floatingIPs       collection = "floating_ip"
)

func (k collection) noun() string { return strings.ReplaceAll(string(k), "_", " ") }

func (k collection) path() string {
	if k == hostGroups {
		return "dedicated_host/groups"
	}
	return string(k) + "s"
}

// entry is what all resources have in common.
type entry struct {
	kind                    collection
	sequence                int
	id, crn, name           string
	account, groupID, vpcID string
	zone                    string
	created                 time.Time
	// public entries are visible to every account.
	public  bool
	removed bool
	// fields are what list filters compare with, by the name of the parameter.
	fields map[string]string
	tags   []tag
	// render gives the fields that are particular to the resource.
	render func() document

	// At most one of these is set.
	vpc         *VPC
	subnet      *subnet
	group       *SecurityGroup
	acl         *NetworkACL
	table       *RoutingTable
	image       *Image
	placement   *placement
	reservation *Reservation
	server      *server
	volume      *Volume
	virtual     *VirtualInterface
	balancer    *balancer
}

// add stores a resource. An entry in a VPC takes that VPC's resource group by
// default, and any other the default account's.
func (c *Cloud) add(e *entry) *entry {
	e.fields = map[string]string{"zone.name": e.zone}
	if e.vpcID != "" {
		vpc := c.seeded(vpcs, e.vpcID)
		e.groupID = cmp.Or(e.groupID, vpc.groupID)
		e.filterBy("vpc", vpc)
	}
	if e.kind != resourceGroups {
		e.groupID = cmp.Or(e.groupID, c.account("").DefaultResourceGroupID)
		e.account = c.seeded(resourceGroups, e.groupID).account
		e.fields["resource_group.id"] = e.groupID
		e.id = cmp.Or(e.id, c.newID(e))
		e.crn = c.crn(cmp.Or(e.zone, c.region), e.account, e.kind, e.id)
	}
	if e.zone != "" && !slices.Contains(c.Zones(), e.zone) {
		badSeed("no zone %q in %s", e.zone, c.region)
	}
	if c.entries[e.id] != nil {
		badSeed("the id %q is taken", e.id)
	}
	if e.name == "" {
		e.name = c.inventName()
	}
	if e.created.IsZero() {
		e.created = c.now
	}
	c.sequence++
	e.sequence = c.sequence
	c.collections[e.kind] = append(c.collections[e.kind], e)
	c.entries[e.id], c.entries[e.crn] = e, e
	return e
}

func (c *Cloud) crn(location, account string, kind collection, id string) string {
	return fmt.Sprintf("crn:v1:bluemix:public:is:%s:a/%s::%s:%s", location, account, strings.ReplaceAll(string(kind), "_", "-"), id)
}

func (c *Cloud) newID(e *entry) string {
	switch {
	case e.kind == instances:
		return "0717_" + c.uuid()
	case e.zone != "" && !slices.Contains([]collection{volumes, publicGateways, floatingIPs}, e.kind):
		return "0717-" + c.uuid()
	}
	return "r006-" + c.uuid()
}

// identify reports what add decided.
func (e *entry) identify() (id, crn, name, groupID string) { return e.id, e.crn, e.name, e.groupID }

func (e *entry) filterBy(prefix string, other *entry) {
	e.fields[prefix+".id"], e.fields[prefix+".crn"], e.fields[prefix+".name"] = other.id, other.crn, other.name
}

// remove ends a resource. It stays in its collection, as history.
func (c *Cloud) remove(e *entry) {
	e.removed = true
	delete(c.entries, e.id)
	delete(c.entries, e.crn)
}

// Remove makes a seeded resource, a pool or a volume vanish, whatever refers to
// it. For a server, see DeleteServer.
func (c *Cloud) Remove(id string) {
	defer c.lock()()
	if p := c.pools[id]; p != nil {
		p.balancer.pools = slices.DeleteFunc(p.balancer.pools, func(other *pool) bool { return other == p })
		delete(c.pools, id)
		return
	}
	e := c.entries[id]
	if e == nil || e.server != nil {
		badSeed("no removable resource %q", id)
		return
	}
	c.remove(e)
}

// seeded finds a resource that a seed or a control refers to.
func (c *Cloud) seeded(kind collection, id string) *entry {
	e := c.entries[id]
	if e == nil || e.kind != kind {
		badSeed("no %s with id %q", kind.noun(), id)
	}
	return e
}

func (c *Cloud) live(kind collection) []*entry {
	return slices.DeleteFunc(slices.Clone(c.collections[kind]), func(e *entry) bool { return e.removed })
}

type hiding struct{ apiKey, id string }

// Hide keeps a resource from a key: it is left out of lists, reading it is a
// 404 and referring to it a 400. Hiding a VPC or a resource group hides all that
// it holds. An empty id hides everything, and an empty key stands for all keys.
func (c *Cloud) Hide(apiKey, id string) (reveal func()) {
	return addRule(c, &c.hidden, hiding{apiKey, id})
}

func (c *Cloud) visible(r *call, e *entry) bool {
	if e.account != r.caller.account && !e.public {
		return false
	}
	return !slices.ContainsFunc(c.hidden, func(v *hiding) bool {
		return (v.apiKey == "" || v.apiKey == r.caller.apiKey) &&
			(v.id == "" || v.id == e.id || v.id == e.vpcID || v.id == e.groupID)
	})
}

// find looks up the resource in a call's path.
func (c *Cloud) find(r *call, kind collection) (*entry, *refusal) {
	id := r.PathValue("id")
	if e := c.entries[id]; e != nil && e.id == id && e.kind == kind && c.visible(r, e) {
		return e, nil
	}
	return nil, c.absent(kind)
}

func (c *Cloud) absent(kind collection) *refusal {
	refused := notFound(kind.noun())
	if kind == instances || kind == bareMetalServers {
		refused.code = cmp.Or(c.settings.NotFoundCode, refused.code)
	}
	return refused
}

// describe adds the fields that all resources share.
func (c *Cloud) describe(e *entry, name string, d document) []byte {
	ref := c.reference(e)
	d["id"], d["crn"], d["href"], d["name"] = e.id, e.crn, ref.Href, name
	d["created_at"], d["resource_group"] = timestamp(e.created), c.referTo(resourceGroups, e.groupID)
	if e.kind.statesType() {
		d["resource_type"] = string(e.kind)
	}
	if e.vpcID != "" && e.kind != loadBalancers && e.kind != routingTables {
		d["vpc"] = c.referTo(vpcs, e.vpcID)
	}
	if e.zone != "" {
		d["zone"] = c.zoneReference(e.zone)
	}
	if e.public {
		// IBM's own images show a resource group that has neither id nor name.
		d["resource_group"] = document{"id": "", "href": "https://resource-controller.simulator.invalid/v1/resource_groups/"}
	}
	return c.encode(d)
}

// replace edits one field under the lock, and returns the function that puts it back.
func replace[T any](c *Cloud, find func() *T, edit func(old T) T) (undo func()) {
	defer c.lock()()
	field := find()
	old := *field
	*field = edit(old)
	return func() {
		defer c.lock()()
		*field = old
	}
}

func (c *Cloud) get(kind collection) handler {
	return func(r *call) reply {
		if s := c.everServers[r.PathValue("id")]; s != nil {
			shown := s.stateAt(c.now.Add(-c.settings.ReadLag))
			if shown == nil || shown.status == Deleted || s.entry.kind != kind || !c.visible(r, s.entry) {
				return c.absent(kind).reply()
			}
			return reply{status: http.StatusOK, body: c.describeServer(s, shown)}
		}
		e, refused := c.find(r, kind)
		if refused != nil {
			return refused.reply()
		}
		return reply{status: http.StatusOK, body: c.describe(e, e.name, e.render())}
	}
}
