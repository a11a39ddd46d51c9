package inventory

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/singleflight"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/clock"

	"github.com/openshift/machine-api-provider-ibmcloud/pkg/cloud"
)

// View is what is known of the servers in one location.
type View struct {
	scope
	lifetime context.Context
	stop     context.CancelFunc
	clock    clock.Clock
	wake     func(types.NamespacedName)

	// tried is closed when the first listing has ended, well or badly.
	tried chan struct{}
	// nudge tells the poller that the next listing may be due sooner.
	nudge  chan struct{}
	probes singleflight.Group
	// sharers counts the views, this one included, that draw on one rate limit.
	sharers atomic.Int64

	mu       sync.Mutex
	contents contents
	// watchers holds the id that each Machine records, and holders the reverse.
	watchers  map[types.NamespacedName]string
	holders   map[string][]types.NamespacedName
	pace      pace
	vpcReadAt time.Time
}

func newView(ctx context.Context, s scope, clock clock.Clock, wake func(types.NamespacedName)) *View {
	ctx, stop := context.WithCancel(ctx)
	return &View{
		scope:    s,
		lifetime: ctx,
		stop:     stop,
		clock:    clock,
		wake:     wake,
		tried:    make(chan struct{}),
		nudge:    make(chan struct{}, 1),
		contents: newContents(),
		watchers: map[types.NamespacedName]string{},
		holders:  map[string][]types.NamespacedName{},
		pace:     pace{surveyedAt: clock.Now()},
	}
}

// Cloud returns the connection that the view is read through.
func (v *View) Cloud() Cloud { return v.cloud }

// ByID returns the cached server with an id, if there is one.
func (v *View) ByID(ctx context.Context, id string) ([]cloud.Server, error) {
	return v.cached(ctx, func(c *contents) []cloud.Server { return c.trusted(id) })
}

// ByName returns the cached server with a name, if there is one.
func (v *View) ByName(ctx context.Context, name string) ([]cloud.Server, error) {
	return v.cached(ctx, func(c *contents) []cloud.Server { return c.withName(name) })
}

// All returns every cached server.
func (v *View) All(ctx context.Context) ([]cloud.Server, error) {
	return v.cached(ctx, (*contents).all)
}

