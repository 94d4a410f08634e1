package sdktest_test

import (
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"

	"foundry/sdk"
	"foundry/sdk/sdktest"
)

func TestCompareAndSet(t *testing.T) {
	t.Parallel()
	ctx, state := sdktest.New(t).Context(), sdk.PluginState
	wantIs(t, state.CompareAndSet(ctx, "k", "a", 0), nil)
	wantIs(t, state.CompareAndSet(ctx, "k", "b", 0), sdk.ErrConflict)
	var value string
	before, err := state.Get(ctx, "k", &value)
	if err != nil || before == 0 || value != "a" {
		t.Fatalf("got %q at version %d, %v", value, before, err)
	}

	wantIs(t, state.Delete(ctx, "k"), nil)
	wantIs(t, state.Delete(ctx, "k"), nil)
	if version, err := state.Get(ctx, "k", &value); err != nil || version != 0 {
		t.Errorf("a deleted key is at version %d, %v", version, err)
	}
	wantIs(t, state.CompareAndSet(ctx, "k", "c", 0), nil)
	wantIs(t, state.CompareAndSet(ctx, "k", "stale", before), sdk.ErrConflict)
}

func TestScopes(t *testing.T) {
	t.Parallel()
	h := sdktest.New(t)
	states := []sdk.State{sdk.ConversationState, sdk.InstanceState, sdk.PluginState}
	for _, state := range states {
		wantIs(t, state.Set(h.Context(), "k", 1), nil)
	}
	visible := func(h *sdktest.Host) (seen []sdk.State) {
		for _, state := range states {
			if version, _ := state.Get(h.Context(), "k", nil); version > 0 {
				seen = append(seen, state)
			}
		}
		return seen
	}
	conversation, instance := *h, *h
	conversation.Run.ConversationID = "other"
	instance.Run = sdk.Run{ConversationID: "third", InstanceID: "other"}
	got := fmt.Sprint(visible(h), visible(&conversation), visible(&instance), visible(sdktest.New(t)))
	if want := "[conversation instance plugin] [instance plugin] [plugin] []"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestListCrossesPagesWhileKeysAreDeleted(t *testing.T) {
	t.Parallel()
	ctx, state := sdktest.New(t).Context(), sdk.PluginState
	for i := range 250 {
		for _, prefix := range []string{"a", "b", "c"} {
			wantIs(t, state.Set(ctx, fmt.Sprintf("%s/%03d", prefix, 249-i), 249-i), nil)
		}
	}
	n := 0
	for entry, err := range state.List(ctx, "b/") {
		if err != nil || entry.Key != fmt.Sprintf("b/%03d", n) || string(entry.Value) != fmt.Sprint(n) {
			t.Fatalf("entry %d is %+v, %v", n, entry, err)
		}
		wantIs(t, state.Delete(ctx, entry.Key), nil)
		n++
	}
	if n != 250 {
		t.Errorf("listed %d entries", n)
	}
}

func TestStateLimits(t *testing.T) {
	t.Parallel()
	ctx, state := sdktest.New(t).Context(), sdk.PluginState
	wantIs(t, state.Set(ctx, "", 1), sdk.ErrInvalid)
	wantIs(t, sdk.State("global").Set(ctx, "k", 1), sdk.ErrInvalid)
	wantIs(t, state.Set(ctx, strings.Repeat("k", 513), 1), sdk.ErrLimit)
	wantIs(t, state.Set(ctx, "k", strings.Repeat("v", 1<<20)), sdk.ErrLimit)
	for i := range 10_000 {
		wantIs(t, state.Set(ctx, fmt.Sprintf("%05d", i), 1), nil)
	}
	wantIs(t, state.Set(ctx, "one more", 1), sdk.ErrLimit)
	wantIs(t, state.Set(ctx, "00000", 2), nil)
}

func TestUpdateLosesNoWrite(t *testing.T) {
	t.Parallel()
	ctx := sdktest.New(t).Context()
	var wg sync.WaitGroup
	for range 20 {
		wg.Go(func() {
			_, err := sdk.Update(ctx, sdk.PluginState, "n", func(n *int) error { *n++; return nil })
			wantIs(t, err, nil)
		})
	}
	wg.Wait()

	refused := errors.New("refused")
	_, err := sdk.Update(ctx, sdk.PluginState, "n", func(n *int) error { *n = 0; return refused })
	wantIs(t, err, refused)
	var n int
	if _, err := sdk.PluginState.Get(ctx, "n", &n); err != nil || n != 20 {
		t.Errorf("got %d, %v", n, err)
	}
}

func TestUpdateGivesUpOnEndlessConflict(t *testing.T) {
	t.Parallel()
	ctx := sdktest.New(t).Context()
	_, err := sdk.Update(ctx, sdk.PluginState, "n", func(*int) error { return sdk.PluginState.Set(ctx, "n", 1) })
	wantIs(t, err, sdk.ErrConflict)
}
