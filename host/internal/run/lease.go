package run

import (
	"cmp"
	"context"
	"sync"
	"time"
)

// every calls f at intervals until the returned function, which waits for it, is called.
func every(interval time.Duration, f func()) (end func()) {
	done := make(chan struct{})
	var wg sync.WaitGroup
	wg.Go(func() {
		ticker := time.NewTicker(interval)
		defer ticker.Stop()
		for {
			select {
			case <-ticker.C:
				f()
			case <-done:
				return
			}
		}
	})
	return func() {
		close(done)
		wg.Wait()
	}
}

// beat renews the lease. It also stores the time taken, which a crash in a long call
// or in a subagent would else give back to the budget.
func (w *worker) beat(before time.Duration) {
	w.mu.Lock()
	defer w.mu.Unlock()
	c := w.durable
	c.Active = before + time.Since(w.claimed)
	_ = w.writeLocked(context.Background(), &Change{Checkpoint: &c}) // a failure stops the run
}

func (w *worker) write(ctx context.Context, c *Change) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.writeLocked(ctx, c)
}

func (w *worker) writeLocked(ctx context.Context, c *Change) error {
	if w.broken != nil {
		return w.broken
	}
	begun := time.Since(w.claimed)
	asked, err := w.store.Commit(ctx, w.Lease, c)
	if err != nil {
		w.broken = err
		w.stop(err)
		return err
	}
	w.renewed.Store(int64(begun))
	if c.Checkpoint != nil {
		w.durable = *c.Checkpoint
	}
	if asked {
		w.stop(errStopped)
	}
	return nil
}

// sureLease is how long a lease can be counted on, from when its renewal was begun.
func sureLease(s Store) time.Duration { return s.LeaseTime() * 9 / 10 }

// fence returns nil only while the lease is sure to hold. A process that was paused may
// have lost the run since its last write, and must find that out before an effect.
func (w *worker) fence(ctx context.Context) error {
	for time.Since(w.claimed)-time.Duration(w.renewed.Load()) > sureLease(w.store) {
		if err := cmp.Or(w.write(context.WithoutCancel(ctx), &Change{}), context.Cause(ctx)); err != nil {
			return err
		}
	}
	return nil
}
