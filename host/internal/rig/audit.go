package rig

import (
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// Tally goes on with conversations, and returns the counts in their state.
func (s *Server) Tally(agent string, conversations ...string) map[string]int {
	s.T.Helper()
	runs, counts := map[string]string{}, map[string]int{}
	for _, conversation := range conversations {
		if runs[conversation] == "" {
			r, err := s.TrySay(agent, conversation, "tally:", "")
			s.Must(err)
			runs[conversation] = r.ID
		}
	}
	for _, id := range runs {
		s.Must(json.Unmarshal([]byte(s.ExpectRun(id, "completed").Output), &counts))
	}
	return counts
}

// AuditCall checks one step of a script. Written is how often it changed state.
func (w *World) AuditCall(events []Event, tool, key string, written int) {
	if err := CheckCall(events, w.Seen(key), tool, key, written); err != nil {
		w.T.Error(err)
	}
}

// CheckCall is [World.AuditCall] for given contacts with the key.
func CheckCall(events []Event, contacts []Contact, tool, key string, written int) error {
	starts := slices.DeleteFunc(OfType(events, "tool.started"), func(e Event) bool { return e.Fields.Input.Key != key })
	if len(starts) == 0 {
		return fmt.Errorf("%s %s never started", tool, key)
	}
	callID := starts[0].Fields.CallID
	results := slices.DeleteFunc(slices.Clone(events), func(e Event) bool {
		return e.Fields.CallID != callID || e.Type != "tool.completed" && e.Type != "tool.failed"
	})
	if len(results) != 1 || results[0].Sequence < starts[len(starts)-1].Sequence {
		return fmt.Errorf("%s %s has %d results, or was started again after one", tool, key, len(results))
	}
	result, sent := results[0], len(contacts)
	var sound bool
	switch repeatable := tool == "look" || tool == "put"; {
	case repeatable:
		sound = result.Type == "tool.completed" && sent >= 1 && sent <= len(starts)
	case result.Type == "tool.completed":
		sound = len(starts) == 1 && sent == 1 && written == 1
	default:
		// A request may be listed and not sent. A write commits with its listing.
		sound = result.Fields.Reason == "interrupted" && len(starts) == 1 &&
			sent <= strings.Count(result.Fields.Error, "POST ") && written == strings.Count(result.Fields.Error, "write the conversation state")
	}
	if !sound || slices.ContainsFunc(contacts, func(c Contact) bool { return c.CallID != callID }) {
		return fmt.Errorf("%s %s started %d times, wrote state %d times and sent %v; its result is %s %s", tool, key, len(starts), written, contacts, result.Type, result.Data)
	}
	return nil
}

// AuditSubscriber waits for the last event to be delivered. A delivery may go back
// to an earlier event, as after a kill, but never passes one over.
func (w *World) AuditSubscriber(events []Event) {
	w.T.Helper()
	// Many kills leave a long backlog, so only a lack of progress counts as a hang.
	deliveries := func() []Contact { return w.Matching(func(c Contact) bool { return c.Kind == "event" }) }
	last := fmt.Sprint(events[len(events)-1].Sequence)
	for made := len(deliveries()); len(w.Seen(last)) == 0; made = len(deliveries()) {
		Await(w.T, fmt.Sprintf("the subscriber to go on after %d deliveries", made), func() bool { return len(deliveries()) > made })
	}
	place := map[string]int{}
	for i, e := range events {
		place[strconv.FormatInt(e.Sequence, 10)] = i
	}
	previous := -1
	for _, c := range deliveries() {
		at, known := place[c.Key]
		if !known || at > previous+1 || c.CallID != events[at].ID+".audit" {
			w.T.Errorf("the subscriber got %+v when event %d of %d was its last", c, previous+1, len(events))
			return
		}
		previous = at
	}
}
