package plugin

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"slices"
	"time"
	"unicode/utf8"

	"foundry/host/internal/event"
	"foundry/host/internal/grant"
	"foundry/host/internal/run"
	"foundry/sdk/api"
)

// RecordCall is the kind of the record of one call.
const RecordCall = "plugin.call"

// Limits on what one call may put on its tape.
const (
	maxSteps     = 1_000_000
	maxTapeBytes = 512 << 20
	// stepsPerBlob is how many steps are held in memory before they are stored.
	stepsPerBlob = 1000
	// maxInline is the size from which a body is stored apart, by hash.
	maxInline = 256
)

// The operations on a tape, besides those on files.
const (
	opCall    = "call"
	opSetting = "setting"
	opSleep   = "sleep"
	opTick    = "tick"
)

// callRecord is all that went into one call and came out of it. It is a stored format.
type callRecord struct {
	Plugin string `json:"plugin"`
	Module string `json:"module"`
	// Birth is set when the call began a new instance, and Ended when it was that instance's last.
	Birth *birth   `json:"birth,omitempty"`
	Ended bool     `json:"ended,omitempty"`
	Call  api.Call `json:"call"`
	// Time is the guest's clock as the call begins, in nanoseconds since 1970.
	Time int64 `json:"time"`
	// Earlier are the hashes of the blobs that hold the steps before Steps.
	Earlier []string `json:"earlier,omitempty"`
	Steps   []step   `json:"steps,omitempty"`
	Output  body     `json:"output,omitzero"`
	Error   string   `json:"error,omitempty"`
	// Stopped is set when the host ended the call, as at a time-out.
	Stopped bool `json:"stopped,omitempty"`
	// Raw is set when the guest could read the value of a secret.
	Raw bool `json:"raw,omitempty"`
	// MemoryMiB is the limit on its memory.
	MemoryMiB int `json:"memoryMiB,omitempty"`
	// MemoryBytes is the size of the guest's memory at the end. It never shrinks, so this is its peak.
	MemoryBytes uint64 `json:"memoryBytes,omitempty"`
}

// birth is what makes one instance differ from another.
type birth struct {
	Seed   []byte   `json:"seed"`
	Time   int64    `json:"time"`
	Mounts []string `json:"mounts,omitempty"`
}

// step is one exchange with the world, and the clock after it.
type step struct {
	Op       string `json:"op"`
	Request  body   `json:"request,omitzero"`
	Response body   `json:"response,omitzero"`
	Errno    uint16 `json:"errno,omitempty"`
	Time     int64  `json:"time"`
}

// body is short text in place, or the hash of a blob.
type body struct {
	Text string `json:"text,omitempty"`
	Hash string `json:"hash,omitempty"`
}

// newBody hands what is not short text to store, which returns its hash.
func newBody(data []byte, store func([]byte) string) body {
	if len(data) <= maxInline && utf8.Valid(data) {
		return body{Text: string(data)}
	}
	return body{Hash: store(data)}
}

// answer is the world's side of a step.
type answer struct {
	data  []byte
	errno uint16
}

// tape records a call, or plays one back when replay is set.
type tape struct {
	record   callRecord
	host     run.Host // nil for a call that is not kept
	scrubber *grant.Scrubber
	steps    int
	bytes    int
	replay   *playback
}

func liveTape(host run.Host, scrubber *grant.Scrubber) *tape {
	return &tape{host: host, scrubber: scrubber}
}

func (t *tape) birth(mounts []string) *birth {
	if t.replay == nil {
		t.record.Birth = &birth{Seed: make([]byte, 32), Time: time.Now().UnixNano(), Mounts: mounts}
	}
	// No record holds the making of a manifest, so its seed is fixed. The order of a Go map would else change it.
	if t.replay == nil && t.host != nil {
		_, _ = rand.Read(t.record.Birth.Seed)
	}
	return t.record.Birth
}

// begin returns the time at which the call begins.
func (t *tape) begin() int64 {
	if t.replay == nil {
		t.record.Time = time.Now().UnixNano()
	}
	return t.record.Time
}

var errTapeFull = fmt.Errorf("it made more than %d requests to the host and its files, or moved more than %d MiB, in one call; do less at a time", maxSteps, maxTapeBytes>>20)

// exchange is the one door between a guest and the world. It asks live and records
// the answer, or takes the answer from the record.
func (c *call) exchange(op string, request []byte, live func() answer) answer {
	// The flag that stops a guest is set a moment after its context ends, and no effect may begin in between.
	c.check(context.Cause(c.ctx))
	c.unfit("sleeps or waits")
	t, clock := c.tape, &c.session.instance.clock
	if t.replay != nil {
		a, now, err := t.replay.next(op, request)
		c.check(err)
		if op == opTick && now == 0 {
			// Another build may spin for longer than the record has ticks.
			now = clock.now + int64(time.Millisecond)
		}
		clock.advance(now)
		return a
	}
	if t.steps, t.bytes = t.steps+1, t.bytes+len(request); t.steps > maxSteps || t.bytes > maxTapeBytes {
		c.halt(errTapeFull)
	}
	a := live()
	t.bytes += len(a.data)
	clock.advance(time.Now().UnixNano())
	if t.host != nil {
		t.add(step{Op: op, Request: t.keep(request), Response: t.keep(a.data), Errno: a.errno, Time: clock.now})
	}
	return a
}

func (t *tape) add(s step) {
	r := &t.record
	if r.Steps = append(r.Steps, s); len(r.Steps) == stepsPerBlob {
		r.Earlier, r.Steps = append(r.Earlier, t.host.Record(run.RecordBlob, event.Marshal(r.Steps))), nil
	}
}

// keep stores data, which must not change afterwards.
func (t *tape) keep(data []byte) body {
	return newBody(t.scrubber.Bytes(data), func(blob []byte) string { return t.host.Record(run.RecordBlob, blob) })
}

func (t *tape) save(s *Session, request api.Call, output json.RawMessage, err error) {
	r := &t.record
	r.Plugin, r.Module, r.Call = s.module.name, s.module.Record.Hash, request
	r.MemoryMiB = s.module.limits.MemoryMiB
	r.Raw = s.grants.Network != nil && slices.ContainsFunc(s.grants.Network.Secrets, func(secret grant.Secret) bool { return secret.Raw })
	r.Ended, r.Output = s.instance == nil, t.keep(output)
	if err != nil {
		r.Error = err.Error()
	}
	t.host.Record(RecordCall, event.Marshal(r))
}
