package run

import (
	"context"
	"sync"
	"time"

	"foundry/host/internal/event"
)

const (
	// flushDelay is how long an event may wait for others to share its commit.
	flushDelay = 30 * time.Millisecond
	// maxBuffered bounds the records that wait in memory for a commit.
	maxBuffered = 4 << 20
)

// Redactor takes out of events what must not be in them.
type Redactor interface {
	JSON(data []byte) []byte
	// Settled returns how much of a text that is still arriving can be redacted on its own.
	Settled(text string) int
}

// journal orders one worker's writes. What is added goes out within flushDelay,
// or with the next commit; what is added together commits together.
type journal struct {
	write  func(ctx context.Context, c *Change) error
	redact Redactor
	// failed hears of a failure that no caller is waiting for.
	failed func(error)

	mu       sync.Mutex
	pending  Change
	buffered int
	text     event.Model // deltas not yet drafted
	stored   map[string]bool
	timer    *time.Timer
	closed   bool
}

func (j *journal) note(e event.Draft) { j.add(Change{Events: []event.Draft{e}}) }

func (j *journal) add(c Change) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.merge(c)
	if j.buffered > maxBuffered {
		j.flushOrFail()
	}
	j.schedule()
}

// delta adds streamed text, which merges with the text before it.
func (j *journal) delta(turn int, text string) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.text.Turn = turn
	j.text.Text += text
	j.schedule()
}

// record adds a record and returns its hash. A run lists each blob once.
func (j *journal) record(kind string, body []byte) string {
	hash := Hash(body)
	j.mu.Lock()
	seen := kind == RecordBlob && j.stored[hash]
	if kind == RecordBlob {
		if j.stored == nil {
			j.stored = map[string]bool{}
		}
		j.stored[hash] = true
	}
	j.mu.Unlock()
	if !seen {
		j.add(Change{Records: []Record{{Kind: kind, Hash: hash, Body: body}}})
	}
	return hash
}

// commit returns once the change, and all before it, is durable. It does not
// heed cancellation: a run that is stopping still writes its results.
func (j *journal) commit(ctx context.Context, c Change) error {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.merge(c)
	j.closed = j.closed || c.Settle != nil
	return j.flush(context.WithoutCancel(ctx))
}

// close flushes what is left, and ends the timer.
func (j *journal) close() {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.flushOrFail()
	j.closed = true
}

func (j *journal) merge(c Change) {
	j.draftText(len(j.text.Text))
	p := &j.pending
	for _, e := range c.Events {
		e.Data = j.redact.JSON(e.Data)
		p.Events = append(p.Events, e)
		j.buffered += len(e.Data)
	}
	for _, r := range c.Records {
		p.Records = append(p.Records, r)
		j.buffered += len(r.Body)
	}
	p.Messages, p.Doubts = append(p.Messages, c.Messages...), append(p.Doubts, c.Doubts...)
	if c.Assembly != nil {
		p.Assembly = c.Assembly
	}
	if c.Checkpoint != nil {
		p.Checkpoint = c.Checkpoint
	}
	// These come only with a commit, so none is pending.
	p.Approval, p.Write, p.Settle, p.Compaction = c.Approval, c.Write, c.Settle, c.Compaction
	p.Kept = c.Kept
}

// draftText makes an event of the first n bytes of the streamed text.
func (j *journal) draftText(n int) {
	if n == 0 {
		return
	}
	e := event.New(event.ModelDelta, event.Model{Turn: j.text.Turn, Text: j.text.Text[:n]})
	e.Data = j.redact.JSON(e.Data)
	j.pending.Events = append(j.pending.Events, e)
	j.text.Text = j.text.Text[n:]
}

func (j *journal) schedule() {
	if j.timer != nil || j.closed {
		return
	}
	j.timer = time.AfterFunc(flushDelay, func() {
		j.mu.Lock()
		defer j.mu.Unlock()
		j.flushOrFail()
	})
}

func (j *journal) flushOrFail() {
	j.stopTimer()
	j.draftText(j.redact.Settled(j.text.Text))
	p := &j.pending
	if j.closed || len(p.Events)+len(p.Records)+len(p.Messages) == 0 {
		return
	}
	if err := j.flush(context.Background()); err != nil {
		j.failed(err)
	}
}

// flush drops the change if it cannot be written. The worker then ends the run
// from what the store holds.
func (j *journal) flush(ctx context.Context) error {
	j.stopTimer()
	c := j.pending
	j.pending, j.buffered = Change{}, 0
	return j.write(ctx, &c)
}

func (j *journal) stopTimer() {
	if j.timer != nil {
		j.timer.Stop()
		j.timer = nil
	}
}
