package store

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"foundry/host/internal/event"
	"foundry/host/internal/run"
)

// Instance is an agent's definition, plus data.
type Instance struct {
	// ID is the agent's name for its default instance.
	ID    string `json:"id"`
	Agent string `json:"agent"`
	Name  string `json:"name"`
	// Owner, if set, is the only end user who can see and use the instance.
	Owner string `json:"owner,omitempty"`
	// Plugins are installed on top of those of the definition.
	Plugins   []string        `json:"plugins"`
	Context   json.RawMessage `json:"context,omitempty"`
	CreatedAt time.Time       `json:"createdAt,omitzero"`
	UpdatedAt time.Time       `json:"updatedAt,omitzero"`
}

const selectInstance = `SELECT id, agent, name, owner, plugins, context, created_at, updated_at FROM instances`

func scanInstance(row scanner) (Instance, error) {
	var i Instance
	err := row.Scan(&i.ID, &i.Agent, &i.Name, &i.Owner, decoded{&i.Plugins}, decoded{&i.Context}, stamp{&i.CreatedAt}, stamp{&i.UpdatedAt})
	return i, err
}

// Instance returns the stored instance with this id.
func (s *Store) Instance(_ context.Context, id string) (Instance, error) {
	return scanInstance(s.read.row(selectInstance+` WHERE id = $1`, id))
}

// InstanceQuery selects instances. Fields that are empty select everything.
type InstanceQuery struct {
	Agent string
	// VisibleTo selects the instances of this owner, and those of none.
	VisibleTo string
	After     string
	Limit     int
}

// Instances lists the instances other than default ones, in the order of their ids.
func (s *Store) Instances(_ context.Context, q InstanceQuery) ([]Instance, error) {
	var f filter
	f.add("id <> agent AND id > ?", q.After)
	f.equal("agent", q.Agent)
	if q.VisibleTo != "" {
		f.add("owner IN ('', ?)", q.VisibleTo)
	}
	query := selectInstance + f.where() + ` ORDER BY id LIMIT ` + f.arg(q.Limit)
	return list(s.read, scanInstance, query, f.args...)
}

// ChangeInstance applies change to the stored instance with the id of initial, or to
// initial if there is none, and stores the result. Change must be quick, and may be called again.
func (s *Store) ChangeInstance(ctx context.Context, initial Instance, change func(*Instance) error) (i Instance, err error) {
	err = s.update(ctx, func(t *tx) (err error) {
		if i, err = scanInstance(t.row(selectInstance+` WHERE id = $1`, initial.ID)); errors.Is(err, run.ErrNotFound) && initial.CreatedAt.IsZero() {
			i, err = initial, nil
			i.Plugins = slices.Clone(i.Plugins)
		}
		if err == nil {
			err = change(&i)
		}
		if err != nil {
			return err
		}
		return t.row(`
			INSERT INTO instances (id, agent, name, owner, plugins, context, created_at, updated_at) VALUES ($1, $2, $3, $4, $5, $6, $7, $7)
			ON CONFLICT (id) DO UPDATE SET name = $3, plugins = $5, context = $6, updated_at = $7
			RETURNING created_at, updated_at`,
			i.ID, i.Agent, i.Name, i.Owner, string(event.Marshal(i.Plugins)), string(i.Context), micros(t.now)).Scan(stamp{&i.CreatedAt}, stamp{&i.UpdatedAt})
	}, named("instance", initial.ID))
	return i, err
}

// DeleteInstance erases an instance that has no conversations, with its state and schedules.
func (s *Store) DeleteInstance(ctx context.Context, id string) error {
	return s.update(ctx, func(t *tx) error {
		conversations, err := scanValue[int](t.row(`SELECT COUNT(*) FROM conversations WHERE instance_id = $1`, id))
		if err != nil {
			return err
		}
		if conversations > 0 {
			return &run.ConflictError{Message: fmt.Sprintf("instance %s has %d conversations; delete them first", id, conversations)}
		}
		if err := t.exec(`DELETE FROM spaces WHERE scope = 'instance' AND scope_id = $1`, id); err != nil {
			return err
		}
		if err := t.exec(`DELETE FROM guidance WHERE scope = 'instance' AND scope_id = $1`, id); err != nil {
			return err
		}
		if err := t.exec(`DELETE FROM schedules WHERE instance_id = $1 AND source <> 'config'`, id); err != nil {
			return err
		}
		return t.exec(`DELETE FROM instances WHERE id = $1`, id)
	}, everything)
}
