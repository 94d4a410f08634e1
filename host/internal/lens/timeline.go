package lens

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"slices"
	"strings"
	"time"

	"foundry/host/internal/event"
	"foundry/host/internal/loop"
	"foundry/host/internal/run"
	"foundry/sdk/api"
)

// The outcomes of a step, besides the reasons for which a call fails.
const (
	Open      = "open"
	Completed = "completed"
	// Failed is for a model request.
	Failed = "failed"
)

// UnknownTool stands for a name that a model made up, which could be any text.
const UnknownTool = "(unknown)"

// maxContentBytes bounds each text of a step.
const maxContentBytes = 8 << 10

// Mark is what may be shown of the data of any milestone.
type Mark struct {
	CallID, ParentCallID, SubagentRunID string
	Tool, Plugin, Model, Purpose        string
	Reason, Denial, Kind, Status        string
	Tools                               []string
	Turn                                int
	Usage                               *loop.Usage
	Cost                                *float64
	DurationMS, FirstTokenMS, DelayMS   float64
}

// MarkOf reads a milestone. Usage that is all zeros was not measured.
func MarkOf(e api.Event) (m Mark) {
	// Redaction may have put a text in place of a figure, which would then read as zero.
	if json.Unmarshal(e.Data, &m) != nil {
		m.Cost = nil
	}
	if m.Usage != nil && m.Usage.InputTokens+m.Usage.OutputTokens <= 0 {
		m.Usage = nil
	}
	return m
}

// MayBeMadeUp reports whether nothing in a tool's event shows that the tool exists.
func (m Mark) MayBeMadeUp() bool {
	return m.Plugin == "" && (m.Reason == event.ReasonInvalid || m.Reason == event.ReasonNotStarted)
}

// Step is a tool call or, with no CallID, a model request.
type Step struct {
	// Mark is that of the step's latest event.
	Mark
	Outcome string
	// Began is false for a call that was refused or never reached.
	Began bool
	// End is zero while the step is open.
	Start, End time.Time
	// Retries counts the further attempts of a request, or the starts of a call after a crash.
	Retries int
	// RetryAt is when the latest retry of a request was due.
	RetryAt time.Time
	// Refusals are the kinds of what a call tried to reach and was not granted.
	Refusals []string
	// Input and Output are read only on request. Output is the error of a step that failed.
	Input, Output Text
}

// Text is the start of a text, and the digest of all of it.
type Text struct {
	Start  string
	digest [sha256.Size]byte
}

// detail is how much a timeline keeps of each text.
type detail int

const (
	noTexts detail = iota
	digests
	starts
)

func (d detail) keep(text string) (kept Text) {
	if text != "" {
		kept.digest = sha256.Sum256([]byte(text))
	}
	if d == starts {
		kept.Start = strings.Clone(strings.ToValidUTF8(text[:min(len(text), maxContentBytes)], ""))
	}
	return kept
}

// Timeline is the steps of one run, without those of its subagents.
type Timeline struct {
	Run   run.Run
	Model string
	// Started is when a worker first took the run.
	Started time.Time
	Steps   []*Step
	// Refusals are those of all the run's code, whether in a tool call or not.
	Refusals []string
	// Rejected counts the answers that did not fit their schema.
	Rejected int
	// Partial is set when the run's first steps are left out.
	Partial bool
	// Input and Output are the run's own, as for a step.
	Input, Output Text

	milestones int
	tools      []string
	calls      map[string]*Step
	request    *Step
}

// Timeline reads a run's steps for an exporter, which may ask for their texts.
func (l Lenses) Timeline(ctx context.Context, runID string, content bool) (*Timeline, error) {
	r, err := l.run(ctx, Viewer{}, runID)
	if err != nil {
		return nil, err
	}
	if content {
		return l.timeline(ctx, r, maxMilestones, starts)
	}
	return l.timeline(ctx, r, maxMilestones, noTexts)
}

func (l Lenses) timeline(ctx context.Context, r run.Run, limit int, d detail) (*Timeline, error) {
	t := &Timeline{Run: r, calls: map[string]*Step{}}
	err := l.Store.Milestones(ctx, r.ID, limit, d != noTexts, func(e api.Event) {
		if t.milestones++; t.milestones == 1 {
			t.Partial = e.Type != event.RunQueued
		}
		input, output := t.add(e)
		if d != noTexts && input != nil {
			d.read(e, input, output)
		}
	})
	t.Partial = t.Partial || t.milestones == 0
	return t, err
}

