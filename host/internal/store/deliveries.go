package store

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"foundry/host/internal/event"
	"foundry/host/internal/ids"
	"foundry/sdk/api"
)

// Where a delivery stands.
const (
	DeliveryPending   = "pending"
	DeliveryDelivered = "delivered"
	DeliveryFailed    = "failed"
	DeliverySkipped   = "skipped"
)

// keptAttempts is how many of a delivery's attempts are listed.
const keptAttempts = 20

// Delivery is an event on its way to one address.
type Delivery struct {
	ID string `json:"id"`
	// Name is its key under [deliveries].
	Name   string `json:"name"`
	RunID  string `json:"runId"`
	Type   string `json:"type"`
	Status string `json:"status" enum:"pending,delivered,failed,skipped"`
	// NextAt is set while it is pending.
	NextAt     time.Time       `json:"nextAt,omitzero"`
	Attempts   []Attempt       `json:"attempts"`
	Projection json.RawMessage `json:"projection,omitempty"`
	CreatedAt  time.Time       `json:"createdAt"`
}

// Attempt is one try at a delivery.
type Attempt struct {
	Number     int       `json:"number"`
	At         time.Time `json:"at"`
	Status     int       `json:"status,omitempty"`
	Error      string    `json:"error,omitempty"`
	DurationMS float64   `json:"durationMs"`
}

// Cursor returns the Before of the page that follows this delivery.
func (d Delivery) Cursor() string { return fmt.Sprintf("%d.%s", micros(d.CreatedAt), d.ID) }

const deliveryColumns = `id, target, run_id, type, status, due_at, attempts, projection, created_at`

func (d *Delivery) fields() []any {
	return []any{&d.ID, &d.Name, &d.RunID, &d.Type, &d.Status, stamp{&d.NextAt}, decoded{&d.Attempts}, decoded{&d.Projection}, stamp{&d.CreatedAt}}
}

func scanOutgoing(row scanner) (d Delivery, err error) {
	err = row.Scan(d.fields()...)
	return d, err
}

// enqueue puts an event into the outbox, in the commit that makes the event.
func (t *tx) enqueue(runID string, e event.Draft) error {
	if runID == t.unheard || !slices.Contains(event.Deliverable, e.Type) {
		return nil
	}
	targets, err := list(t.statements, scanValue[string], `SELECT target FROM recipients WHERE run_id = $1 AND type = $2`, runID, e.Type)
	for i := 0; i < len(targets) && err == nil; i++ {
		id := ids.New("dlv")
		t.touch(touchedDelivery, id)
		err = t.exec(`INSERT INTO deliveries (id, target, run_id, event_id, type, status, due_at, created_at) VALUES ($1, $2, $3, $4, $5, 'pending', $6, $6)`,
			id, targets[i], runID, e.ID, e.Type, micros(t.now))
	}
	return err
}

// DeliveryQuery selects deliveries. Fields that are empty select everything.
type DeliveryQuery struct {
	Name, RunID, Status string
	Before              string
	Limit               int
}

// Deliveries lists deliveries, newest first.
func (s *Store) Deliveries(_ context.Context, q DeliveryQuery) ([]Delivery, error) {
	var f filter
	f.equal("target", q.Name)
	f.equal("run_id", q.RunID)
	f.equal("status", q.Status)
	if err := f.before("created_at", q.Before); err != nil {
		return nil, err
	}
	query := `SELECT ` + deliveryColumns + ` FROM deliveries` + f.where() + ` ORDER BY created_at DESC, id DESC LIMIT ` + f.arg(q.Limit)
	return list(s.read, scanOutgoing, query, f.args...)
}

// Delivery returns the delivery with this id.
func (s *Store) Delivery(_ context.Context, id string) (Delivery, error) {
	return scanOutgoing(s.read.row(`SELECT `+deliveryColumns+` FROM deliveries WHERE id = $1`, id))
}

// RetryDelivery makes a delivery due at once, with all its retries before it. An attempt
// that is under way loses its lease.
func (s *Store) RetryDelivery(ctx context.Context, id string) (d Delivery, err error) {
	err = s.update(ctx, func(t *tx) (err error) {
		t.touch(touchedDelivery, id)
		d, err = scanOutgoing(t.row(`
			UPDATE deliveries SET status = 'pending', due_at = $2, tries = 0, epoch = epoch + 1 WHERE id = $1 RETURNING `+deliveryColumns, id, micros(t.now)))
		return err
	})
	return d, err
}

// FailStrays fails the pending deliveries to any target but these. They can be retried by hand.
func (s *Store) FailStrays(ctx context.Context, targets []string) error {
	pending, err := list(s.read, scanValue[string], `SELECT DISTINCT target FROM deliveries WHERE status = 'pending'`)
	for i := 0; i < len(pending) && err == nil; i++ {
		if !slices.Contains(targets, pending[i]) {
			err = s.update(ctx, func(t *tx) error {
				return t.exec(`UPDATE deliveries SET status = 'failed', due_at = 0, epoch = epoch + 1 WHERE target = $1 AND status = 'pending'`, pending[i])
			}, everything)
		}
	}
	return err
}