// cached waits for the first listing. Once one has succeeded the view answers
// through any outage, which is what keeps an outage from touching settled Machines.
func (v *View) cached(ctx context.Context, pick func(*contents) []cloud.Server) ([]cloud.Server, error) {
	select {
	case <-v.tried:
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.pace.listedAt.IsZero() {
		return nil, v.pace.err
	}
	return pick(&v.contents), nil
}

// Read asks the cloud for a server, on behalf of a Machine. The result is empty
// if the cloud denies knowing it.
func (v *View) Read(ctx context.Context, reader types.NamespacedName, id string) ([]cloud.Server, error) {
	v.mu.Lock()
	asked := v.contents.edits
	v.mu.Unlock()
	server, err := v.cloud.Server(ctx, v.location.Kind, id)
	switch {
	case cloud.Is(err, cloud.NotFound):
		v.learn(reader, id, func(c *contents) { c.remove(id) })
		return nil, nil
	case err != nil:
		return nil, err
	case server.Location == v.location:
		v.learn(reader, id, func(c *contents) { c.putRead(server, asked) })
	}
	return []cloud.Server{server}, nil
}

// learn stores what one Machine has read, and tells the others that record the
// server, as the original of a copy does: the next poll will be no news to them.
func (v *View) learn(reader types.NamespacedName, id string, change func(*contents)) {
	var others []types.NamespacedName
	v.edit(func(c *contents) {
		before := c.withID(id)
		if change(c); differ(before, c.withID(id)) {
			others = slices.Clone(v.holders[id])
		}
	})
	for _, machine := range others {
		if machine != reader {
			v.wake(machine)
		}
	}
}

// GroupVisible reports whether the credentials can see into the view's resource
// group, by reads that begin after the call.
func (v *View) GroupVisible(ctx context.Context) (bool, error) {
	return extend(v.cloud).SeesResourceGroup(ctx, v.location.ResourceGroupID, v.location.Kind)
}

// VPCReadable reports whether the VPC could be read no longer than maxAge ago,
// and asks the cloud if that is not known.
func (v *View) VPCReadable(ctx context.Context, maxAge time.Duration) (bool, error) {
	v.mu.Lock()
	recent := !v.vpcReadAt.IsZero() && v.clock.Since(v.vpcReadAt) < maxAge
	v.mu.Unlock()
	if recent {
		return true, nil
	}

	var err error
	if maxAge == 0 {
		err = v.probeVPC(ctx)
	} else {
		_, err, _ = v.probes.Do("", func() (any, error) { return nil, v.probeVPC(ctx) })
	}
	if cloud.Is(err, cloud.NotFound) {
		return false, nil
	}
	return err == nil, err
}

func (v *View) probeVPC(ctx context.Context) error {
	startedAt := v.clock.Now()
	err := v.cloud.CheckVPC(ctx, v.location.VPCID)
	v.mu.Lock()
	defer v.mu.Unlock()
	v.vpcReadAt = time.Time{}
	if err == nil {
		v.vpcReadAt = startedAt
	}
	return err
}

// Create makes a server.
func (v *View) Create(ctx context.Context, request cloud.LaunchRequest) (cloud.Server, error) {
	server, err := v.cloud.CreateServer(ctx, request)
	if err == nil {
		v.edit(func(c *contents) { c.put(server, v.clock.Now()) })
	}
	return server, err
}

// Delete asks for a server's deletion.
func (v *View) Delete(ctx context.Context, server cloud.Server) error {
	return v.change(ctx, server, cloud.Deleting, func(ctx context.Context, id string) error {
		return v.cloud.DeleteServer(ctx, v.location.Kind, id)
	})
}

// PowerOff stops a server at once, without waiting for its operating system.
func (v *View) PowerOff(ctx context.Context, server cloud.Server) error {
	if v.location.Kind == cloud.BareMetal {
		return v.change(ctx, server, cloud.Stopping, v.cloud.StopServer)
	}
	return v.change(ctx, server, cloud.Stopping, extend(v.cloud).ForceStopInstance)
}

// PowerOn starts a stopped server.
func (v *View) PowerOn(ctx context.Context, server cloud.Server) error {
	if v.location.Kind == cloud.BareMetal {
		return v.change(ctx, server, cloud.Starting, v.cloud.StartServer)
	}
	return v.change(ctx, server, cloud.Starting, extend(v.cloud).StartInstance)
}

func (v *View) change(ctx context.Context, server cloud.Server, next cloud.State, call func(context.Context, string) error) error {
	err := call(ctx, server.ID)
	if err != nil && cloud.AsError(err).Reason == cloud.ReasonThrottled {
		return err
	}
	v.edit(func(c *contents) {
		if err != nil {
			c.doubt(server.ID)
			return
		}
		server.State = next
		c.put(server, v.clock.Now())
	})
	return err
}

func (v *View) edit(change func(*contents)) {
	v.mu.Lock()
	change(&v.contents)
	v.mu.Unlock()
	v.nudgePoller()
}

func (v *View) nudgePoller() {
	select {
	case v.nudge <- struct{}{}:
	default:
	}
}

func (v *View) watch(machine types.NamespacedName, id string) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if known, watching := v.watchers[machine]; !watching || known != id {
		v.release(machine)
		if v.watchers[machine] = id; id != "" {
			v.holders[id] = append(v.holders[id], machine)
		}
		v.nudgePoller()
	}
}

// unwatch returns how many watchers are left.
func (v *View) unwatch(machine types.NamespacedName) int {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.release(machine)
	return len(v.watchers)
}

// release drops a Machine's watch. The caller holds the mutex.
func (v *View) release(machine types.NamespacedName) {
	id := v.watchers[machine]
	delete(v.watchers, machine)
	v.holders[id] = slices.DeleteFunc(v.holders[id], func(m types.NamespacedName) bool { return m == machine })
	if len(v.holders[id]) == 0 {
		delete(v.holders, id)
	}
}

func (v *View) age() time.Duration {
	v.mu.Lock()
	defer v.mu.Unlock()
	return v.clock.Since(v.pace.surveyedAt)
}
