package compact_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"foundry/host/internal/compact"
	"foundry/host/internal/loop"
	"foundry/sdk/api"
)

// talk grows a valid history at random. Each text begins with its message's index.
type talk struct {
	*rand.Rand
	history []loop.Message
	task    int
}

func (t *talk) add(m loop.Message) {
	size := t.IntN(1 << t.IntN(14))
	m.Content = api.Text(fmt.Sprintf("<%d>", len(t.history)) + strings.Repeat("é", size))
	if m.Pinned = m.Role != loop.RoleAssistant && t.IntN(8) == 0; m.Role != loop.RoleAssistant && t.IntN(20) == 0 {
		m.Content = append(m.Content, api.Content{Type: api.ContentImage, Data: []byte{1}})
	}
	t.history = append(t.history, m)
}

func (t *talk) round() {
	if len(t.history) == 0 || t.IntN(6) == 0 {
		t.task = len(t.history)
		t.add(loop.Message{Role: loop.RoleUser})
	}
	calls := make([]loop.Call, t.IntN(4))
	for i := range calls {
		calls[i] = loop.Call{ID: fmt.Sprint(len(t.history), ".", i), Name: "tool", Input: []byte("{}")}
	}
	t.add(loop.Message{Role: loop.RoleAssistant, Calls: calls})
	for _, call := range calls {
		t.add(loop.Message{Role: loop.RoleTool, CallID: call.ID})
	}
}

func checkRounds(messages []loop.Message) error {
	var open []loop.Call
	for i, m := range messages {
		switch {
		case i == 0 && m.Role != loop.RoleUser:
			return errors.New("the first message is not the user's")
		case m.Role == loop.RoleTool && len(open) > 0 && open[0].ID == m.CallID:
			open = open[1:]
		case m.Role == loop.RoleTool || len(open) > 0:
			return fmt.Errorf("message %d parts a call from its result", i)
		default:
			open = m.Calls
		}
	}
	if len(open) > 0 {
		return errors.New("the last calls have no results")
	}
	return nil
}

// eachStep calls Advance on growing histories, with a model that is wordy, silent or
// out of room at random. It goes on until there is no progress, and gives check each success.
func eachStep(t *testing.T, check func(talk *talk, before, after compact.State, asked string) error) {
	t.Helper()
	steps := 0
	for seed := range uint64(60) {
		talk := &talk{Rand: rand.New(rand.NewPCG(seed, 0))}
		room, state := 1+talk.IntN(1<<(6+talk.IntN(10))), compact.State{}
		for range 25 {
			for range talk.IntN(4) {
				talk.round()
			}
			for tries := 0; ; tries++ {
				var asked []string
				c := compact.Compactor{Room: room, Task: talk.task, Summarise: func(_ context.Context, text string) (string, error) {
					if asked = append(asked, text); len(asked) > len(talk.history)+8 || tries > len(talk.history) {
						t.Fatalf("seed %d: compaction does not end", seed)
					}
					switch talk.IntN(30) {
					case 0:
						return " \n", nil
					case 1, 2:
						return "", loop.ErrContextOverflow
					}
					return "notes" + strings.Repeat("é", talk.IntN(1<<talk.IntN(14))), nil
				}}
				history := slices.Clone(talk.history)
				next, err := c.Advance(t.Context(), state, talk.history)
				if !reflect.DeepEqual(history, talk.history) || err != nil && !reflect.DeepEqual(next, state) {
					t.Fatalf("seed %d: the history changed, or the state did despite %v", seed, err)
				}
				if err != nil {
					break
				}
				if err := check(talk, state, next, strings.Join(asked, "\n")); err != nil {
					t.Fatalf("seed %d: %v", seed, err)
				}
				state, steps = next, steps+1
			}
		}
	}
	if steps < 300 {
		t.Fatalf("only %d compactions were tried", steps)
	}
}

func TestNoCallIsPartedFromItsResults(t *testing.T) {
	t.Parallel()
	eachStep(t, func(talk *talk, _, after compact.State, _ string) error { return checkRounds(after.View(talk.history)) })
}

func TestEveryStepShortensTheViewSoCompactionEnds(t *testing.T) {
	t.Parallel()
	eachStep(t, func(talk *talk, before, after compact.State, _ string) error {
		from, to := compact.MessageTokens(before.View(talk.history)...), compact.MessageTokens(after.View(talk.history)...)
		if to >= from || after.Through <= before.Through || after.Summary == "" {
			return fmt.Errorf("from %d tokens through %d to %d through %d, as %.20q", from, before.Through, to, after.Through, after.Summary)
		}
		return nil
	})
}

func TestTaskIsKeptAndAllThatGoesIsShownToTheSummariser(t *testing.T) {
	t.Parallel()
	eachStep(t, func(talk *talk, before, after compact.State, asked string) error {
		for i := before.Through; i < after.Through; i++ {
			if !strings.Contains(asked, fmt.Sprintf("<%d>", i)) {
				return fmt.Errorf("message %d went unseen", i)
			}
		}
		if !utf8.ValidString(asked + after.Summary) {
			return errors.New("a character was cut in two")
		}
		task := talk.history[talk.task].Text()
		if !slices.ContainsFunc(after.View(talk.history), func(m loop.Message) bool { return strings.Contains(m.Text(), task) }) {
			return errors.New("the task is gone")
		}
		return nil
	})
}

func TestNewestPinsAreKeptOnceAndTheRestAreCounted(t *testing.T) {
	t.Parallel()
	user := func(text string, size int, pinned bool) loop.Message {
		return loop.Message{Role: loop.RoleUser, Content: api.Text(strings.Repeat(text, size)), Pinned: pinned}
	}
	history := []loop.Message{user("a", 400, true), user("b", 400, true), user("c", 400, true), user("c", 400, true), user("x", 9000, false), user("task", 1, false)}
	c := compact.Compactor{Room: 1000, Task: 5, Summarise: func(context.Context, string) (string, error) { return "notes", nil }}
	state, err := c.Advance(t.Context(), compact.State{}, history)
	if err != nil || !slices.Equal(state.Pinned, []int{1, 3}) || state.LostPins(history) != 1 {
		t.Errorf("got %+v with %d lost, %v", state, state.LostPins(history), err)
	}
}
