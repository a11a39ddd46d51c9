package simulator

import (
	"cmp"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

const (
	maxPerTagCall      = 100
	maxTagsPerResource = 1000
)

var legalTag = regexp.MustCompile(`^[A-Za-z0-9 _.:-]{1,128}$`)

type tag struct {
	name string
	// listed is when the tag starts to appear in lists.
	listed time.Time
}

type tagOptions struct{ replace, update, immediate bool }

type tagError struct{ prefix, message string }

// Tags returns the user tags of an existing resource, by id or CRN.
func (c *Cloud) Tags(idOrCRN string) []string {
	defer c.lock()()
	if e := c.entries[idOrCRN]; e != nil {
		return e.tagNames()
	}
	return nil
}

// AttachTags tags a resource, by id or CRN, as somebody else would.
func (c *Cloud) AttachTags(idOrCRN string, tags ...string) {
	defer c.lock()()
	e := c.entries[idOrCRN]
	if e == nil {
		badSeed("no resource %q", idOrCRN)
		return
	}
	c.attachTags(e, tags, tagOptions{immediate: true})
}

// FailTagging makes tagging fail, inside a 200, for resources whose name, id or
// CRN has the prefix.
func (c *Cloud) FailTagging(prefix, message string) (remove func()) {
	return addRule(c, &c.tagErrors, tagError{prefix, cmp.Or(message, "The resource could not be tagged.")})
}

func (e *entry) tagNames() []string { return each(e.tags, func(t tag) string { return t.name }) }

func checkTags(field string, names []string) *refusal {
	for _, name := range names {
		if !legalTag.MatchString(name) || strings.TrimSpace(name) == "" {
			return badField(field, "the tag %q must match %s.", name, legalTag)
		}
	}
	return nil
}

func normalTag(name string) string { return strings.ToLower(strings.TrimSpace(name)) }

// attachTags returns why it changed nothing, if so.
func (c *Cloud) attachTags(e *entry, names []string, options tagOptions) (problem string) {
	names = each(names, normalTag)
	tags := slices.DeleteFunc(slices.Clone(e.tags), func(old tag) bool {
		key, _, _ := strings.Cut(old.name, ":")
		updated := options.update && slices.ContainsFunc(names, func(name string) bool { return strings.HasPrefix(name, key+":") })
		return (options.replace || updated) && !slices.Contains(names, old.name)
	})
	listed := c.now
	if !options.immediate {
		listed = listed.Add(c.settings.TagLag)
	}
	for _, name := range names {
		if !slices.ContainsFunc(tags, func(t tag) bool { return t.name == name }) {
			tags = append(tags, tag{name, listed})
		}
	}
	if len(tags) > maxTagsPerResource {
		return "The resource would have too many tags."
	}
	e.tags = tags
	return ""
}

func detachTags(e *entry, names []string, _ tagOptions) (problem string) {
	names = each(names, normalTag)
	e.tags = slices.DeleteFunc(e.tags, func(t tag) bool { return slices.Contains(names, t.name) })
	return ""
}

type tagRequest struct {
	Resources []struct {
		ID   string `json:"resource_id"`
		Type string `json:"resource_type"`
	} `json:"resources"`
	TagName  *string  `json:"tag_name"`
	TagNames []string `json:"tag_names"`
}

// checkTagType admits user tags, the only ones that a cluster's key may touch.
func checkTagType(r *call) *refusal {
	tagType := cmp.Or(r.query.Get("tag_type"), "user")
	if tagType == "access" || tagType == "service" {
		return refuse(http.StatusForbidden, "not_authorized", "Not authorized to manage %s tags.", tagType)
	}
	return checkEnum("tag_type", &tagType, "user")
}

func (c *Cloud) changeTags(apply func(*entry, []string, tagOptions) string) handler {
	return func(r *call) reply {
		request, refused := decode[tagRequest](r.body)
		names := request.TagNames
		if request.TagName != nil {
			names = append(names, *request.TagName)
		}
		resources, tags := int64(len(request.Resources)), int64(len(names))
		if refused := cmp.Or(refused, checkTagType(r), checkTags("tag_names", names),
			checkRange("resources", &resources, 1, maxPerTagCall), checkRange("tag_names", &tags, 1, maxPerTagCall),
		); refused != nil {
			return refused.reply()
		}
		options := tagOptions{replace: r.query.Get("replace") == "true", update: r.query.Get("update") == "true"}
		var results []document
		for _, resource := range request.Resources {
			e, problem := c.taggable(r, resource.ID)
			if problem == "" {
				problem = apply(e, names, options)
			}
			result := document{"resource_id": resource.ID, "is_error": problem != ""}
			if problem != "" {
				result["message"] = problem
			}
			results = append(results, result)
		}
		return respond(http.StatusOK, document{"results": results})
	}
}

func (c *Cloud) taggable(r *call, crn string) (_ *entry, problem string) {
	e := c.entries[crn]
	if e == nil || e.crn != crn || !c.visible(r, e) {
		return nil, "The resource was not found, or you may not tag it."
	}
	for _, rule := range c.tagErrors {
		if slices.ContainsFunc([]string{e.name, e.id, e.crn}, func(s string) bool { return strings.HasPrefix(s, rule.prefix) }) {
			return nil, rule.message
		}
	}
	return e, ""
}

func (c *Cloud) listTags(r *call) reply {
	offset, offsetErr := strconv.Atoi(cmp.Or(r.query.Get("offset"), "0"))
	limit, limitErr := strconv.Atoi(cmp.Or(r.query.Get("limit"), "100"))
	if offsetErr != nil || limitErr != nil || offset < 0 || limit < 1 || limit > maxTagsPerResource {
		return badField("limit", "the limit or the offset is out of range.").reply()
	}
	if refused := checkTagType(r); refused != nil {
		return refused.reply()
	}
	candidates := c.entries
	if r.query.Has("attached_to") {
		crn := r.query.Get("attached_to")
		candidates = map[string]*entry{crn: c.entries[crn]}
	}
	var names []string
	for key, e := range candidates {
		if e == nil || key != e.crn || !c.visible(r, e) {
			continue
		}
		for _, t := range e.tags {
			if !t.listed.After(c.now) {
				names = append(names, t.name)
			}
		}
	}
	slices.Sort(names)
	names = slices.Compact(names)
	shown := names[min(offset, len(names)):]
	return respond(http.StatusOK, document{
		"total_count": len(names), "offset": offset, "limit": limit,
		"items": each(shown[:min(limit, len(shown))], func(name string) document { return document{"name": name} }),
	})
}
