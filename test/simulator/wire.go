package simulator

import (
	"encoding/json"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"time"

	strictjson "sigs.k8s.io/json"
)

// document is a JSON object in a reply. Replies are only ever written, so they
// are literals that read like the JSON they become. Requests have real types.
type document map[string]any

// none is an empty JSON array.
type none [0]struct{}

// Identity is how a request refers to a resource: by exactly one of its fields.
type Identity struct {
	ID   string `json:"id"`
	CRN  string `json:"crn"`
	Href string `json:"href"`
	Name string `json:"name"`
}

// reference is how a reply refers to a resource.
type reference struct {
	CRN          string `json:"crn,omitempty"`
	Href         string `json:"href"`
	ID           string `json:"id,omitempty"`
	Name         string `json:"name,omitempty"`
	ResourceType string `json:"resource_type,omitempty"`
}

// reply is the answer to a call: a body, a refusal or neither.
type reply struct {
	status  int
	body    []byte
	refusal *refusal
}

func respond(status int, body document) reply { return reply{status: status, body: marshal(body)} }

func marshal(body any) []byte {
	data, err := json.Marshal(body)
	mustSucceed(err)
	return data
}

// mustSucceed is for errors that only a bug here could cause.
func mustSucceed(err error) {
	if err != nil {
		panic(err)
	}
}

// encode renders a VPC resource.
func (c *Cloud) encode(resource document) []byte {
	if c.settings.UnknownFields {
		resource["future_feature"] = document{"mode": "automatic", "levels": []int{1, 2}}
	}
	return marshal(resource)
}

// refusal is an error as the cloud reports it.
type refusal struct {
	status      int
	code        string
	message     string
	field       string
	retryAfter  time.Duration
	emptyErrors bool
	shape       Envelope
	body        string
}

func refuse(status int, code, format string, args ...any) *refusal {
	return &refusal{status: status, code: code, message: fmt.Sprintf(format, args...)}
}

// invalid refuses one field of a request.
func invalid(code, field, format string, args ...any) *refusal {
	r := refuse(http.StatusBadRequest, code, format, args...)
	r.field = field
	return r
}

func badField(field, format string, args ...any) *refusal {
	return invalid("validation_invalid_argument", field, "%s: %s", field, fmt.Sprintf(format, args...))
}

func missing(field string) *refusal {
	return invalid("validation_required_field_missing", field, "Required field %s is missing.", field)
}

func notFound(noun string) *refusal {
	return refuse(http.StatusNotFound, "not_found", "The %s was not found.", noun)
}

func (r *refusal) reply() reply { return reply{status: r.status, refusal: r} }

// decode reads a request body, and refuses unknown and repeated fields.
func decode[T any](body []byte) (T, *refusal) {
	var request T
	problems, err := strictjson.UnmarshalStrict(body, &request)
	if err == nil && len(problems) > 0 {
		err = problems[0]
	}
	if err != nil {
		return request, refuse(http.StatusBadRequest, "bad_field", "The request body is not valid: %v.", err)
	}
	return request, nil
}

var legalName = regexp.MustCompile(`^[a-z]([-a-z0-9]{0,61}[a-z0-9])?$`)

// checkName passes an absent name, for which the cloud invents one.
func checkName(field string, name *string) *refusal {
	if name == nil || legalName.MatchString(*name) {
		return nil
	}
	return invalid("validation_invalid_name", field, "The name %q must match %s.", *name, legalName)
}

// checkEnum passes an absent value.
func checkEnum[T comparable](field string, value *T, allowed ...T) *refusal {
	if value == nil || slices.Contains(allowed, *value) {
		return nil
	}
	return invalid("validation_enum", field, "%s: the value %v is not one of %v.", field, *value, allowed)
}

// checkRange passes an absent value.
func checkRange(field string, value *int64, least, most int64) *refusal {
	if value == nil || least <= *value && *value <= most {
		return nil
	}
	return badField(field, "%d is not between %d and %d.", *value, least, most)
}

func timestamp(t time.Time) string { return t.UTC().Format(time.RFC3339) }

// preciseTimestamp is how the parts of a balancer tell the time.
func preciseTimestamp(t time.Time) string { return t.UTC().Format("2006-01-02T15:04:05.999999Z") }

// href is under a name that cannot resolve, so that nothing follows it by mistake.
func (c *Cloud) href(path string) string {
	return "https://" + c.region + ".iaas.simulator.invalid/v1/" + path
}

func (c *Cloud) zoneReference(zone string) reference {
	return reference{Href: c.href("regions/" + c.region + "/zones/" + zone), Name: zone}
}

// each maps a list, to an empty one and never to a JSON null.
func each[T, U any](items []T, convert func(T) U) []U {
	converted := make([]U, len(items))
	for i, item := range items {
		converted[i] = convert(item)
	}
	return converted
}
