package store

import (
	"context"
	"errors"

	"foundry/host/internal/event"
	"foundry/host/internal/run"
)

const deliveryPage = 100

// subscribe attaches subscribers to a run. A new one's cursor starts at the present.
func (t *tx) subscribe(runID string, subscriptions []run.Subscription) error {
	for _, s := range subscriptions {
		if err := t.addCursor(s.Subscriber); err != nil {
			return err
		}
		if err := t.exec(`INSERT INTO subscriptions (run_id, subscriber, view) VALUES ($1, $2, $3)`, runID, s.Subscriber, string(event.Marshal(s.View))); err != nil {
			return err
		}
	}
	return nil
}

// addCursor looks first, since ON CONFLICT waits for whoever is moving the cursor.
func (t *tx) addCursor(subscriber string) error {
	return t.exec(`
		INSERT INTO cursors (subscriber, sequence) SELECT $1, (`+t.head+`)
		WHERE NOT EXISTS (SELECT 1 FROM cursors WHERE subscriber = $1) ON CONFLICT DO NOTHING`, subscriber)
}

// Undelivered implements [run.Cursors].
func (s *Store) Undelivered(ctx context.Context, subscriber string, after int64) ([]run.Delivery, int64, error) {
	newest, err := s.Head(ctx)
	if err != nil {
		return nil, 0, err
	}
	cursor, err := scanValue[int64](s.read.row(`SELECT sequence FROM cursors WHERE subscriber = $1`, subscriber))
	if errors.Is(err, run.ErrNotFound) {
		return nil, newest, nil
	}
	if err != nil {
		return nil, 0, err
	}
	deliveries, err := list(s.read, scanDelivery, `
		SELECT `+eventColumns+`, r.instance_id, r.owner, t.context, t.instance_context, s.view
		FROM events e
		CROSS JOIN subscriptions s ON s.run_id = e.run_id AND s.subscriber = $1
		CROSS JOIN runs r ON r.id = e.run_id
		CROSS JOIN run_texts t ON t.run_id = e.run_id
		WHERE e.sequence > $2 AND e.sequence <= $3 AND e.aside = 0
		ORDER BY e.sequence LIMIT $4`, subscriber, max(cursor, after), newest, deliveryPage)
	if len(deliveries) == deliveryPage {
		newest = deliveries[deliveryPage-1].Event.Sequence
	}
	return deliveries, newest, err
}

func scanDelivery(row scanner) (run.Delivery, error) {
	var d run.Delivery
	err := row.Scan(append(eventFields(&d.Event),
		&d.Run.InstanceID, &d.Run.Owner, decoded{&d.Run.Context}, decoded{&d.Run.InstanceContext}, decoded{&d.View})...)
	d.Run.ID, d.Run.ConversationID, d.Run.Agent = d.Event.RunID, d.Event.ConversationID, d.Event.Agent
	return d, err
}

// HoldCursor implements [run.Cursors].
func (s *Store) HoldCursor(ctx context.Context, subscriber, holder string, sequence int64) (held bool, err error) {
	err = s.update(ctx, func(t *tx) error {
		n, err := t.count(`
			UPDATE cursors SET holder = $2, lease_until = $4, sequence = CASE WHEN sequence < $3 THEN $3 ELSE sequence END
			WHERE subscriber = $1 AND (holder = $2 OR lease_until < $5)`,
			subscriber, holder, sequence, t.leaseEnd(), micros(t.now))
		held = n > 0
		return err
	}, named("cursor", subscriber))
	return held, err
}

// RenewCursor implements [run.Cursors].
func (s *Store) RenewCursor(ctx context.Context, subscriber, holder string, sequence int64) (held bool, err error) {
	err = s.update(ctx, func(t *tx) error {
		n, err := t.count(`
			UPDATE cursors SET lease_until = $4, sequence = CASE WHEN sequence < $3 THEN $3 ELSE sequence END
			WHERE subscriber = $1 AND holder = $2`, subscriber, holder, sequence, t.leaseEnd())
		held = n > 0
		return err
	}, named("cursor", subscriber))
	return held, err
}

// ReleaseCursor implements [run.Cursors].
func (s *Store) ReleaseCursor(ctx context.Context, subscriber, holder string, sequence int64) error {
	return s.update(ctx, func(t *tx) error {
		return t.exec(`
			UPDATE cursors SET holder = '', lease_until = 0, sequence = CASE WHEN sequence < $3 THEN $3 ELSE sequence END
			WHERE subscriber = $1 AND holder = $2`, subscriber, holder, sequence)
	}, named("cursor", subscriber))
}

// Aside implements [run.Cursors].
func (s *Store) Aside(ctx context.Context, runID string, c *run.Change) error {
	return s.update(ctx, func(t *tx) error {
		// The run's conversation may have been deleted since its event was read.
		if _, err := scanValue[int](t.row(`SELECT 1 FROM runs WHERE id = $1`, runID)); err != nil {
			return err
		}
		if err := t.writeState(c.Write); err != nil {
			return err
		}
		return t.addEvents(runID, true, c.Events...)
	}, locksOfChange(runID, c)...)
}
