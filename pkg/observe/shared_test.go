package observe

import (
	"context"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

func TestCallersShareOnlyAReadThatBeganAfterTheyAsked(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var shared sharedRead[time.Time]
		var reads int
		read := func(ctx context.Context) (time.Time, error) {
			reads++
			began := time.Now()
			time.Sleep(time.Second)
			return began, ctx.Err()
		}
		var callers sync.WaitGroup
		for range 50 {
			callers.Go(func() {
				asked := time.Now()
				if began, err := shared.get(t.Context(), read); err != nil || began.Before(asked) {
					t.Errorf("asked at %v and got the read of %v, %v", asked, began, err)
				}
			})
			time.Sleep(time.Millisecond)
		}
		callers.Wait()
		if reads != 2 {
			t.Errorf("%d reads", reads)
		}
	})
}
