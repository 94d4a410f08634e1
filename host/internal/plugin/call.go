package plugin

import (
	"context"
	"sync/atomic"
	"time"

	"foundry/host/internal/event"
	"foundry/host/internal/run"
)

// call is the host's side of one call into a guest. Only its timer and its
// context act on it from other goroutines.
type call struct {
	session *Session
	// host is nil while the guest starts or describes itself, and may then reach nothing.
	host         run.Host
	showSettings bool
	origin       event.Origin
	tape         *tape

	ctx     context.Context
	cancel  context.CancelCauseFunc
	stopped atomic.Bool
	timer   *time.Timer
	due     time.Time

	arena          arena
	input, output  span
	errorBlock     uint64
	http           extismResponse
	stdout, stderr capture
	logs           quota
	notes          int
}

// span is a range of the arena.
type span struct{ offset, length uint64 }

func (s *Session) newCall(ctx context.Context, host run.Host, t *tape) *call {
	c := &call{session: s, host: host, tape: t}
	c.ctx, c.cancel = context.WithCancelCause(ctx)
	context.AfterFunc(c.ctx, func() { c.stopped.Store(true) })
	s.current = c
	return c
}

func (c *call) end() {
	c.cancel(nil)
	c.session.current = nil
}

// limit stops the call after a time, unless the returned function is called first.
func (c *call) limit(l timeLimit) (lift func() bool) {
	c.due = time.Now().Add(l.after)
	c.timer = time.AfterFunc(l.after, func() { c.cancel(l.cause) })
	return c.timer.Stop
}

// offTheClock runs f without counting its time against the call.
func (c *call) offTheClock(f func() error) error {
	left := time.Until(c.due)
	if !c.timer.Stop() {
		<-c.ctx.Done()
		return context.Cause(c.ctx)
	}
	defer func() {
		c.due = time.Now().Add(left)
		c.timer.Reset(left)
	}()
	return f()
}

// halted is the panic that unwinds a guest. The cause is in the call's context.
type halted struct{}

// halt stops the guest from inside a host function. It does not return.
func (c *call) halt(cause error) {
	c.cancel(cause)
	panic(halted{})
}

func (c *call) haltIfStopped() {
	if c.stopped.Load() {
		panic(halted{})
	}
}

func (c *call) check(err error) {
	if err != nil {
		c.halt(err)
	}
}

func (c *call) view(offset, length uint64) []byte {
	bytes, err := c.arena.view(offset, length)
	c.check(err)
	return bytes
}

// block returns a copy of the block at an offset.
func (c *call) block(offset uint64) []byte {
	return append([]byte(nil), c.view(offset, c.arena.blocks[offset])...)
}

// take returns a block and frees it.
func (c *call) take(offset uint64) []byte {
	defer c.arena.release(offset)
	return c.block(offset)
}

// put returns a new block that holds data, or 0 for none.
func (c *call) put(data []byte) uint64 {
	offset, err := c.arena.alloc(uint64(len(data)))
	c.check(err)
	copy(c.view(offset, uint64(len(data))), data)
	return offset
}

// maxNotes bounds the events about requests and refusals in one call.
const maxNotes = 1000

func (c *call) note(eventType string, data any) {
	if c.notes++; c.host != nil && c.notes <= maxNotes {
		c.host.Note(event.New(eventType, data))
	}
}