// add takes in a milestone, and returns where its texts belong, if anywhere.
func (t *Timeline) add(e api.Event) (input, output *Text) {
	var s *Step
	switch m := MarkOf(e); e.Type {
	case event.RunStarted:
		t.Started = e.Timestamp
		return &t.Input, &t.Output
	case event.RunAssembled:
		t.Model, t.tools = m.Model, m.Tools
	case event.RunResumed:
		t.interruptRequest(e.Timestamp)
	case event.RunCompleted, event.RunFailed, event.RunCancelled:
		t.interruptRequest(e.Timestamp)
		for _, call := range t.calls {
			call.interrupt(e.Timestamp)
		}
		return &t.Input, &t.Output
	case event.ModelStarted:
		t.interruptRequest(e.Timestamp)
		t.request = t.begin(m, e.Timestamp)
	case event.ModelRetry:
		if t.request == nil {
			t.request = t.begin(m, e.Timestamp)
		}
		t.request.Retries++
		t.request.RetryAt = e.Timestamp.Add(millis(m.DelayMS))
	case event.ModelCompleted, event.ModelFailed:
		if s, t.request = t.request, nil; s == nil {
			s = t.begin(m, e.Timestamp.Add(-millis(m.DurationMS)))
		}
		if s.Mark, s.End, s.Outcome = m, e.Timestamp, Completed; e.Type == event.ModelFailed {
			s.Outcome = Failed
		}
	case event.ToolStarted:
		if s = t.calls[m.CallID]; s == nil {
			s = t.begin(m, e.Timestamp)
			t.calls[m.CallID] = s
		} else {
			s.Retries, s.Start = s.Retries+1, e.Timestamp
		}
	case event.ToolCompleted, event.ToolFailed:
		s = t.endCall(m, e)
	case event.GrantDenied:
		t.Refusals = append(t.Refusals, m.Kind)
		if call := t.calls[m.CallID]; call != nil {
			call.Refusals = append(call.Refusals, m.Kind)
		}
	case event.OutputRejected:
		t.Rejected++
	}
	if s == nil {
		return nil, nil
	}
	return &s.Input, &s.Output
}

func (t *Timeline) begin(m Mark, at time.Time) *Step {
	s := &Step{Mark: m, Outcome: Open, Began: true, Start: at}
	t.Steps = append(t.Steps, s)
	return s
}

func (t *Timeline) endCall(m Mark, e api.Event) *Step {
	s := t.calls[m.CallID]
	if s == nil {
		s = t.begin(m, e.Timestamp.Add(-millis(m.DurationMS)))
		s.Began, t.calls[m.CallID] = m.DurationMS > 0, s
	}
	if m.MayBeMadeUp() && !slices.Contains(t.tools, m.Tool) {
		m.Tool = UnknownTool
	}
	if s.Mark, s.End, s.Outcome = m, e.Timestamp, Completed; e.Type == event.ToolFailed {
		s.Outcome = cmp.Or(m.Reason, event.ReasonError)
	}
	// The calls that a script had open went with it.
	if s.Outcome == event.ReasonInterrupted {
		for _, nested := range t.calls {
			if nested.ParentCallID == m.CallID {
				nested.interrupt(e.Timestamp)
			}
		}
	}
	return s
}

// interruptRequest ends a request that a stop or a crash has left without an event of its own.
func (t *Timeline) interruptRequest(at time.Time) {
	if t.request != nil {
		t.request.interrupt(at)
		t.request = nil
	}
}

func (s *Step) interrupt(at time.Time) {
	if s.Outcome == Open {
		s.Outcome, s.End = event.ReasonInterrupted, at
	}
}

func (d detail) read(e api.Event, input, output *Text) {
	var said struct {
		Input                        json.RawMessage
		Message, Output, Text, Error string
	}
	_ = json.Unmarshal(e.Data, &said) // the host wrote it
	*input = cmp.Or(d.keep(string(said.Input)+said.Message), *input)
	*output = d.keep(said.Output + said.Text + said.Error)
}

func millis(ms float64) time.Duration { return time.Duration(ms * float64(time.Millisecond)) }
