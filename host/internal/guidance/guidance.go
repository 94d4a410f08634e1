// Package guidance is the host's side of goals, facts and forms. It runs package rules
// over a stored history, gives a run the tools and the status lines, calls the
// plugin's hooks, and asks the preparer.
//
// It imports no SQL: a [Log] is handed in.
package guidance

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"sync"

	"foundry/host/internal/event"
	"foundry/host/internal/run"
	"foundry/host/internal/schema"
	"foundry/internal/rules"
	"foundry/sdk/api"
)

// Space names one history: a plugin's, in a conversation or an instance.
type Space struct {
	Plugin string    `json:"plugin"`
	Scope  api.Scope `json:"scope"`
	ID     string    `json:"id"`
}

// Log stores histories.
type Log interface {
	// GuidanceEntries returns the entries that follow a position, in order.
	GuidanceEntries(ctx context.Context, space Space, after int) ([]json.RawMessage, error)
	HasConversation(ctx context.Context, id string) (bool, error)
}

// Write adds entries to a history, with the events that tell of them.
type Write struct {
	Space Space
	// After is the position of the last entry that the writer has seen.
	After   int
	Entries []json.RawMessage
	Events  []event.Draft
	// Conversation is the writer's. Owed says that it has hooks to call after this
	// write, and Urgent that they are not to wait for the pause between retries.
	Conversation string
	Owed, Urgent bool

	// Lost is set by the store if another writer came first. Nothing of the write is then stored.
	Lost bool
}

// Guide is the guidance of one agent. It is safe for concurrent use.
type Guide struct {
	// Home is the plugin that declares it, and owns its state.
	Home     *run.Plugin
	Agent    string
	Declared *api.Guidance
	// PreparerModel is the key of a configured model, or "" for the run's.
	PreparerModel string
	Log           Log

	schemas sync.Map // of *schema.Schema, by its JSON
}

func (g *Guide) validate(raw, value json.RawMessage) error {
	compiled, ok := g.schemas.Load(string(raw))
	if !ok {
		fresh, err := schema.CompileValue(raw)
		if err != nil {
			return err
		}
		compiled, _ = g.schemas.LoadOrStore(string(raw), fresh)
	}
	return compiled.(*schema.Schema).Validate(value)
}

// Book is a history as one conversation has it. It is used by one goroutine at a time.
type Book struct {
	*rules.State
	guide        *Guide
	space        Space
	conversation string
	// heard, if set, is told when entries have been read from the store.
	heard func()
}

// Open returns the book of a conversation, with nothing read yet.
func (g *Guide) Open(conversationID, instanceID string) *Book {
	space := Space{Plugin: g.Home.ID, Scope: cmp.Or(g.Declared.Scope, api.ScopeConversation), ID: conversationID}
	if space.Scope == api.ScopeInstance {
		space.ID = instanceID
	}
	return &Book{State: rules.New(g.Declared, g.validate), guide: g, space: space, conversation: conversationID}
}

// Shared reports whether the instance's other conversations have the same book.
func (b *Book) Shared() bool { return b.space.Scope == api.ScopeInstance }

// Refresh reads what others have written.
func (b *Book) Refresh(ctx context.Context) error {
	entries, err := b.guide.Log.GuidanceEntries(ctx, b.space, len(b.History()))
	if err != nil {
		return err
	}
	for _, raw := range entries {
		var e rules.Entry
		if err := json.Unmarshal(raw, &e); err != nil {
			return fmt.Errorf("entry %d of the guidance of %s %q cannot be read: %w", len(b.History())+1, b.space.Scope, b.space.ID, err)
		}
		b.Apply(&e)
	}
	if len(entries) > 0 && b.heard != nil {
		b.heard()
	}
	return nil
}

// Change runs decide on the latest state, and commits the entries that it adds. If another
// writer comes first it decides again, so a version that has become stale is refused.
func (b *Book) Change(ctx context.Context, commit func(*Write) error, decide func() error) error {
	for {
		if err := cmp.Or(context.Cause(ctx), b.Refresh(ctx)); err != nil {
			return err
		}
		seen := len(b.History())
		if err := decide(); err != nil || len(b.History()) == seen {
			return err
		}
		w := b.write(seen)
		err := commit(w)
		if err == nil && !w.Lost {
			return nil
		}
		if b.Rewind(seen); err != nil {
			return err
		}
	}
}

// write turns the entries after a position into one write, with one event.
func (b *Book) write(after int) *Write {
	w := &Write{Space: b.space, After: after, Conversation: b.conversation}
	var last *rules.Entry
	for _, last = range b.History()[after:] {
		w.Entries = append(w.Entries, event.Marshal(last))
		raised := slices.ContainsFunc(last.Triggers, func(t rules.Trigger) bool { return t.Key != "" })
		w.Urgent = w.Urgent || raised || last.Retried != "" || last.Settled != nil && (last.Settled.Error == "" || last.Settled.Final)
	}
	for _, due := range b.Due() {
		w.Owed = w.Owed || due.Conversation == b.conversation
	}
	eventType, data := event.GuidanceChanged, b.eventData()
	data.Op, data.By = last.Op, last.By.Kind
	switch {
	case last.Prepared != nil:
		eventType, data.Accepted, data.Refused = event.GuidancePrepared, last.Prepared.Accepted, len(last.Prepared.Refused)
	case last.Settled != nil && last.Settled.Error != "":
		eventType, data.Effect = event.GuidanceHookFailed, &last.Settled.Effect
	case last.Settled != nil:
		eventType, data.Effect = event.GuidanceHookCompleted, &last.Settled.Effect
	}
	w.Events = []event.Draft{event.New(eventType, data)}
	return w
}

func (b *Book) eventData() event.Guidance {
	return event.Guidance{Plugin: b.guide.Home.Name, Summary: b.Summary()}
}
