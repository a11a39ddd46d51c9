package simulator

import (
	"cmp"
	"encoding/json"
	"net/http"
	"slices"
	"strings"
	"time"
)

// Fault spoils the calls that it matches. An empty matcher matches every call.
// Of several faults, the oldest that fires is used.
type Fault struct {
	Service Service
	Method  string
	// Route is a pattern, with or without its method: "POST /v1/instances" or
	// "/v1/instances/{id}".
	Route string
	// APIKey matches token requests with this key, and calls with its tokens.
	APIKey string
	// NamePrefix matches calls about a server so named: its creation, calls to
	// its id, and lists filtered by its name.
	NamePrefix string

	// Times is how often the fault fires. Zero is until it is removed.
	Times int
	// Fraction is the share of matching calls that it hits. Zero is all.
	Fraction float64

	// Status refuses the call. Code and Message have defaults.
	Status     int
	Code       string
	Message    string
	RetryAfter time.Duration
	// Target is the field of the request that the refusal blames.
	Target string
	// Envelope is the shape of the refusal's body.
	Envelope Envelope
	// Body, if set, is sent as JSON in place of any envelope.
	Body string
	// EmptyErrors leaves the errors array of that refusal empty.
	EmptyErrors bool
	// Hang keeps silent until the client gives up.
	Hang bool
	// Drop closes the connection with no reply.
	Drop bool
	// Apply lets a write take effect despite Status, Hang or Drop. By itself it
	// implies Drop: the write is applied and its reply lost.
	Apply bool
	// Delay adds to the latency.
	Delay time.Duration
	// Oversize pads the reply with this many bytes.
	Oversize int
	// RepeatPageToken makes a page link to itself as the next one.
	RepeatPageToken bool
}

// Inject adds a fault. It panics on a route that does not exist, since such a
// fault would silently test nothing.
func (c *Cloud) Inject(fault Fault) (remove func()) {
	if !slices.ContainsFunc(c.routes, fault.matchesRoute) {
		badSeed("no route matches method %q and route %q", fault.Method, fault.Route)
	}
	if fault.EmptyErrors && fault.Status == 0 {
		fault.Status = http.StatusInternalServerError
	}
	if fault.Apply && !fault.replacesReply() {
		fault.Drop = true
	}
	return addRule(c, &c.faults, fault)
}

// SetOutage makes a service answer 503 to everything, or brings it back.
func (c *Cloud) SetOutage(service Service, down bool) {
	defer c.lock()()
	c.outages[service] = down
}

// Deny answers 403 to every call made with a key. IAM still gives it tokens.
func (c *Cloud) Deny(apiKey string) (allow func()) {
	removers := each([]Service{ServiceVPC, ServiceResourceManager, ServiceGlobalTagging}, func(s Service) func() {
		return c.Inject(Fault{Service: s, APIKey: apiKey, Status: http.StatusForbidden})
	})
	return all(removers...)
}

// Forbid answers 403 when a key reads one kind of thing, named as in the API's
// paths: "network_acls", "routes", "listeners" and so on. What lies under it goes
// too. An empty key stands for all keys.
func (c *Cloud) Forbid(apiKey, kind string) (allow func()) {
	var removers []func()
	for _, route := range c.routes {
		segments := strings.Split(route, "/")
		if segments[0] == "GET " && (slices.Contains(segments, kind) || segments[len(segments)-1]+"s" == kind) {
			removers = append(removers, c.Inject(Fault{Route: route, APIKey: apiKey, Status: http.StatusForbidden}))
		}
	}
	if len(removers) == 0 {
		badSeed("no route reads %q", kind)
	}
	return all(removers...)
}

// all joins functions that undo something, to run the last first.
func all(undos ...func()) func() {
	return func() {
		for _, undo := range slices.Backward(undos) {
			undo()
		}
	}
}

func (c *Cloud) faultFor(r *call) Fault {
	if c.outages[r.service] {
		return Fault{Status: http.StatusServiceUnavailable}
	}
	for i, fault := range c.faults {
		if !fault.matches(r) || fault.Fraction > 0 && c.dice.Float64() >= fault.Fraction {
			continue
		}
		if fault.Times == 1 {
			c.faults = slices.Delete(c.faults, i, i+1)
		}
		fault.Times = max(0, fault.Times-1)
		return *fault
	}
	return Fault{}
}

func (f *Fault) matches(r *call) bool {
	return (f.Service == "" || f.Service == r.service) &&
		(f.APIKey == "" || f.APIKey == r.caller.apiKey) &&
		strings.HasPrefix(r.serverName, f.NamePrefix) &&
		f.matchesRoute(r.route)
}

func (f *Fault) matchesRoute(route string) bool {
	method, path, _ := strings.Cut(route, " ")
	return (f.Method == "" || f.Method == method) && (f.Route == "" || f.Route == route || f.Route == path)
}

func (f *Fault) replacesReply() bool { return f.Status != 0 || f.Hang || f.Drop }

func (f *Fault) refusal() *refusal {
	usualCodes := map[int]string{
		http.StatusBadRequest:         "bad_request",
		http.StatusUnauthorized:       "not_authenticated",
		http.StatusForbidden:          "not_authorized",
		http.StatusNotFound:           "not_found",
		http.StatusConflict:           "conflict",
		http.StatusTooManyRequests:    "rate_limit_exceeded",
		http.StatusServiceUnavailable: "service_unavailable",
	}
	return &refusal{
		status:      f.Status,
		code:        cmp.Or(f.Code, usualCodes[f.Status], "internal_error"),
		message:     cmp.Or(f.Message, http.StatusText(f.Status)),
		retryAfter:  f.RetryAfter,
		emptyErrors: f.EmptyErrors,
		field:       f.Target,
		shape:       f.Envelope,
		body:        f.Body,
	}
}

func (c *Cloud) identifyServer(r *call) {
	switch e := c.entries[r.PathValue("id")]; {
	case e != nil && e.server != nil:
		r.serverID, r.serverName = e.id, e.name
	case r.createsServer():
		var named Identity
		// A malformed body is refused later, by the route.
		_ = json.Unmarshal(r.body, &named)
		r.serverName = named.Name
	case r.route == "GET /v1/instances", r.route == "GET /v1/bare_metal_servers":
		r.serverName = r.query.Get("name")
	}
}
