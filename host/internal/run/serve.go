package run

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync"
	"time"
)

// sweepInterval is how often a server looks for lapsed leases and expired
// approvals, which no commit announces.
const sweepInterval = 250 * time.Millisecond

// Pool says how a server works through the queue.
type Pool struct {
	// Concurrency bounds the runs that have a worker at once.
	Concurrency int
	// Grace is how long runs may go on once the server is told to stop. Those that
	// are still going are then queued again, for the next server.
	Grace time.Duration
	Log   *slog.Logger
}

// Serve works on queued and orphaned runs until the context ends, and then drains.
func (e *Engine) Serve(ctx context.Context, pool Pool) {
	runs, handOver := context.WithCancelCause(context.WithoutCancel(ctx))
	defer handOver(nil)
	var workers sync.WaitGroup
	slots := make(chan struct{}, pool.Concurrency)
	freed := make(chan struct{}, 1)
	sweep := time.NewTicker(sweepInterval)
	defer sweep.Stop()

	for ctx.Err() == nil {
		wake := e.store.Changed()
		claims, err := e.claimSome(ctx, cap(slots)-len(slots))
		if err != nil && ctx.Err() == nil {
			pool.Log.Error("cannot take up runs", "error", err)
			pause(ctx, time.Second)
		}
		for _, claim := range claims {
			slots <- struct{}{}
			workers.Go(func() {
				persist := func() bool { return pause(ctx, sweepInterval) }
				if err := e.work(runs, claim, tree{}, persist); err != nil && !errors.Is(err, ErrLeaseLost) {
					pool.Log.Error("cannot store how a run ended", "run", claim.Run.ID, "error", err)
				}
				<-slots
				select {
				case freed <- struct{}{}:
				default:
				}
			})
		}
		select {
		case <-wake:
		case <-freed:
		case <-ctx.Done():
		case <-sweep.C:
			if err := e.store.ExpireApprovals(ctx); err != nil && ctx.Err() == nil {
				pool.Log.Error("cannot expire approvals", "error", err)
			}
		}
	}
	defer time.AfterFunc(pool.Grace, func() { handOver(errHandOver) }).Stop()
	workers.Wait()
}

// claimSome claims up to n runs, side by side so that they share a commit.
func (e *Engine) claimSome(ctx context.Context, n int) ([]Claim, error) {
	if n == 0 {
		return nil, nil
	}
	ids, err := e.store.Claimable(ctx, n)
	var (
		claims []Claim
		mu     sync.Mutex
		wg     sync.WaitGroup
	)
	for _, id := range slices.DeleteFunc(ids, e.has) {
		wg.Go(func() {
			claim, claimErr := e.store.Claim(context.WithoutCancel(ctx), id)
			mu.Lock()
			defer mu.Unlock()
			if claimErr == nil {
				claims = append(claims, claim)
			} else if !errors.Is(claimErr, ErrNotClaimable) {
				err = claimErr
			}
		})
	}
	wg.Wait()
	return claims, err
}
