package plugin

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"foundry/host/internal/event"
	"foundry/sdk/api"
)

// OpHostCall is the [Exchange.Op] of a request through the import "call".
const OpHostCall = opCall

// Tape is the record of one call, with every body in place.
type Tape struct {
	Plugin string
	Call   api.Call
	// Seed, Born, Mounts and MemoryMiB are set when the call began a new instance.
	Seed      []byte
	Born      int64
	Mounts    []string
	MemoryMiB int
	// Time is the guest's clock as the call begins, in nanoseconds since 1970.
	Time      int64
	Exchanges []Exchange
	Output    []byte
	Error     string
	// Stopped is set when the host ended the call, and Raw when the guest could read a secret's value.
	Stopped, Raw bool
}

// Exchange is a guest's request, the world's answer, and the clock after it.
type Exchange struct {
	Op                string
	Request, Response []byte
	Errno             uint16
	Time              int64
}

// ReadTape reads the body of a record of kind [RecordCall], and the blobs that it names.
func ReadTape(record []byte, blob func(hash string) ([]byte, error)) (Tape, error) {
	var r callRecord
	err := json.Unmarshal(record, &r)
	if err != nil {
		return Tape{}, fmt.Errorf("the record of a call is damaged: %w", err)
	}
	read := func(b body) (data []byte) {
		if data = []byte(b.Text); b.Hash != "" && err == nil {
			data, err = blob(b.Hash)
		}
		return data
	}
	t := Tape{Plugin: r.Plugin, Call: r.Call, Time: r.Time, Output: read(r.Output), Error: r.Error, Stopped: r.Stopped, Raw: r.Raw}
	if b := r.Birth; b != nil {
		t.Seed, t.Born, t.Mounts, t.MemoryMiB = b.Seed, b.Time, b.Mounts, r.MemoryMiB
	}
	var steps []step
	for _, hash := range r.Earlier {
		var more []step
		if data := read(body{Hash: hash}); err == nil {
			err = json.Unmarshal(data, &more)
		}
		steps = append(steps, more...)
	}
	for _, s := range append(steps, r.Steps...) {
		t.Exchanges = append(t.Exchanges, Exchange{s.Op, read(s.Request), read(s.Response), s.Errno, s.Time})
	}
	return t, err
}

// runnable reports whether running the call again can give what it gave. It cannot if
// how far the guest got was a matter of timing, if the guest had a secret that the
// tape has not, or if the call was refused before it reached the guest.
func (t Tape) runnable() bool {
	return !t.Stopped && !t.Raw && (t.Error == "" || t.Seed != nil || t.Time != 0)
}

// Judge compares what a guest asks with the exchange of its tape at an index, which
// is -1 if none is left. Asked is nil if the guest has returned instead. An error ends the call.
type Judge func(index int, asked *Exchange) error

// Replayer runs one plugin's recorded calls again, in their order, on instances
// with the recorded lifetimes. It reaches nothing outside the tapes.
type Replayer struct{ session *Session }

// Replayer returns a replayer, which has no instance yet.
func (m *Module) Replayer() *Replayer { return &Replayer{m.Open(&Grants{})} }

// Close drops the instance.
func (r *Replayer) Close() { r.session.Close() }

// Call makes the tape's call, and returns the tape with the output and the error that
// the guest has given now. Its own error is the judge's, or says why it could not run.
func (r *Replayer) Call(ctx context.Context, t Tape, judge Judge) (Tape, error) {
	if t.Seed != nil || t.Stopped {
		r.session.Close()
	}
	switch {
	case !t.runnable():
		return t, nil
	case r.session.instance == nil && len(t.Seed) != 32:
		return t, errors.New("the record has no start for this call's instance")
	}
	p := &playback{exchanges: t.Exchanges, judge: judge}
	record := callRecord{Birth: &birth{Seed: t.Seed, Time: t.Born, Mounts: t.Mounts}, Time: t.Time}
	output, err := r.session.play(ctx, t.Call, silentHost{}, &tape{record: record, replay: p})
	if t.Output, t.Error = output, ""; err != nil {
		t.Error = err.Error()
	}
	if left := p.compared(); left >= 0 && p.failure == nil && ctx.Err() == nil {
		p.failure = judge(left, nil)
	}
	if p.failure != nil {
		return t, p.failure
	}
	return t, context.Cause(ctx)
}

// playback hands out the exchanges of a tape.
type playback struct {
	exchanges []Exchange
	at        int
	judge     Judge
	failure   error
}

// supplied reports whether an operation only moves the clock. Those are given to
// the guest and not compared, since they differ with the build.
func supplied(op string) bool { return op == opSleep || op == opTick }

var errOffTape = errors.New("the record has no answer to this request")

func (p *playback) next(op string, request []byte) (a answer, now int64, err error) {
	if supplied(op) {
		if p.at < len(p.exchanges) && p.exchanges[p.at].Op == op {
			now, p.at = p.exchanges[p.at].Time, p.at+1
		}
		return a, now, nil
	}
	i := p.compared()
	if p.failure = p.judge(i, &Exchange{Op: op, Request: slices.Clone(request)}); p.failure == nil && i < 0 {
		p.failure = errOffTape
	}
	if p.failure != nil {
		return a, 0, p.failure
	}
	e := p.exchanges[i]
	p.at = i + 1
	return answer{data: e.Response, errno: e.Errno}, e.Time, nil
}

// compared returns the index of the next exchange that is compared, or -1.
func (p *playback) compared() int {
	for i := p.at; i < len(p.exchanges); i++ {
		if !supplied(p.exchanges[i].Op) {
			return i
		}
	}
	return -1
}

// silentHost is the host of a replay, in which the tape answers every request
// and nothing is written.
type silentHost struct{}

var errReplay = errors.New("a replay reaches nothing outside its record")

func (silentHost) ReadOnly() bool                                   { return true }
func (silentHost) Serve(context.Context, api.HostCall) (any, error) { return nil, errReplay }
func (silentHost) Intend(context.Context, string) error             { return errReplay }
func (silentHost) Approve(context.Context, json.RawMessage) error   { return errReplay }
func (silentHost) Note(event.Draft)                                 {}
func (silentHost) Record(string, []byte) string                     { return "" }
