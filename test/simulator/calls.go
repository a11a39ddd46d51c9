package simulator

import (
	"maps"
	"slices"
	"time"
)

// CallKey is a route, such as "GET /v1/instances/{id}", and the status of the
// reply. The status is zero for a call that has had no reply.
type CallKey struct {
	Route  string
	Status int
}

// Calls counts the calls that have arrived.
type Calls map[CallKey]int

// Total counts every call.
func (calls Calls) Total() int { return calls.sum(func(CallKey) bool { return true }) }

// Route counts the calls to one route.
func (calls Calls) Route(route string) int {
	return calls.sum(func(key CallKey) bool { return key.Route == route })
}

// Status counts the calls that were answered with one status.
func (calls Calls) Status(status int) int {
	return calls.sum(func(key CallKey) bool { return key.Status == status })
}

// ByRoute counts the calls to each route.
func (calls Calls) ByRoute() map[string]int {
	counts := map[string]int{}
	for key, n := range calls {
		counts[key.Route] += n
	}
	return counts
}

func (calls Calls) sum(wanted func(CallKey) bool) (total int) {
	for key, n := range calls {
		if wanted(key) {
			total += n
		}
	}
	return total
}

func (calls Calls) answered(route string, status int) {
	waiting := CallKey{Route: route}
	if calls[waiting]--; calls[waiting] == 0 {
		delete(calls, waiting)
	}
	calls[CallKey{route, status}]++
}

// Write is a call that tried to change something. Token requests are not writes.
type Write struct {
	At    time.Time
	Route string
	Path  string
	// ServerID and ServerName are set when the call was about a server.
	ServerID, ServerName string
	// Status is the cloud's own verdict, whatever a fault then told the client.
	// It is zero if a fault kept the call from being considered.
	Status  int
	Applied bool
}

// Calls returns the counts since the last reset.
func (c *Cloud) Calls() Calls {
	defer c.lock()()
	return maps.Clone(c.calls)
}

// Writes returns the writes since the last reset, oldest first.
func (c *Cloud) Writes() []Write {
	defer c.lock()()
	return slices.Clone(c.writes)
}

// ResetCalls forgets the counts and the writes.
func (c *Cloud) ResetCalls() {
	defer c.lock()()
	c.calls, c.writes = Calls{}, nil
}

func (c *Cloud) logWrite(r *call, result reply) {
	c.writes = append(c.writes, Write{
		At: c.now, Route: r.route, Path: r.URL.Path, ServerID: r.serverID, ServerName: r.serverName,
		Status: result.status, Applied: result.status != 0 && result.refusal == nil,
	})
}
