package app

import (
	"context"
	"time"

	"foundry/host/internal/event"
)

// newsInterval bounds a wait for news, since no event tells that a run was deleted,
// or that its failure could not be stored.
const newsInterval = time.Second

// NewsOf returns a function that waits until a run, or an approval in it, may have
// changed since the last wait. The commits of other runs cost it no query.
func (a *App) NewsOf(runID string) func(context.Context) {
	reader := a.Tail.Reader(event.Query{RootRunID: runID, Categories: []string{"run", "approval"}})
	return func(ctx context.Context) {
		ctx, cancel := context.WithTimeout(ctx, newsInterval)
		defer cancel()
		reader.Wait(ctx)
	}
}
