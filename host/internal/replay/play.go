package replay

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"foundry/host/internal/event"
	"foundry/host/internal/loop"
	"foundry/host/internal/plugin"
	"foundry/host/internal/run"
	"foundry/sdk/api"
)

// Options say what a recording is played with.
type Options struct {
	// Module returns the build of a plugin, by its name.
	Module func(name string) (*plugin.Module, error)
	// Adjust, if set, may change each agent before it runs.
	Adjust func(*run.Outline) error
	// Update takes what differs into the recording, wherever its answers still fit.
	Update bool
}

// Result is how a replay went.
type Result struct {
	Same bool `json:"same"`
	// Steps counts those of the recording, and Answered the calls among them that were not made again.
	Steps    int `json:"steps"`
	Answered int `json:"answered"`
	// Updated counts the differences that were taken into the recording.
	Updated    int         `json:"updated,omitempty"`
	Divergence *Divergence `json:"divergence,omitempty"`
}

// Play replays a recording up to its first divergence. It writes nothing, and reaches
// nothing outside the recording. An error means that it could not be played.
func Play(ctx context.Context, rec *Recording, opts Options) (Result, error) {
	show := &show{Options: opts, modules: map[string]*run.Plugin{}}
	err := show.play(ctx, &rec.Run, nil)
	result := Result{Same: err == nil, Updated: show.updated}
	for s := range rec.Run.All() {
		if result.Steps++; s.Call != nil && s.Call.Answered {
			result.Answered++
		}
	}
	if d, ok := errors.AsType[*Divergence](err); ok {
		result.Divergence, err = d, nil
	}
	return result, cmp.Or(context.Cause(ctx), err)
}

// show is one replay. A run is played to its end before its parent goes on, so
// subagents that worked side by side are replayed in the order of their calls.
type show struct {
	Options
	modules map[string]*run.Plugin
	// current is the player whose worker is at work.
	current *player
	updated int
}

// player hands one run's steps to the engine, and compares what that does with them.
type player struct {
	*show
	run    *Run
	above  []*run.Agent
	thread *thread
	// at is the index of the next step.
	at int

	// These are the current worker's.
	start   *Start
	outline *run.Outline
	agent   *run.Agent
	ctx     context.Context
	halt    context.CancelCauseFunc

	// mu guards what the engine commits, which it also does from timers.
	mu       sync.Mutex
	history  []loop.Message
	records  map[string][]byte
	asked    run.Approval
	settled  run.Settlement
	children map[string]*Run
}

// errCut stops a worker where the recorded one was stopped, or died.
var errCut = errors.New("the recorded worker got no further")

func (s *show) play(ctx context.Context, r *Run, above []*run.Agent) error {
	p := &player{show: s, run: r, above: above, thread: newThread(r), history: slices.Clone(r.History), records: map[string][]byte{}, children: map[string]*Run{}}
	for hash, body := range r.Results {
		p.records[hash] = body
	}
	defer func(parent *player) { s.current = parent }(s.current)
	s.current = p
	for start := &r.Start; len(r.Steps) > 1 || !r.End().Stopped; p.at++ {
		if err := p.work(ctx, start); err != nil || p.peek().End != nil {
			return err
		}
		start = p.peek().Resume
	}
	return nil
}

// work plays the steps of one worker. It starts from the recorded state, since how
// much of a dead worker's last moments was stored is a matter of timing.
func (p *player) work(ctx context.Context, start *Start) (err error) {
	if p.start = start; start.Messages > len(p.history) {
		return damaged(fmt.Errorf("before step %d it counts messages that it has not", p.peek().Number))
	}
	p.history, p.settled = p.history[:start.Messages:start.Messages], run.Settlement{}
	if p.agent, err = p.compose(); err != nil {
		return err
	}
	r := p.run
	claim := run.Claim{
		Run: run.Run{
			ID: r.ID, RootRunID: r.ID, ConversationID: r.ConversationID, InstanceID: r.InstanceID, Owner: r.Owner,
			Agent: p.agent.Definition.Name, Message: api.PlainText(r.Setup.Content), OneShot: r.OneShot,
		},
		Setup: r.Setup, Assembly: start.Assembly, Checkpoint: clone(start.Checkpoint), Compaction: start.Compaction,
	}
	if start.Started {
		claim.Run.StartedAt = time.Now()
	}
	if len(p.above) > 0 {
		claim.Run.ParentRunID = "parent" // no plugin is told it
	}
	var approver run.Approver
	if start.Attended {
		approver = func(context.Context, run.Approval) (run.Decision, error) { return run.Decision{}, run.ErrUndecided }
	}
	// Time-outs are taken from the record.
	limits := run.Limits{
		MaxTurns: start.Limits.Turns, MaxDepth: start.Limits.Depth, MaxRepeats: start.Limits.Repeats, MaxResultBytes: start.Limits.ResultBytes,
		ContextTimeout: time.Hour,
	}
	p.ctx, p.halt = context.WithCancelCause(ctx)
	defer p.halt(nil)
	err = run.NewEngine(stage{player: p}, catalog{p}, limits, event.Redactor{}).Rehearse(p.ctx, claim, p.above, approver)
	if a := p.peek().Approval; a != nil && p.settled.Status == run.Waiting && a.CallID == p.asked.CallID {
		p.takeGate(run.ApprovalPending)
	}
	switch err = cmp.Or(context.Cause(p.ctx), err); {
	case err != nil && !errors.Is(err, errCut):
		return err
	case p.cutHere():
		return nil
	case err != nil:
		return damaged(fmt.Errorf("the request before step %d has no reply", p.peek().Number))
	}
	return p.finish()
}

