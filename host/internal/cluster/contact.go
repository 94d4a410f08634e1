package cluster

import (
	"sync"
	"time"

	"foundry/host/internal/store"
)

// contact tells whether the table of nodes can be believed. An outage that has kept this
// node from beating has done so to all, and they look dead until they have beaten again.
type contact struct {
	mu sync.Mutex
	// beaten is the time of the last beat that was stored, and resumed that of the first after a gap.
	beaten, resumed time.Time
}

// note records a beat that was stored.
func (c *contact) note() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.overdue() {
		c.resumed = time.Now()
	}
	c.beaten = time.Now()
}

// overdue allows for another node's last beat being older than this one's.
func (c *contact) overdue() bool {
	return !c.beaten.IsZero() && time.Since(c.beaten) > store.NodeTime-2*beatInterval
}

// steady reports whether the nodes that are alive have had the time to say so.
func (c *contact) steady() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return !c.overdue() && time.Since(c.resumed) >= recess
}
