package telemetry

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	trace "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/protobuf/proto"

	"foundry/host/internal/event"
	"foundry/host/internal/ids"
	"foundry/host/internal/lens"
	"foundry/host/internal/run"
	"foundry/host/internal/store"
	"foundry/host/internal/wait"
)

const (
	exportInterval = time.Second
	maxBackoff     = time.Minute
	// heldInterval is how soon a flush looks again at a cursor that another process holds.
	heldInterval = 50 * time.Millisecond
)

var errHeld = errors.New("another process is sending them")

// Traces sends the spans of each run when it is over, at least once. Its cursor is in the
// journal, under a lease, so it goes on after a restart and one process sends at a time.
type Traces struct {
	lenses         lens.Lenses
	store          *store.Store
	client         *client
	reader, holder string
	warn           func(message string)

	// turn is held during an export, and guards scanned.
	turn chan struct{}
	// scanned is a cursor up to which there is nothing to send. It saves a write for each idle look.
	scanned int64

	stop    context.CancelFunc
	running sync.WaitGroup
}

// StartTraces starts the export that the OTEL_* variables ask for, and returns nil if they ask for none.
func StartTraces(ctx context.Context, lenses lens.Lenses, getenv func(string) string, version string, warn func(string)) (*Traces, error) {
	s, err := readSettings(getenv)
	if s == nil || err != nil {
		return nil, err
	}
	t := &Traces{
		lenses: lenses, store: lenses.Store, client: newClient(s, version), warn: warn, turn: make(chan struct{}, 1),
		// A new endpoint starts at the present, and is not sent what an old one missed.
		reader: "otlp " + run.Hash([]byte(s.endpoint.String())), holder: ids.New("otlp"),
	}
	if t.scanned, err = t.store.Cursor(ctx, t.reader); err != nil {
		return nil, err
	}
	ctx, t.stop = context.WithCancel(context.WithoutCancel(ctx))
	t.running.Go(func() { t.follow(ctx) })
	return t, nil
}

// Close stops the export. What has not been sent waits for the next.
func (t *Traces) Close() {
	t.stop()
	t.running.Wait()
	t.client.http.CloseIdleConnections()
}

// Flush tries once to send what is due, until the context ends, and warns if it could not.
func (t *Traces) Flush(ctx context.Context) {
	err := t.export(ctx)
	for errors.Is(err, errHeld) && wait.For(ctx, heldInterval) {
		err = t.export(ctx)
	}
	if err != nil && !errors.Is(err, errHeld) {
		t.warnUnsent(err)
	}
}

func (t *Traces) warnUnsent(err error) {
	t.warn(fmt.Sprintf("cannot send traces to %s: %v; they are kept, and sent when it takes them", t.client.endpoint.Host, err))
}

// follow warns once for each outage.
func (t *Traces) follow(ctx context.Context) {
	for pause := exportInterval; wait.For(ctx, pause); {
		err := t.export(ctx)
		if err == nil || errors.Is(err, errHeld) || ctx.Err() != nil {
			pause = exportInterval
			continue
		}
		if pause == exportInterval {
			t.warnUnsent(err)
		}
		pause = min(2*pause, maxBackoff)
		if r, ok := errors.AsType[*refusal](err); ok {
			pause = max(pause, min(r.after, 10*maxBackoff))
		}
	}
}

// export sends the runs that have ended so far.
func (t *Traces) export(ctx context.Context) error {
	select {
	case t.turn <- struct{}{}:
		defer func() { <-t.turn }()
	case <-ctx.Done():
		return ctx.Err()
	}
	newest, err := t.store.Head(ctx)
	for err == nil && t.scanned < newest {
		var page event.Page
		if page, err = t.nextEnds(ctx); err == nil && len(page.Events) > 0 {
			page.Next, err = t.exportPage(ctx)
		}
		if err == nil {
			t.scanned, err = page.Next, ctx.Err()
		}
	}
	return err
}

// nextEnds returns the next of the events that end a run.
func (t *Traces) nextEnds(ctx context.Context) (ends event.Page, err error) {
	cursor, err := t.store.Cursor(ctx, t.reader)
	if err != nil {
		return ends, err
	}
	page, err := t.store.MilestonesAfter(ctx, max(cursor, t.scanned))
	for _, e := range page.Events {
		if event.Settles(e) && e.Type != event.RunWaiting {
			ends.Events = append(ends.Events, e)
		}
	}
	ends.Next = page.Next
	return ends, err
}

// exportPage sends the next runs under the cursor's lease, and returns the new cursor.
func (t *Traces) exportPage(ctx context.Context) (sent int64, err error) {
	if held, err := t.store.HoldCursor(ctx, t.reader, t.holder, 0); err != nil {
		return 0, err
	} else if !held {
		return 0, errHeld
	}
	leased, release := context.WithCancel(ctx)
	var renewing sync.WaitGroup
	renewing.Go(func() {
		for wait.For(leased, t.store.LeaseTime()/4) {
			_, _ = t.store.HoldCursor(leased, t.reader, t.holder, 0) // a lost lease costs a repeat at worst
		}
	})
	defer func() {
		release()
		renewing.Wait()
		err = errors.Join(err, t.store.ReleaseCursor(context.WithoutCancel(ctx), t.reader, t.holder, sent))
	}()
	// The last holder may have moved the cursor since it was read.
	page, err := t.nextEnds(ctx)
	if err != nil {
		return 0, err
	}
	var batch []*trace.Span
	var size int
	var whole int64 // every span up to this event is sent, or in the batch
	for _, e := range page.Events {
		timeline, err := t.lenses.Timeline(ctx, e.RunID, t.client.content)
		if errors.Is(err, run.ErrNotFound) {
			continue // it has just been deleted
		}
		if err != nil {
			return sent, err
		}
		for _, s := range spansOf(timeline) {
			if size >= maxRequestBytes {
				if err := t.send(ctx, batch); err != nil {
					return sent, err
				}
				batch, size, sent = nil, 0, whole
			}
			batch, size = append(batch, s), size+proto.Size(s)
		}
		whole = e.Sequence
	}
	if err := t.send(ctx, batch); err != nil {
		return sent, err
	}
	return page.Next, nil
}

// send gives up spans that are rejected, which would else hold up all later ones.
func (t *Traces) send(ctx context.Context, spans []*trace.Span) error {
	if len(spans) == 0 {
		return nil
	}
	err := t.client.send(ctx, spans)
	if _, final := errors.AsType[rejection](err); final {
		t.warn(fmt.Sprintf("%s did not take some traces, which are not sent again: %v", t.client.endpoint.Host, err))
		return nil
	}
	return err
}
