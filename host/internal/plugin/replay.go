package plugin

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"foundry/host/internal/event"
	"foundry/host/internal/run"
	"foundry/sdk/api"
)

// Divergence is the first point at which a replayed call differs from its record.
type Divergence struct{ Recorded, Replayed string }

func (d *Divergence) Error() string {
	return fmt.Sprintf("the replay diverged: the record has %s, and the plugin gave %s", d.Recorded, d.Replayed)
}

// Replayer runs one plugin's recorded calls again, in their order, on instances
// with the recorded lifetimes. It reaches nothing outside the record.
type Replayer struct {
	session *Session
	blob    func(hash string) ([]byte, error)
}

// Replayer returns a replayer that reads blobs through the function.
func (m *Module) Replayer(blob func(hash string) ([]byte, error)) *Replayer {
	return &Replayer{session: m.Open(&Grants{}), blob: blob}
}

// Close drops the instance.
func (r *Replayer) Close() { r.session.Close() }

// Call replays the body of a record of kind [RecordCall], and returns the output
// that the plugin gave, which is nil if it failed as recorded. The error is a
// *[Divergence] if the plugin did anything else than the record says.
func (r *Replayer) Call(ctx context.Context, record []byte) (json.RawMessage, error) {
	t := &tape{replay: &playback{blob: r.blob}}
	if err := json.Unmarshal(record, &t.record); err != nil {
		return nil, fmt.Errorf("the record of a call is damaged: %w", err)
	}
	want := t.record
	t.replay.earlier, t.replay.last = want.Earlier, want.Steps
	if want.Birth != nil || want.Stopped {
		r.session.Close()
	}
	switch {
	case want.Stopped:
		return nil, nil // how far the guest got was a matter of timing
	case want.Error != "" && want.Birth == nil && want.Time == 0:
		return nil, nil // it was refused before it reached the guest
	case r.session.instance == nil && (want.Birth == nil || len(want.Birth.Seed) != 32):
		return nil, errors.New("the record has no start for this call's instance")
	}
	output, err := r.session.play(ctx, want.Call, silentHost{}, t)
	left, more := t.replay.peek()
	switch {
	case ctx.Err() != nil:
		return nil, context.Cause(ctx)
	case t.replay.failure != nil:
		return nil, t.replay.failure
	case more:
		return nil, &Divergence{Recorded: left.String(), Replayed: "no more requests"}
	}
	got := callRecord{Output: newBody(output, run.Hash)}
	if err != nil {
		got.Error = err.Error()
	}
	if got.Output != want.Output || got.Error != want.Error {
		return output, &Divergence{Recorded: want.outcome(), Replayed: got.outcome()}
	}
	return output, nil
}

func (r callRecord) outcome() string {
	if r.Error != "" {
		return fmt.Sprintf("the error %q", r.Error)
	}
	return "the output " + r.Output.String()
}

func (s step) String() string { return s.Op + " " + s.Request.String() }

func (b body) String() string {
	if b.Hash != "" {
		return "sha256:" + b.Hash
	}
	return b.Text
}

// playback hands out the steps of a record.
type playback struct {
	blob    func(hash string) ([]byte, error)
	earlier []string
	steps   []step
	last    []step
	failure error
}

// supplied reports whether an operation only moves the clock. Those are given to
// the guest and not compared, since they differ with the build.
func supplied(op string) bool { return op == opSleep || op == opTick }

func (p *playback) next(op string, request []byte) (a answer, now int64, err error) {
	if supplied(op) {
		if p.fill() && p.steps[0].Op == op {
			now, p.steps = p.steps[0].Time, p.steps[1:]
		}
		return a, now, p.failure
	}
	got := step{Op: op, Request: newBody(request, run.Hash)}
	switch want, ok := p.peek(); {
	case p.failure != nil:
	case !ok:
		p.failure = &Divergence{Recorded: "no more requests", Replayed: got.String()}
	case want.Op != got.Op || want.Request != got.Request:
		p.failure = &Divergence{Recorded: want.String(), Replayed: got.String()}
	default:
		p.steps = p.steps[1:]
		a, now = answer{data: []byte(want.Response.Text), errno: want.Errno}, want.Time
		if want.Response.Hash != "" {
			a.data, p.failure = p.blob(want.Response.Hash)
		}
	}
	return a, now, p.failure
}

// peek returns the next step that is compared.
func (p *playback) peek() (step, bool) {
	for ; p.fill(); p.steps = p.steps[1:] {
		if !supplied(p.steps[0].Op) {
			return p.steps[0], true
		}
	}
	return step{}, false
}

// fill loads the next run of steps, and reports whether there is a step left.
func (p *playback) fill() bool {
	for len(p.steps) == 0 && len(p.earlier) > 0 && p.failure == nil {
		var data []byte
		if data, p.failure = p.blob(p.earlier[0]); p.failure == nil {
			p.failure = json.Unmarshal(data, &p.steps)
		}
		p.earlier = p.earlier[1:]
	}
	if len(p.steps) == 0 {
		p.steps, p.last = p.last, nil
	}
	return len(p.steps) > 0 && p.failure == nil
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
