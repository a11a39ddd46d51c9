package blueprint

import (
	"context"
	"maps"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/singleflight"
	"k8s.io/utils/clock"
)

// lifetime spans a large scale-up. It can be long because a stale answer costs
// one refused create at worst.
const lifetime = 10 * time.Minute

// moment orders calls and lookups. A clock cannot: two events may read the
// same time from it.
type moment uint64

// cache holds the outcomes of lookups, and runs one lookup of a key at a time.
type cache struct {
	clock   clock.PassiveClock
	moments atomic.Uint64
	flights singleflight.Group

	mu sync.Mutex
	// Failures are kept apart, so that one does not displace a good answer.
	answers, failures map[string]outcome
}

type outcome struct {
	value        any
	err          error
	began, ended moment
	expires      time.Time
}

// demand says which outcomes will do for a caller.
type demand struct {
	// asked is when the caller's own call began.
	asked moment
	// live rules out the answers of lookups that began before that.
	live bool
}

func newCache(clock clock.PassiveClock) *cache {
	return &cache{clock: clock, answers: map[string]outcome{}, failures: map[string]outcome{}}
}

func (c *cache) now() moment { return moment(c.moments.Add(1)) }

// get returns an outcome that meets the demand. Callers for whom the lookup in
// flight began too early wait for its end, and then share the next one.
func (c *cache) get(ctx context.Context, key string, d demand, fetch func(context.Context) (any, error)) outcome {
	for {
		if found, ok := c.find(key, d); ok {
			return found
		}
		if ctx.Err() != nil {
			return outcome{err: ctx.Err()}
		}
		landed := c.flights.DoChan(key, func() (any, error) {
			if _, ok := c.find(key, d); !ok {
				c.lookUp(ctx, key, fetch)
			}
			return struct{}{}, nil
		})
		select {
		case <-landed:
		case <-ctx.Done():
		}
	}
}

func (c *cache) find(key string, d demand) (outcome, bool) {
	now := c.clock.Now()
	c.mu.Lock()
	defer c.mu.Unlock()
	if answer, ok := c.answers[key]; ok && (answer.began > d.asked || !d.live && now.Before(answer.expires)) {
		return answer, true
	}
	// A failure serves only those who were already waiting.
	failure := c.failures[key]
	return failure, failure.ended > d.asked
}

func (c *cache) lookUp(ctx context.Context, key string, fetch func(context.Context) (any, error)) {
	result := outcome{began: c.now()}
	result.value, result.err = fetch(ctx)
	if result.err != nil && ctx.Err() != nil {
		// The caller has left. That is no outcome: one who still waits asks again.
		return
	}
	now := c.clock.Now()
	result.ended, result.expires = c.now(), now.Add(lifetime)

	c.mu.Lock()
	defer c.mu.Unlock()
	kept := c.answers
	if result.err != nil {
		kept = c.failures
	}
	maps.DeleteFunc(kept, func(_ string, old outcome) bool { return !now.Before(old.expires) })
	kept[key] = result
}
