package simulator

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"hash/crc32"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strconv"
	"strings"
)

const (
	defaultLimit = 50
	maxLimit     = 100
)

// listFilters gives the filters of each VPC collection. Any other parameter is
// ignored, so a client that counts on one gets too much.
func listFilters() map[collection][]string {
	const group, zone = "resource_group.id", "zone.name"
	by := func(other string) []string { return []string{other + ".id", other + ".crn", other + ".name"} }
	anyServer := slices.Concat([]string{"name", group}, by("vpc"), by("reservation"))
	return map[collection][]string{
		vpcs:              {group, "classic_access"},
		subnets:           append(by("vpc"), group, zone),
		securityGroups:    append(by("vpc"), group),
		images:            {"name", group, "status", "visibility", "user_data_format", "remote.account.id"},
		dedicatedHosts:    {"name", group, zone, "dedicated_host_group.id"},
		hostGroups:        {"name", group, zone},
		placementGroups:   nil,
		reservations:      {"name", group, zone, "affinity_policy", "profile.resource_type"},
		sshKeys:           {group},
		loadBalancers:     nil,
		networkACLs:       {group},
		publicGateways:    {group},
		floatingIPs:       {group, "target.id"},
		volumes:           {"name", zone, "attachment_state", "tag"},
		virtualInterfaces: {group},
		bareMetalServers:  anyServer,
		instances: slices.Concat(anyServer, by("dedicated_host"), by("placement_group"), by("cluster_network"), []string{
			"availability.class", "reservation_affinity.policy",
			"instance_group_membership.instance_group.id", "instance_group_membership.instance_group.crn",
		}),
	}
}

type filter struct {
	field  string
	values []string
}

// row is a match. It is rendered only if it lands on the page.
type row struct {
	*entry
	// shown is the state in which a server is listed.
	shown *state
}

func (c *Cloud) list(kind collection, supported []string) handler {
	return func(r *call) reply {
		var filters []filter
		for _, field := range supported {
			if !r.query.Has(field) {
				continue
			}
			values := []string{r.query.Get(field)}
			if field == "status" || field == "user_data_format" {
				values = strings.Split(values[0], ",")
			}
			filters = append(filters, filter{field, values})
		}
		rows := make([]row, 0, len(c.collections[kind]))
		for _, e := range c.collections[kind] {
			if candidate, listed := c.rowFor(e); listed && candidate.passes(filters) && c.visible(r, e) {
				rows = append(rows, candidate)
			}
		}
		position := func(item row) int { return item.sequence }
		if slices.Contains([]collection{vpcs, subnets, securityGroups, networkACLs}, kind) {
			// The cloud lists these in no order that has to do with their age.
			position = func(item row) int { return int(crc32.ChecksumIEEE([]byte(item.id)))<<20 + item.sequence }
			slices.SortFunc(rows, func(a, b row) int { return position(a) - position(b) })
		}
		return page(c, r, rows, position, func(item row) []byte {
			if item.shown != nil {
				return c.describeServer(item.server, item.shown)
			}
			return c.describe(item.entry, item.name, item.render())
		})
	}
}

func (c *Cloud) rowFor(e *entry) (match row, listed bool) {
	s := e.server
	if s == nil {
		return row{entry: e}, !e.removed
	}
	shown := s.stateAt(c.now.Add(-c.settings.ListLag))
	tooNew := c.settings.ListNewAfter > 0 && c.now.Sub(e.created) < c.settings.ListNewAfter
	return row{e, shown}, shown != nil && shown.status != Deleted && !s.Unlisted && !tooNew
}

func (item row) passes(filters []filter) bool {
	for _, f := range filters {
		value := item.fields[f.field]
		switch {
		case f.field == "tag" && slices.Contains(item.tagNames(), f.values[0]):
			continue
		case f.field == "name" && item.shown != nil:
			value = item.shown.name
		case f.field == "name":
			value = item.name
		}
		if !slices.Contains(f.values, value) {
			return false
		}
	}
	return true
}

// page answers with one page of items, which come oldest first. A token names
// an item and not an offset, so a change between pages skips no survivor.
func page[T any](c *Cloud, r *call, items []T, position func(T) int, render func(T) []byte) reply {
	return pageInOrder(c, r, items, c.settings.ListOldestFirst, position, render)
}

func pageInOrder[T any](c *Cloud, r *call, items []T, oldestFirst bool, position func(T) int, render func(T) []byte) reply {
	limit := defaultLimit
	if r.query.Has("limit") {
		var err error
		if limit, err = strconv.Atoi(r.query.Get("limit")); err != nil || limit < 1 || limit > maxLimit {
			return badField("limit", "it must be between 1 and %d.", maxLimit).reply()
		}
	}
	if c.settings.PageSize > 0 {
		limit = min(limit, c.settings.PageSize)
	}
	direction := 1
	if !oldestFirst {
		direction = -1
		slices.Reverse(items)
	}
	envelope := document{"limit": limit, "total_count": len(items), "first": c.pageLink(r, limit, "")}

	if r.query.Has("start") {
		start, ok := parsePageToken(r.query.Get("start"))
		if !ok {
			return badField("start", "the token is not valid.").reply()
		}
		skip, _ := slices.BinarySearchFunc(items, start, func(item T, start int) int { return direction * (position(item) - start) })
		items = items[skip:]
	}
	switch {
	case r.fault.RepeatPageToken && r.query.Has("start"):
		envelope["next"] = c.pageLink(r, limit, r.query.Get("start"))
	case r.fault.RepeatPageToken && len(items) > 0:
		envelope["next"] = c.pageLink(r, limit, pageToken(position(items[0])))
	case len(items) > limit:
		envelope["next"] = c.pageLink(r, limit, pageToken(position(items[limit])))
	}

	// The items are already JSON, and the encoder would only scan them again.
	head := marshal(envelope)
	parts := [][]byte{fmt.Appendf(head[:len(head)-1], ",%q:[", path.Base(r.URL.Path))}
	comma := []byte(",")
	for i, item := range items[:min(limit, len(items))] {
		if i > 0 {
			parts = append(parts, comma)
		}
		parts = append(parts, render(item))
	}
	return reply{status: http.StatusOK, body: bytes.Join(append(parts, []byte("]}")), nil)}
}

func (c *Cloud) pageLink(r *call, limit int, start string) reference {
	query := url.Values{"limit": {strconv.Itoa(limit)}}
	for name, values := range r.query {
		if !slices.Contains([]string{"limit", "start", "version", "generation"}, name) {
			query[name] = values
		}
	}
	if start != "" {
		query.Set("start", start)
	}
	return reference{Href: c.href(strings.TrimPrefix(r.URL.Path, "/v1/")) + "?" + query.Encode()}
}

const pageTokenFormat = "resume at %d"

func pageToken(position int) string {
	return base64.RawURLEncoding.EncodeToString(fmt.Appendf(nil, pageTokenFormat, position))
}

func parsePageToken(token string) (position int, ok bool) {
	text, err := base64.RawURLEncoding.DecodeString(token)
	if err == nil {
		_, err = fmt.Sscanf(string(text), pageTokenFormat, &position)
	}
	return position, err == nil
}
