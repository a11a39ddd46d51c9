// Package simulator is one region of IBM Cloud, for the real SDKs to talk to.
// A [Cloud] serves IAM, Resource Manager, Global Tagging and VPC on one base
// URL (VPC under /v1), either as an [net/http.Handler] or in memory through
// [Cloud.Transport].
//
// It follows the SDKs' models and IBM's documentation, and has never been
// compared with a live account. What those sources leave open is a field of
// [Settings].
//
// A test seeds the cloud with the Add methods, which panic on a seed that makes
// no sense; steers it as a person at the console would; breaks it with
// [Cloud.Inject]; and reads the outcome from snapshots. Every method is safe
// for concurrent use. But for console sessions, the cloud starts no goroutine:
// whatever has fallen due on its clock happens, in order, when it is next asked
// anything.
package simulator

import (
	"cmp"
	"fmt"
	"hash/fnv"
	"math/rand/v2"
	"net/http"
	"slices"
	"sort"
	"sync"
	"time"

	"golang.org/x/time/rate"
	"k8s.io/utils/clock"
)

// Every Cloud starts with this account, which this key opens.
const (
	DefaultAccountID = "0a1b2c3d4e5f60718293a4b5c6d7e8f9"
	DefaultAPIKey    = "simulated-api-key"
)

// Options configure a new Cloud. The zero value is an instant, healthy us-south.
type Options struct {
	Region string
	// Clock drives every delay and lifetime. The SDK judges a token's expiry by
	// the real time, so start a fake clock at time.Now().
	Clock clock.Clock
	// Seed decides the ids, and which calls a fractional fault hits.
	Seed uint64
	// Settings can be changed later with Configure.
	Settings Settings
}

// Cloud is one simulated region.
type Cloud struct {
	region string
	clock  clock.Clock
	mux    *http.ServeMux
	routes []string

	mu sync.Mutex
	// now is the time at which the holder of mu acts.
	now      time.Time
	agenda   []event
	ids      *rand.Rand
	dice     *rand.Rand
	settings Settings
	limiter  *rate.Limiter

	accounts map[string]Account
	keys     map[string]*credential
	trusted  []TrustedProfile
	tokens   map[string]token

	sequence    int
	collections map[collection][]*entry
	// entries holds everything that exists, by id and by CRN.
	entries    map[string]*entry
	profiles   []Profile
	offerings  []CatalogOffering
	nameOwners map[serverName]*server
	pools      map[string]*pool
	// everServers holds servers by id, deleted ones too.
	everServers map[string]*server

	// controlPlanes are keyed by the name of their internal API.
	controlPlanes map[string]*controlPlane
	pointers      map[string]pointer
	unseen        []host

	quirkRules []*quirkRule
	shortages  []*shortage
	hidden     []*hiding
	tagErrors  []*tagError
	faults     []*Fault
	outages    map[Service]bool

	calls  Calls
	writes []Write
}

// New returns a region that holds the default account and the built-in profiles.
func New(options Options) *Cloud {
	region := cmp.Or(options.Region, "us-south")
	salt := fnv.New64a()
	_, _ = salt.Write([]byte(region))
	c := &Cloud{
		region:        region,
		clock:         options.Clock,
		ids:           rand.New(rand.NewPCG(options.Seed, salt.Sum64())),
		dice:          rand.New(rand.NewPCG(options.Seed, 0)),
		accounts:      map[string]Account{},
		keys:          map[string]*credential{},
		tokens:        map[string]token{},
		collections:   map[collection][]*entry{},
		entries:       map[string]*entry{},
		nameOwners:    map[serverName]*server{},
		pools:         map[string]*pool{},
		controlPlanes: map[string]*controlPlane{},
		pointers:      map[string]pointer{},
		everServers:   map[string]*server{},
		outages:       map[Service]bool{},
		calls:         Calls{},
	}
	if c.clock == nil {
		c.clock = clock.RealClock{}
	}
	c.registerRoutes()
	c.Configure(func(s *Settings) { *s = options.Settings })
	c.AddAccount(Account{ID: DefaultAccountID, APIKey: DefaultAPIKey})
	for _, profile := range builtInProfiles(c.Zones()) {
		c.AddProfile(profile)
	}
	return c
}

// Region returns the name of the region.
func (c *Cloud) Region() string { return c.region }

// Zones returns the names of the region's three zones.
func (c *Cloud) Zones() []string {
	return []string{c.region + "-1", c.region + "-2", c.region + "-3"}
}

type event struct {
	due time.Time
	do  func()
}

// lock takes the mutex, brings the cloud up to the present and returns the
// function that lets go.
func (c *Cloud) lock() (unlock func()) {
	c.mu.Lock()
	present := c.clock.Now()
	for len(c.agenda) > 0 && !c.agenda[0].due.After(present) {
		next := c.agenda[0]
		c.agenda[0] = event{}
		c.agenda = c.agenda[1:]
		c.now = next.due
		next.do()
	}
	c.now = present
	return c.mu.Unlock
}

// at schedules do, behind everything else that is due by then.
func (c *Cloud) at(due time.Time, do func()) {
	if due.Before(c.now) {
		due = c.now
	}
	i := sort.Search(len(c.agenda), func(i int) bool { return c.agenda[i].due.After(due) })
	c.agenda = slices.Insert(c.agenda, i, event{due, do})
}

func (c *Cloud) after(delay time.Duration, do func()) { c.at(c.now.Add(delay), do) }

// addRule appends a rule to a list and returns the function that takes it out.
func addRule[T any](c *Cloud, list *[]*T, rule T) (remove func()) {
	defer c.lock()()
	added := &rule
	*list = append(*list, added)
	return func() {
		defer c.lock()()
		*list = slices.DeleteFunc(*list, func(other *T) bool { return other == added })
	}
}

func (c *Cloud) hexID() string {
	return fmt.Sprintf("%016x%016x", c.ids.Uint64(), c.ids.Uint64())
}

func (c *Cloud) uuid() string {
	h := c.hexID()
	return fmt.Sprintf("%s-%s-4%s-a%s-%s", h[:8], h[8:12], h[13:16], h[17:20], h[20:])
}

// inventName stands in for the words that the cloud picks for an unnamed thing.
func (c *Cloud) inventName() string { return "unnamed-" + c.hexID()[:16] }

func badSeed(format string, args ...any) {
	panic("simulator: " + fmt.Sprintf(format, args...))
}
