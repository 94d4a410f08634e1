package store

import (
	"context"
	"time"

	"foundry/host/internal/event"
)

// NodeTime is how long after its last beat a node counts as alive.
const NodeTime = 10 * time.Second

// Node is one server of several on a database.
type Node struct {
	// ID is new at each start.
	ID string
	// Address is the URL at which other nodes reach it. It is empty until the node listens.
	Address string
	// Works is false for a node that serves only the API, or is draining.
	Works bool
	// Offers names what its config and plugins have.
	Offers []string
}

// Beat says that a node is alive, and how it stands.
func (s *Store) Beat(ctx context.Context, n Node) error {
	return s.update(ctx, func(t *tx) error {
		return t.exec(`
			INSERT INTO nodes (id, address, works, offers, alive_until) VALUES ($1, $2, $3, $4, $5)
			ON CONFLICT (id) DO UPDATE SET address = $2, works = $3, offers = $4, alive_until = $5`,
			n.ID, n.Address, flag(n.Works), string(event.Marshal(n.Offers)), micros(t.now.Add(NodeTime)))
	})
}

// Leave says that a node is gone.
func (s *Store) Leave(ctx context.Context, id string) error {
	return s.update(ctx, func(t *tx) error {
		return t.exec(`UPDATE nodes SET works = 0, alive_until = $2 WHERE id = $1`, id, micros(t.now.Add(-time.Second)))
	})
}

// Nodes lists the nodes that are alive.
func (s *Store) Nodes(ctx context.Context) ([]Node, error) { return s.RecentNodes(ctx, 0) }

// RecentNodes lists the nodes that have been alive within a time, which is at most an hour.
func (s *Store) RecentNodes(_ context.Context, within time.Duration) ([]Node, error) {
	return list(s.read, func(row scanner) (n Node, err error) {
		err = row.Scan(&n.ID, &n.Address, &n.Works, decoded{&n.Offers})
		return n, err
	}, `SELECT id, address, works, offers FROM nodes WHERE alive_until > $1 ORDER BY id`, micros(s.Now().Add(-within)))
}
