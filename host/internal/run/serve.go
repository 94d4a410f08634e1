package run

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"foundry/host/internal/wait"
)

// sweepInterval is how often a server looks for what it is not told of: expired
// approvals, lapsed leases, and the runs that another process has queued.
const sweepInterval = 250 * time.Millisecond

// Take claims a run, or returns [ErrNotClaimable]. The caller must then call work,
// which returns once the run is over, waits or is another's.
type Take func(id string) (work func(), err error)

// Dispatcher finds a server its runs, and bounds how many it has at once.
type Dispatcher interface {
	// Dispatch takes runs until the context ends, and returns once their work has.
	Dispatch(ctx context.Context, take Take)
}

// Pool says how a server works through the queue.
type Pool struct {
	Dispatcher Dispatcher
	// Grace is how long runs may go on once the server is told to stop. Those that
	// are still going are then queued again, for the next server.
	Grace time.Duration
	Log   *slog.Logger
	// Level is that of the lines which say that a run is taken and released.
	Level slog.Level
}

// Serve works on queued and orphaned runs until the context ends, and then drains.
func (e *Engine) Serve(ctx context.Context, pool Pool) {
	runs, handOver := context.WithCancelCause(context.WithoutCancel(ctx))
	defer handOver(nil)
	var upkeep sync.WaitGroup
	defer upkeep.Wait()
	served, end := context.WithCancel(runs)
	defer end()
	upkeep.Go(func() {
		for wait.For(ctx, sweepInterval) {
			if err := e.store.ExpireApprovals(ctx); err != nil && ctx.Err() == nil {
				pool.Log.Error("cannot expire approvals", "error", err)
			}
		}
		if wait.For(served, pool.Grace) {
			handOver(errHandOver)
		}
	})
	pool.Dispatcher.Dispatch(ctx, func(id string) (func(), error) {
		if e.has(id) {
			return nil, ErrNotClaimable
		}
		claim, err := e.claim(ctx, id)
		if err != nil {
			return nil, err
		}
		return func() { e.serveClaim(runs, claim, pool, func() bool { return wait.For(ctx, sweepInterval) }) }, nil
	})
}

func (e *Engine) serveClaim(ctx context.Context, claim Claim, pool Pool, persist func() bool) {
	attrs := []any{"run", claim.Run.ID, "conversation", claim.Run.ConversationID, "epoch", claim.Lease.Epoch}
	pool.Log.Log(ctx, pool.Level, "run taken", attrs...)
	switch err := e.work(ctx, claim, tree{}, persist); {
	case err == nil:
		pool.Log.Log(ctx, pool.Level, "run released", attrs...)
	case isDropped(err):
		pool.Log.Log(ctx, pool.Level, "run released", append(attrs, "error", err)...)
	default:
		pool.Log.Error("cannot store how a run ended", append(attrs, "error", err)...)
	}
}

// Nudge tells the [Engine.Local] dispatcher that a run may have become claimable.
func (e *Engine) Nudge() {
	select {
	case e.nudged <- struct{}{}:
	default:
	}
}

// Local returns the dispatcher that needs nothing but the store. It looks there when
// it is nudged, when a run is released, and at each sweep.
func (e *Engine) Local(concurrency int, log *slog.Logger) Dispatcher {
	return local{e, make(chan struct{}, concurrency), log}
}

type local struct {
	*Engine
	slots chan struct{}
	log   *slog.Logger
}

func (l local) Dispatch(ctx context.Context, take Take) {
	var workers sync.WaitGroup
	defer workers.Wait()
	sweep := time.NewTicker(sweepInterval)
	defer sweep.Stop()
	for ctx.Err() == nil {
		if err := l.fill(ctx, take, &workers); err != nil && ctx.Err() == nil {
			l.log.Error("cannot take up runs", "error", err)
			wait.For(ctx, time.Second)
		}
		select {
		case <-l.nudged:
		case <-sweep.C:
		case <-ctx.Done():
		}
	}
}

// fill claims runs for the free slots, side by side so that they share a commit.
func (l local) fill(ctx context.Context, take Take, workers *sync.WaitGroup) error {
	free := cap(l.slots) - len(l.slots)
	if free == 0 {
		return nil
	}
	ids, err := l.store.Claimable(ctx, free)
	claimed := make(chan error, len(ids))
	for _, id := range ids {
		l.slots <- struct{}{}
		workers.Go(func() {
			work, err := take(id)
			if err != nil {
				<-l.slots
				claimed <- err
				return
			}
			claimed <- nil
			work()
			<-l.slots
			l.Nudge()
		})
	}
	for range ids {
		if claimErr := <-claimed; claimErr != nil && !errors.Is(claimErr, ErrNotClaimable) {
			err = claimErr
		}
	}
	return err
}
