package store

import (
	"context"
	"errors"
	"runtime"
	"strings"
	"time"
)

// ErrFull is wrapped by the error of a write that the disk would not take.
var ErrFull = errors.New("the disk is full or failing")

var errClosed = errors.New("the journal is closed")

// tx is a write's view of the transaction that it shares with others.
type tx struct {
	*statements
	// group is nil on SQLite.
	group  *pgGroup
	now    time.Time
	lease  time.Duration
	redact func([]byte) []byte
	// announce is set once an event is written.
	announce bool
	messages []message
	// unheard is a run that is known to have no recipients.
	unheard string
}

func (s *Store) newTx(on *statements) *tx {
	return &tx{statements: on, lease: s.lease, redact: s.Redact}
}

// leaseEnd is when a lease lapses that is taken or renewed now.
func (t *tx) leaseEnd() int64 { return micros(t.now.Add(t.lease)) }

// lock is something that a write has to itself until it is committed. SQLite needs none.
type lock struct {
	kind lockKind
	name string
}

type lockKind int

const (
	lockName lockKind = iota
	lockRun
	lockAll
)

// everything shuts out all other writes. It is for the rare ones that reach across conversations.
var everything = lock{kind: lockAll}

// ofConversation locks a conversation that is not a subagent's, with its subagents' and all their runs.
func ofConversation(id string) lock { return lock{name: id} }

// ofRun is ofConversation for the conversation of a run's root.
func ofRun(id string) lock { return lock{lockRun, id} }

// named locks whatever its users agree on. Two names may share a lock.
func named(parts ...string) lock { return lock{name: "/" + strings.Join(parts, "/")} }

type write struct {
	apply func(*tx) error
	locks []lock
	// patience is how long the write waits for PostgreSQL, which is until deadline.
	patience time.Duration
	deadline time.Time

	err  error
	done chan struct{}
}

func (w *write) finish(err error) {
	w.err = err
	close(w.done)
}

// update runs apply atomically, and returns once it is durable. If apply returns
// an error, none of it happens. A transaction that is undone is tried again, so apply
// may run more than once and must not build on what it did before.
func (s *Store) update(ctx context.Context, apply func(*tx) error, locks ...lock) error {
	return s.send(ctx, &write{apply: apply, locks: locks, patience: patience})
}

func (s *Store) send(ctx context.Context, w *write) error {
	w.done = make(chan struct{})
	var tooLate <-chan time.Time
	if s.postgres != nil {
		w.deadline, tooLate = time.Now().Add(w.patience), time.After(w.patience)
	}
	select {
	case s.writes <- w:
		<-w.done
		return w.err
	case <-tooLate:
		return s.postgres.unavailable(errors.New("earlier writes are still waiting"))
	case <-s.life.Done():
		return errClosed
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// writeLoop hands what is waiting to commit, which finishes each write.
func (s *Store) writeLoop(commit func([]*write)) {
	g := gatherer{writes: s.writes, yield: runtime.Gosched, now: time.Now}
	for {
		select {
		case w := <-s.writes:
			commit(g.gather(w))
		case <-s.life.Done():
			return
		}
	}
}