// finish compares how a worker ended by itself.
func (p *player) finish() error {
	want := p.peek()
	got := &End{Status: p.settled.Status, Output: Body(p.settled.Output), Error: p.settled.Error}
	if want.End == nil {
		return p.astray(Step{End: got})
	}
	got.Cost = want.End.Cost
	if err := p.compare(want, InOutcome, want.End, got); err != nil {
		return err
	}
	want.End = got
	return nil
}

func (p *player) peek() *Step { return &p.run.Steps[p.at] }

// cutHere reports whether the recorded worker did no more, for a reason outside the run.
func (p *player) cutHere() bool {
	next := p.peek()
	return next.Resume != nil || next.End != nil && next.End.Stopped
}

// take returns the next step if it fits what the engine is about to do. Else it stops the worker.
func (p *player) take(doing Step, fits func(*Step) bool) (*Step, error) {
	switch next := p.peek(); {
	case p.ctx.Err() != nil:
		return nil, context.Cause(p.ctx)
	case p.cutHere():
		return nil, p.stop(errCut)
	case !fits(next):
		return nil, p.astray(doing)
	default:
		p.at++
		return next, nil
	}
}

func (p *player) stop(cause error) error {
	p.halt(cause)
	return context.Cause(p.ctx)
}

// astray stops a worker that does something else than the next step.
func (p *player) astray(doing Step) error {
	want := p.peek()
	return p.diverge(want, InStep, want.Title()+"\n"+gist(want), doing.Title()+"\n"+gist(&doing))
}

func (p *player) diverge(at *Step, in string, recorded, replayed any) error {
	return p.stop(&Divergence{Step: at.Number, Title: at.Title(), Agent: p.agent.Definition.Name, In: in, Diff: diff(recorded, replayed)})
}

// compare stops the worker if two values differ, unless the recording is being updated.
func (p *player) compare(at *Step, in string, recorded, replayed any) error {
	switch {
	case same(recorded, replayed):
	case p.Update:
		p.updated++
	default:
		return p.diverge(at, in, recorded, replayed)
	}
	return nil
}

// recordedModel answers with the recorded replies.
type recordedModel struct{ *player }

func (m recordedModel) Generate(_ context.Context, req loop.Request) (loop.Reply, error) {
	step, err := m.take(Step{Model: &Turn{}}, func(s *Step) bool { return s.Model != nil })
	if err != nil {
		return loop.Reply{}, err
	}
	turn := step.Model
	last := *m.thread.last(turn.Aside)
	want, got := turn.Request, m.thread.describe(req, turn.Aside)
	prompt, tools := new(Body(last.prompt)), new(append([]loop.Tool{}, last.tools...))
	// Each side shows its messages from the first that either has as new.
	from := max(0, min(want.Keeps, got.Keeps, len(last.messages)))
	messages := func(r Request) []loop.Message {
		return slices.Concat(last.messages[from:max(from, min(r.Keeps, len(last.messages)))], r.Messages)
	}
	if err := cmp.Or(
		m.compare(step, InPrompt, cmp.Or(want.Prompt, prompt), cmp.Or(got.Prompt, prompt)),
		m.compare(step, InTools, cmp.Or(want.Tools, tools), cmp.Or(got.Tools, tools)),
		m.compare(step, InMessages, messages(want), messages(got)),
		m.compare(step, InContext, want.Context, got.Context),
	); err != nil {
		return loop.Reply{}, err
	}
	turn.Request = got
	switch m.thread.replied(turn); {
	case turn.Reply != nil:
		return clone(*turn.Reply), nil
	case turn.Error != "":
		return loop.Reply{}, modelError{turn}
	}
	return loop.Reply{}, m.stop(errCut)
}

type modelError struct{ turn *Turn }

func (e modelError) Error() string { return e.turn.Error }

func (e modelError) Is(target error) bool {
	return e.turn.Overflow && target == loop.ErrContextOverflow
}
