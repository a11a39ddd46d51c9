package observe

import (
	"context"
	"sync"
	"sync/atomic"
)

// sharedRead lets the callers that queue up behind one costly read share the
// next. When a whole pool is stuck, each Machine would otherwise list every
// Node. It is no cache: a caller only gets a read that began after it asked.
type sharedRead[T any] struct {
	init  sync.Once
	turn  chan struct{}
	begun atomic.Int64

	// The last result belongs to whoever has the turn.
	value T
	err   error
}

func (s *sharedRead[T]) get(ctx context.Context, read func(context.Context) (T, error)) (T, error) {
	s.init.Do(func() { s.turn = make(chan struct{}, 1) })
	before := s.begun.Load()
	select {
	case s.turn <- struct{}{}:
		defer func() { <-s.turn }()
	case <-ctx.Done():
		var none T
		return none, unreadable("a list", ctx.Err())
	}
	if s.begun.Load() == before {
		s.begun.Add(1)
		s.value, s.err = read(ctx)
	}
	return s.value, s.err
}
