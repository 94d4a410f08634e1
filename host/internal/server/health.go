package server

import (
	"context"
	"net/http"
	"sync"
	"time"

	"foundry/host/internal/access"
)

// probeTimeout is how long /health waits for the database.
const probeTimeout = 2 * time.Second

// Liveness is the answer of /health and /health/live.
type Liveness struct {
	Status string `json:"status" enum:"ok"`
}

func (s *Server) healthRoutes() {
	database := &probe{check: func() error {
		_, err := s.Store.Head(s.closed)
		return err
	}}
	handle(s, route{pattern: "GET /health", id: "health", summary: "Say whether the server can take work", public: true},
		func(ctx context.Context, _ access.Caller, _ *none) (Liveness, error) {
			switch {
			case s.draining.Err() != nil:
				return Liveness{}, errShuttingDown
			case s.Store.Failing() != nil:
				return Liveness{}, fail(http.StatusServiceUnavailable, "the journal cannot be written; the log or /api/inspect says why")
			case !database.passes(ctx):
				return Liveness{}, fail(http.StatusServiceUnavailable, "the database does not answer")
			}
			return Liveness{Status: "ok"}, nil
		})
	handle(s, route{pattern: "GET /health/live", id: "live", summary: "Say that the process answers, whether or not it can take work", public: true},
		func(context.Context, access.Caller, *none) (Liveness, error) { return Liveness{Status: "ok"}, nil })
}

// probe runs one check at a time, which all who ask meanwhile share. Callers that
// need no token can thus take only one of the database's connections.
type probe struct {
	check func() error

	mu      sync.Mutex
	current *attempt
}

type attempt struct {
	done chan struct{}
	err  error
}

func (p *probe) passes(ctx context.Context) bool {
	a := p.join()
	select {
	case <-a.done:
		return a.err == nil
	case <-time.After(probeTimeout):
		return false
	case <-ctx.Done():
		return false
	}
}

func (p *probe) join() *attempt {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.current == nil {
		a := &attempt{done: make(chan struct{})}
		p.current = a
		go func() {
			a.err = p.check()
			p.mu.Lock()
			defer p.mu.Unlock()
			p.current = nil
			close(a.done)
		}()
	}
	return p.current
}