// Parcel is a delivery as the one who holds its lease has it.
type Parcel struct {
	Delivery
	// Tries counts the attempts since it was made, or retried by hand.
	Tries int
	// Body is nil until a plugin has prepared it.
	Body  json.RawMessage
	Event api.Event
	Run   api.Run
	epoch int64
}

// ClaimDelivery leases the most overdue delivery to a target, or returns [run.ErrNotFound].
func (s *Store) ClaimDelivery(ctx context.Context, target string) (p Parcel, err error) {
	const selectDue = `SELECT id FROM deliveries WHERE target = $1 AND status = 'pending' AND due_at <= $2 ORDER BY due_at LIMIT 1`
	// An idle server does not write.
	if _, err := scanValue[string](s.read.row(selectDue, target, micros(s.Now()))); err != nil {
		return p, err
	}
	err = s.update(ctx, func(t *tx) error {
		p = Parcel{}
		var eventID string
		if err := t.row(`
			UPDATE deliveries SET due_at = $3, epoch = epoch + 1 WHERE id = (`+selectDue+`) AND +status = 'pending' AND due_at <= $2
			RETURNING `+deliveryColumns+`, tries, body, epoch, event_id`, target, micros(t.now), t.leaseEnd(),
		).Scan(append(p.fields(), &p.Tries, decoded{&p.Body}, &p.epoch, &eventID)...); err != nil {
			return err
		}
		return t.row(`
			SELECT `+eventColumns+`, r.instance_id, r.owner, t.context, t.instance_context
			FROM events e JOIN runs r ON r.id = e.run_id JOIN run_texts t ON t.run_id = e.run_id
			WHERE e.run_id = $1 AND e.id = $2`, p.RunID, eventID,
		).Scan(append(eventFields(&p.Event), &p.Run.InstanceID, &p.Run.Owner, decoded{&p.Run.Context}, decoded{&p.Run.InstanceContext})...)
	}, named("deliveries", target))
	p.Run.ID, p.Run.ConversationID, p.Run.Agent, p.Run.CallID = p.RunID, p.Event.ConversationID, p.Event.Agent, p.ID
	return p, err
}

// ErrParcelLost means that a delivery has been retried, taken over or deleted since it was claimed.
var ErrParcelLost = errors.New("the delivery's lease is lost")

// changeParcel sets columns under a parcel's lease. The arguments are numbered from $3.
func (t *tx) changeParcel(p Parcel, set string, args ...any) error {
	n, err := t.count(`UPDATE deliveries SET `+set+` WHERE id = $1 AND epoch = $2`, append([]any{p.ID, p.epoch}, args...)...)
	if err == nil && n == 0 {
		return ErrParcelLost
	}
	return err
}

// HoldParcel renews a parcel's lease.
func (s *Store) HoldParcel(ctx context.Context, p Parcel) error {
	return s.update(ctx, func(t *tx) error { return t.changeParcel(p, `due_at = $3`, t.leaseEnd()) }, ofRun(p.RunID))
}

// PackParcel stores a parcel's body and projection.
func (s *Store) PackParcel(ctx context.Context, p Parcel) error {
	if s.Redact != nil && p.Projection != nil {
		p.Projection = s.Redact(p.Projection)
	}
	return s.update(ctx, func(t *tx) error {
		return t.changeParcel(p, `body = $3, projection = $4`, string(p.Body), string(p.Projection))
	}, ofRun(p.RunID))
}

// SettleParcel ends a lease, leaving the delivery with the parcel's status and next time. The attempt may be nil.
func (s *Store) SettleParcel(ctx context.Context, p Parcel, attempt *Attempt) error {
	if attempt != nil {
		if attempt.Number = 1; len(p.Attempts) > 0 {
			attempt.Number += p.Attempts[len(p.Attempts)-1].Number
		}
		p.Attempts = append(p.Attempts[max(0, len(p.Attempts)+1-keptAttempts):], *attempt)
	}
	return s.update(ctx, func(t *tx) error {
		t.touch(touchedDelivery, p.ID)
		err := t.changeParcel(p, `status = $3, due_at = $4, tries = $5, attempts = $6, epoch = epoch + 1`, p.Status, micros(p.NextAt), p.Tries, string(event.Marshal(p.Attempts)))
		if err != nil || attempt == nil {
			return err
		}
		eventType := event.DeliveryFailed
		if p.Status == DeliveryDelivered {
			eventType = event.DeliveryCompleted
		}
		return t.addEvents(p.RunID, false, t.draft(eventType, event.Delivery{
			DeliveryID: p.ID, Name: p.Name, Attempt: attempt.Number, Status: attempt.Status, RetryAt: p.NextAt, DurationMS: attempt.DurationMS,
			Payload: json.RawMessage(cmp.Or(string(p.Projection), `{"redacted":true}`)),
		}))
	}, ofRun(p.RunID))
}
