package plugin

import (
	"context"
	"sync/atomic"
	"time"

	"foundry/host/internal/event"
	"foundry/host/internal/run"
	"foundry/sdk/api"
)

// call is the host's side of one call into a guest. Only its timer and its
// context act on it from other goroutines.
type call struct {
	session *Session
	// host is nil while the guest starts or describes itself, and may then reach nothing.
	host         run.Host
	showSettings bool
	origin       event.Origin
	run          api.Run
	tape         *tape
	// rehearsal is set while the guest starts for a snapshot.
	rehearsal *rehearsal

	ctx     context.Context
	cancel  context.CancelCauseFunc
	stopped atomic.Bool
	unwatch func() bool
	timer   *time.Timer
	due     time.Time

	arena          arena
	input, output  span
	errorBlock     uint64
	http           extismResponse
	stdout, stderr capture
	logs           quota
	notes          int
	// lastDenial keeps a guest that tries one thing again and again from filling the journal.
	lastDenial string
}

// span is a range of the arena.
type span struct{ offset, length uint64 }

func (s *Session) newCall(ctx context.Context, t *tape) *call {
	c := &call{session: s, tape: t}
	c.ctx, c.cancel = context.WithCancelCause(ctx)
	c.stopped.Store(ctx.Err() != nil)
	c.unwatch = context.AfterFunc(c.ctx, func() { c.stopped.Store(true) })
	s.current = c
	return c
}

func (c *call) end() {
	c.unwatch()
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

// block returns the block at an offset, in place.
func (c *call) block(offset uint64) []byte { return c.view(offset, c.arena.blocks[offset]) }

// answerWith puts a result into a new block, and only then frees the arguments.
// Some kits free those as well, which must not free the result.
func (c *call) answerWith(result []byte, arguments ...uint64) uint64 {
	offset := c.put(result)
	for _, argument := range arguments {
		if argument != offset {
			c.arena.release(argument)
		}
	}
	return offset
}

// put returns a new block that holds data, or 0 for none.
func (c *call) put(data []byte) uint64 {
	offset, err := c.arena.alloc(uint64(len(data)))
	c.check(err)
	copy(c.view(offset, uint64(len(data))), data)
	return offset
}

// quote makes the guest's own text fit for an event or a message. It scrubs more
// than it keeps, so that the cut cannot leave the start of a secret.
func (c *call) quote(text string, limit int) string {
	return clip(c.session.grants.Scrubber.String(text[:min(len(text), limit+secretMargin)]), limit)
}

// secretMargin is more than the longest spelling of any likely secret.
const secretMargin = 64 << 10

// maxNotes bounds the events about requests and refusals in one call.
const maxNotes = 1000

func (c *call) note(eventType string, data any) {
	if c.notes++; c.host != nil && c.notes <= maxNotes {
		c.host.Note(event.New(eventType, data))
	}
}
