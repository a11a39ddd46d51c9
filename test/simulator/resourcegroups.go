package simulator

import (
	"cmp"
	"net/http"
)

// ResourceGroup holds resources. A seed belongs to the account of the group that
// it names. One that names none goes into its VPC's group, or else into the
// default account's "Default". Every seed's ID may be chosen or left empty.
type ResourceGroup struct {
	ID, CRN, Name string
	// AccountID is the default account's if empty.
	AccountID string
}

// AddResourceGroup adds a resource group.
func (c *Cloud) AddResourceGroup(group ResourceGroup) ResourceGroup {
	defer c.lock()()
	group.AccountID = c.account(group.AccountID).ID
	return c.addResourceGroup(group)
}

func (c *Cloud) addResourceGroup(group ResourceGroup) ResourceGroup {
	group.ID = cmp.Or(group.ID, c.hexID())
	group.CRN = "crn:v1:bluemix:public:resource-controller::a/" + group.AccountID + "::resource-group:" + group.ID
	group.Name = c.add(&entry{kind: resourceGroups, id: group.ID, crn: group.CRN, name: group.Name, account: group.AccountID}).name
	return group
}

func (c *Cloud) listResourceGroups(r *call) reply {
	if account := r.query.Get("account_id"); account != "" && account != r.caller.account {
		return refuse(http.StatusForbidden, "not_authorized", "The token does not belong to account %s.", account).reply()
	}
	found := []document{}
	for _, e := range c.live(resourceGroups) {
		named := !r.query.Has("name") || r.query.Get("name") == e.name
		if named && c.visible(r, e) && (r.query.Get("default") != "true" || c.isDefaultGroup(e)) {
			found = append(found, c.describeResourceGroup(e))
		}
	}
	return respond(http.StatusOK, document{"resources": found})
}

func (c *Cloud) getResourceGroup(r *call) reply {
	e, refused := c.find(r, resourceGroups)
	if refused != nil {
		return refused.reply()
	}
	return respond(http.StatusOK, c.describeResourceGroup(e))
}

func (c *Cloud) isDefaultGroup(e *entry) bool {
	return c.accounts[e.account].DefaultResourceGroupID == e.id
}

func (c *Cloud) describeResourceGroup(e *entry) document {
	return document{
		"id": e.id, "crn": e.crn, "name": e.name, "account_id": e.account, "state": "ACTIVE",
		"default": c.isDefaultGroup(e), "created_at": timestamp(e.created), "updated_at": timestamp(e.created),
		"enable_reclamation": false, "resource_linkages": none{}, "quota_id": "standard", "quota_url": "/v2/quota_definitions/standard",
		"teams_url": "/v2/resource_groups/" + e.id + "/teams", "payment_methods_url": "/v2/resource_groups/" + e.id + "/payment_methods",
	}
}
