package event

import (
	"context"

	"foundry/sdk/api"
)

// Drain hands over the events that match q so far, and moves q past them. Unlike [CatchUp]
// it stops at the first error, which is [ErrGone] for a cursor that is gone.
func Drain(ctx context.Context, log Log, q *Query, take func(api.Event) error) error {
	for ctx.Err() == nil {
		page, err := log.Events(ctx, *q)
		if err != nil {
			return err
		}
		for _, e := range page.Events {
			if err := take(e); err != nil {
				return err
			}
		}
		if q.After = page.Next; len(page.Events) == 0 {
			return nil
		}
	}
	return ctx.Err()
}
