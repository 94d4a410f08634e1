package sdk

import (
	"context"
	"errors"
	"fmt"
	"iter"

	"foundry/sdk/api"
	"foundry/sdk/internal/codec"
	"foundry/sdk/internal/guest"
)

// State is a durable store of JSON values by key. No other plugin can see it.
type State string

// The stores, by how widely they are shared.
const (
	// ConversationState is shared by the runs of one conversation.
	ConversationState = State(api.ScopeConversation)
	// InstanceState is shared by all conversations of an agent instance,
	// whoever owns them.
	InstanceState = State(api.ScopeInstance)
	// PluginState is shared by every agent that uses the plugin.
	PluginState = State(api.ScopePlugin)
)

// Entry is a Key of a [State], with its Value as JSON and its Version.
type Entry = api.Entry

// Get decodes the value of key into v, and returns its version. If there is no
// such key, the version is 0 and v is left alone. A nil v reads only the version.
func (s State) Get(ctx context.Context, key string, v any) (version int64, err error) {
	entry, err := guest.Ask[Entry](ctx, api.HostCall{Op: api.OpStateGet, Scope: api.Scope(s), Key: key})
	if err != nil || entry.Version == 0 || v == nil {
		return entry.Version, err
	}
	if err := codec.UnmarshalExact(entry.Value, v); err != nil {
		return entry.Version, fmt.Errorf("%s state %q: %w", s, key, err)
	}
	return entry.Version, nil
}

// Set stores v under key.
func (s State) Set(ctx context.Context, key string, v any) error {
	return s.set(ctx, key, v, nil)
}

// CompareAndSet stores v if key is still at version, and otherwise fails with
// [ErrConflict]. Version 0 means that the key must not exist.
func (s State) CompareAndSet(ctx context.Context, key string, v any, version int64) error {
	return s.set(ctx, key, v, &version)
}

func (s State) set(ctx context.Context, key string, v any, ifVersion *int64) error {
	value, err := codec.Marshal(v)
	if err != nil {
		return fmt.Errorf("%s state %q: %w", s, key, err)
	}
	_, err = guest.Ask[struct{}](ctx, api.HostCall{Op: api.OpStateSet, Scope: api.Scope(s), Key: key, Value: value, IfVersion: ifVersion})
	return err
}

// Delete removes key, if it exists.
func (s State) Delete(ctx context.Context, key string) error {
	_, err := guest.Ask[struct{}](ctx, api.HostCall{Op: api.OpStateDelete, Scope: api.Scope(s), Key: key})
	return err
}

// List yields the entries whose keys begin with prefix, in the byte order of
// the keys, fetching a page at a time. It ends after an error.
func (s State) List(ctx context.Context, prefix string) iter.Seq2[Entry, error] {
	return guest.Paged(func(after string) ([]Entry, string, error) {
		page, err := guest.Ask[api.EntryPage](ctx, api.HostCall{Op: api.OpStateList, Scope: api.Scope(s), Prefix: prefix, After: after})
		return page.Entries, page.Next, err
	})
}

const updateAttempts = 100

// Update changes the value of key without losing another run's write, and
// returns what it stored. An absent key starts as the zero T. If change returns
// an error, nothing is stored.
//
// After a conflict change is called again, so it should have no other effects.
// After 100 conflicts Update gives up with [ErrConflict].
func Update[T any](ctx context.Context, state State, key string, change func(*T) error) (T, error) {
	var zero T
	for range updateAttempts {
		var v T
		version, err := state.Get(ctx, key, &v)
		if err != nil {
			return zero, err
		}
		if err := change(&v); err != nil {
			return zero, err
		}
		switch err := state.CompareAndSet(ctx, key, &v, version); {
		case err == nil:
			return v, nil
		case !errors.Is(err, ErrConflict):
			return zero, err
		}
	}
	return zero, fmt.Errorf("%s state %q changed under each of %d attempts to update it: %w", state, key, updateAttempts, ErrConflict)
}
