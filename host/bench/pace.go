package main

import (
	"context"
	"sync"
	"time"

	"foundry/host/internal/wait"
)

// together calls do from runsAtOnce goroutines for as long as more says, given how many
// calls have begun. It returns how many there were, or the first error.
func together(ctx context.Context, more func(begun int) bool, do func(context.Context) error) (int, error) {
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	var (
		mu    sync.Mutex
		begun int
		group sync.WaitGroup
	)
	take := func() bool {
		mu.Lock()
		defer mu.Unlock()
		if ctx.Err() != nil || !more(begun) {
			return false
		}
		begun++
		return true
	}
	for range runsAtOnce {
		group.Go(func() {
			for take() {
				if err := do(ctx); err != nil {
					fail(err)
				}
			}
		})
	}
	group.Wait()
	return begun, context.Cause(ctx)
}

func times(n int) func(int) bool { return func(begun int) bool { return begun < n } }

// until looks every few milliseconds, until a condition holds or fails.
func until(ctx context.Context, holds func() (bool, error)) error {
	for {
		if ok, err := holds(); ok || err != nil {
			return err
		}
		if err := pause(ctx, 5*time.Millisecond); err != nil {
			return err
		}
	}
}

func pause(ctx context.Context, length time.Duration) error {
	if !wait.For(ctx, length) {
		return context.Cause(ctx)
	}
	return nil
}
