package store

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"foundry/host/internal/run"
	"foundry/sdk/api"
)

var space = run.Space{Plugin: "plugin", Scope: api.ScopeConversation, ID: "c"}

// get reads the key "k".
func get(t testing.TB, s *Store, in run.Space) api.Entry {
	t.Helper()
	entry, err := s.GetState(t.Context(), in, "k")
	must(t, err)
	return entry
}

// put sets a key of space, or deletes it if the value is empty.
func put(t testing.TB, s *Store, key, value string, ifVersion *int64) *run.StateWrite {
	t.Helper()
	w := &run.StateWrite{Space: space, Key: key, IfVersion: ifVersion}
	if value != "" {
		w.Value = json.RawMessage(value)
	}
	must(t, s.update(t.Context(), func(tx *tx) error { return tx.writeState(w) }))
	return w
}

// fill sets many keys of space in few commits.
func fill(t testing.TB, s *Store, format string, n int, value string) (keys []string) {
	t.Helper()
	for i := range n {
		keys = append(keys, fmt.Sprintf(format, i))
	}
	for some := range slices.Chunk(keys, 200) {
		must(t, s.update(t.Context(), func(tx *tx) error {
			for _, key := range some {
				w := &run.StateWrite{Space: space, Key: key, Value: json.RawMessage(value)}
				if err := tx.writeState(w); err != nil {
					return err
				}
				if w.Refusal != nil {
					return w.Refusal
				}
			}
			return nil
		}))
	}
	return keys
}

func expectRefusal(t testing.TB, w *run.StateWrite, want api.Code) {
	t.Helper()
	var got api.Code
	if w.Refusal != nil {
		got = w.Refusal.Code
	}
	if got != want {
		t.Errorf("the write of %q was refused with %q, want %q", w.Key, got, want)
	}
}

func TestKeyThatIsSetAgainCannotPassForItsFormerSelf(t *testing.T) {
	onBoth(t, func(t *testing.T, open func() *Store) {
		s := open()
		absent := new(int64(0))
		first := put(t, s, "k", "1", absent)
		expectRefusal(t, first, "")
		expectRefusal(t, put(t, s, "k", "2", absent), api.CodeConflict)
		expectRefusal(t, put(t, s, "k", "", &first.Version), "")
		expectRefusal(t, put(t, s, "k", "3", &first.Version), api.CodeConflict)
		again := put(t, s, "k", "4", absent)
		expectRefusal(t, put(t, s, "k", "5", &first.Version), api.CodeConflict)
		if got := get(t, s, space); string(got.Value) != "4" || got.Version != again.Version || got.Version <= first.Version {
			t.Errorf("after version %d the key is %+v", first.Version, got)
		}
	})
}

func TestSpacesAreApart(t *testing.T) {
	onBoth(t, func(t *testing.T, open func() *Store) {
		s := open()
		put(t, s, "k", "1", nil)
		for _, other := range []run.Space{
			{Plugin: "other", Scope: space.Scope, ID: space.ID},
			{Plugin: space.Plugin, Scope: api.ScopeInstance, ID: space.ID},
			{Plugin: space.Plugin, Scope: space.Scope, ID: "other"},
		} {
			page, err := s.ListState(t.Context(), other, "", "")
			if err != nil || len(page.Entries) > 0 || get(t, s, other).Version != 0 {
				t.Errorf("%+v sees the key (error: %v)", other, err)
			}
		}
	})
}

func TestFullSpaceTakesOnlyWhatFits(t *testing.T) {
	t.Parallel()
	// With its key of six bytes, this is a 64th of a space.
	large := `"` + strings.Repeat("x", maxSpaceBytes/64-8) + `"`
	for name, c := range map[string]struct {
		keys  int
		value string
	}{"keys": {maxSpaceKeys, "1"}, "bytes": {64, large}} {
		t.Run(name, func(t *testing.T) {
			onBoth(t, func(t *testing.T, open func() *Store) {
				s := open()
				keys := fill(t, s, "k%05d", c.keys, c.value)
				expectRefusal(t, put(t, s, "more", "1", nil), api.CodeLimit)
				expectRefusal(t, put(t, s, keys[0], c.value, nil), "")
				expectRefusal(t, put(t, s, "absent", "", nil), "")
				expectRefusal(t, put(t, s, "more", "1", nil), api.CodeLimit)
				expectRefusal(t, put(t, s, keys[0], "", nil), "")
				expectRefusal(t, put(t, s, "more", c.value, nil), "")
				expectRefusal(t, put(t, s, "beyond", "1", nil), api.CodeLimit)
			})
		})
	}
}

func TestListingPagesThroughAPrefix(t *testing.T) {
	onBoth(t, func(t *testing.T, open func() *Store) {
		s := open()
		// No character of a prefix is a wildcard, and case counts.
		fill(t, s, "É_%%%03d", 2, "1")
		fill(t, s, "éa%%%03d", 2, "1")
		for prefix, c := range map[string]struct {
			keys  []string
			pages int
		}{
			"é_%":   {fill(t, s, "é_%%%03d", 2*statePage+1, "1"), 3},
			"exact": {fill(t, s, "exact%03d", statePage, "1"), 1},
			"large": {fill(t, s, "large%03d", 6, `"`+strings.Repeat("x", maxPageBytes/4)+`"`), 2},
			"none":  {nil, 1},
		} {
			var keys []string
			pages := 0
			for after := ""; pages == 0 || after != ""; pages++ {
				page, err := s.ListState(t.Context(), space, prefix, after)
				must(t, err)
				for _, e := range page.Entries {
					keys = append(keys, e.Key)
				}
				after = page.Next
			}
			if !slices.Equal(keys, c.keys) || pages != c.pages {
				t.Errorf("prefix %q gave %d keys in %d pages, want %d in %d", prefix, len(keys), pages, len(c.keys), c.pages)
			}
		}
	})
}
