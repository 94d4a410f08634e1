package run

import (
	"context"
	"encoding/json"
	"errors"
	"strings"

	"foundry/host/internal/event"
	"foundry/host/internal/loop"
	"foundry/sdk/api"
)

// Keeper is the session of a source that keeps state of its own beside the
// conversation, and acts on it between a run's steps. An agent has at most one.
type Keeper interface {
	Session
	// Serve answers a host call that the run does not know, as [Host.Serve] does.
	Serve(ctx context.Context, from *Plugin, host Host, call api.HostCall) (any, error)
	// Tend is called while no plugin is in a call: once the run is assembled, after each
	// result, and, with asking, before each model request. Its error fails the run.
	Tend(ctx context.Context, asking bool) error
	// Offers reports whether the model may call an assembled tool now.
	Offers(t Tool) bool
}

// Runtime is what a [Keeper] may ask of its run.
type Runtime struct{ w *worker }

// Run returns the run.
func (r Runtime) Run() Run { return r.w.Run }

// Turn counts the run's model requests, up to the next.
func (r Runtime) Turn() int { return r.w.Checkpoint.Turns + 1 }

// Choices returns those of the source's that assembly has kept, and none before it.
func (r Runtime) Choices() []string {
	if r.w.Assembly == nil {
		return nil
	}
	return r.w.Assembly.Guidance
}

// Direct reports whether the run is one call of a tool, which no model makes.
func (r Runtime) Direct() bool { return r.w.Setup.Call != nil }

// Note adds an event to the journal.
func (r Runtime) Note(e event.Draft) { r.w.journal.note(e) }

// Record keeps a body for replay.
func (r Runtime) Record(kind string, body []byte) { r.w.journal.record(kind, body) }

// Commit hands the store a write of a type that it knows, to make under the run's lease.
func (r Runtime) Commit(ctx context.Context, write any) error {
	return r.w.journal.commit(ctx, Change{Kept: write})
}

// Busy reports whether a plugin is on the call chain, and so must not be called.
func (r Runtime) Busy(p *Plugin) bool { return r.w.calling[p] > 0 }

// Call calls a plugin, with the right to write. The run does not remember that it did.
func (r Runtime) Call(ctx context.Context, p *Plugin, callID string, call api.Call) (json.RawMessage, error) {
	return r.w.invoke(ctx, call, &callHost{plugin: p, callID: callID})
}

// ErrStandIn is the error of [Runtime.Ask] for the offline model, which can only call tools.
var ErrStandIn = errors.New("the offline stand-in answers no questions")

// Ask puts one question to a configured model, or for "" to the run's, apart from the
// conversation. It counts against the budget, and its events leave out the answer.
func (r Runtime) Ask(ctx context.Context, purpose, model, system, question string) (string, error) {
	w := r.w
	chain := w.models[min(w.Checkpoint.Fallbacks, len(w.models)-1):]
	var err error
	if model != "" {
		if chain, err = w.chain(model); err != nil {
			return "", err
		}
	}
	if provider, _, _ := strings.Cut(chain[0].Name, "/"); provider == "offline" {
		return "", ErrStandIn
	}
	messages := []loop.Message{{Role: loop.RoleUser, Content: api.Text(question)}}
	p := prompt{Request: loop.Request{System: system, Messages: messages}, head: messages, purpose: purpose, private: true}
	var reply loop.Reply
	for _, m := range chain {
		reply, err = w.attempt(ctx, m, p)
		if _, spent := errors.AsType[*budgetError](err); err == nil || spent || ctx.Err() != nil {
			break
		}
	}
	// No message follows for the reply's event to commit with.
	w.journal.add(Change{Events: w.takeStaged(), Checkpoint: w.checkpoint()})
	return reply.Message.Text(), err
}

// openKeeper gives the worker its keeper, if the agent has one.
func (w *worker) openKeeper() {
	if p := w.agent.keeper; p != nil {
		w.keeper = p.Keep(Runtime{w})
		w.sessions[p] = w.keeper
	}
}

func (w *worker) tend(ctx context.Context, asking bool) error {
	if w.keeper == nil {
		return nil
	}
	return w.keeper.Tend(ctx, asking)
}
