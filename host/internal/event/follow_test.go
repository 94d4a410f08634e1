package event_test

import (
	"context"
	"errors"
	"slices"
	"testing"

	"foundry/host/internal/event"
	"foundry/host/internal/run"
	"foundry/sdk/api"
)

// flaky is a log that gives one event a query, and is away for its second and third.
type flaky struct{ *journal }

func (f flaky) Events(ctx context.Context, q event.Query) (event.Page, error) {
	q.Limit = 1
	page, err := f.journal.Events(ctx, q)
	if f.queries == 2 || f.queries == 3 {
		return event.Page{}, run.ErrUnavailable
	}
	return page, err
}

func TestAFollowerOutlastsAnOutageAndMissesNothing(t *testing.T) {
	ctx, stop := context.WithCancel(t.Context())
	var heard []int64
	var failures []error
	err := event.Follow(ctx, flaky{newJournal(t)}, event.Query{}, func(e api.Event) {
		if heard = append(heard, e.Sequence); len(heard) == 3 {
			stop()
		}
	}, func(err error) { failures = append(failures, err) })
	if err != nil || !slices.Equal(heard, []int64{1, 2, 3}) || len(failures) != 1 || !errors.Is(failures[0], run.ErrUnavailable) {
		t.Errorf("it heard %v, and was told of %v (error: %v)", heard, failures, err)
	}
}
