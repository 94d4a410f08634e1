package crashtest

import (
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
)

// audit holds what the world saw against what the journal says, once every run has ended.
func (l *lane) audit(s *server, total *score) {
	events := s.events("")
	byRun := map[string][]event{}
	for _, e := range events {
		byRun[e.RunID] = append(byRun[e.RunID], e)
	}
	total.add(l.lives, byRun)
	// This comes before any new run, which might be what sets the subscriber going.
	l.auditSubscriber(events)
	if len(byRun) != len(l.orders) {
		l.t.Errorf("%d messages made %d runs", len(l.orders), len(byRun))
	}
	var conversations []string
	for _, o := range l.orders {
		conversations = append(conversations, o.conversation)
	}
	counts := s.tally("audited", conversations...)
	lastOf := map[string]int64{}
	for _, o := range l.orders {
		s.expectRun(o.runID, "completed")
		s.expectEvents(o.runID, map[string]int{
			"run.queued": 1, "run.started": 1, "run.assembled": 1, "model.completed": strings.Count(o.script, "|") + 2,
			"approval.requested": strings.Count(o.script, "refund:"), "approval.resolved": strings.Count(o.script, "refund:"),
		})
		own := byRun[o.runID]
		if started := ofType(own, "run.started"); len(started) > 0 && started[0].Sequence < lastOf[o.conversation] {
			l.t.Errorf("run %s started before the run ahead of it had ended", o.name)
		}
		lastOf[o.conversation] = own[len(own)-1].Sequence
		for step := range strings.FieldsSeq(strings.ReplaceAll(o.script, "|", "")) {
			tool, key, _ := strings.Cut(step, ":")
			l.auditCall(own, tool, key, counts[key])
		}
	}
}

// tally goes on with conversations, and returns the counts in their state.
func (s *server) tally(agent string, conversations ...string) map[string]int {
	s.t.Helper()
	runs, counts := map[string]string{}, map[string]int{}
	for _, conversation := range conversations {
		if runs[conversation] == "" {
			r, err := s.trySay(agent, conversation, "tally:", "")
			s.must(err)
			runs[conversation] = r.ID
		}
	}
	for _, id := range runs {
		s.must(json.Unmarshal([]byte(s.expectRun(id, "completed").Output), &counts))
	}
	return counts
}

// auditCall checks one step of a script. Written is how often it changed state.
func (w *world) auditCall(events []event, tool, key string, written int) {
	starts := slices.DeleteFunc(ofType(events, "tool.started"), func(e event) bool { return e.data.Input.Key != key })
	if len(starts) == 0 {
		w.t.Errorf("%s %s never started", tool, key)
		return
	}
	callID, contacts := starts[0].data.CallID, w.seen(key)
	results := slices.DeleteFunc(slices.Clone(events), func(e event) bool {
		return e.data.CallID != callID || e.Type != "tool.completed" && e.Type != "tool.failed"
	})
	if len(results) != 1 || results[0].Sequence < starts[len(starts)-1].Sequence {
		w.t.Errorf("%s %s has %d results, or was started again after one", tool, key, len(results))
		return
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
		sound = result.data.Reason == "interrupted" && len(starts) == 1 &&
			sent <= strings.Count(result.data.Error, "POST ") && written == strings.Count(result.data.Error, "write the conversation state")
	}
	if !sound || slices.ContainsFunc(contacts, func(c contact) bool { return c.callID != callID }) {
		w.t.Errorf("%s %s started %d times, wrote state %d times and sent %v; its result is %s %s", tool, key, len(starts), written, contacts, result.Type, result.Data)
	}
}

// auditSubscriber waits for the last event to be delivered. A delivery may go back
// to an earlier event, as after a kill, but never passes one over.
func (w *world) auditSubscriber(events []event) {
	w.t.Helper()
	// Many kills leave a long backlog, so only a lack of progress counts as a hang.
	deliveries := func() []contact { return w.matching(func(c contact) bool { return c.kind == "event" }) }
	last := fmt.Sprint(events[len(events)-1].Sequence)
	for made := len(deliveries()); len(w.seen(last)) == 0; made = len(deliveries()) {
		await(w.t, fmt.Sprintf("the subscriber to go on after %d deliveries", made), func() bool { return len(deliveries()) > made })
	}
	place := map[string]int{}
	for i, e := range events {
		place[strconv.FormatInt(e.Sequence, 10)] = i
	}
	previous := -1
	for _, c := range deliveries() {
		at, known := place[c.key]
		if !known || at > previous+1 || c.callID != events[at].ID+".audit" {
			w.t.Errorf("the subscriber got %+v when event %d of %d was its last", c, previous+1, len(events))
			return
		}
		previous = at
	}
}

// score counts what the kills hit.
type score struct {
	kills, live, open, recovering atomic.Int64
	runs, interrupted, repeated   atomic.Int64
}

func (s *score) String() string {
	return fmt.Sprintf("%d kills, of which %d hit a run under way, %d an open call and %d a run in recovery; %d runs, %d calls interrupted, %d run again",
		s.kills.Load(), s.live.Load(), s.open.Load(), s.recovering.Load(), s.runs.Load(), s.interrupted.Load(), s.repeated.Load())
}

// add reads from the events' times where each run stood when a life ended.
func (s *score) add(lives []life, byRun map[string][]event) {
	for _, life := range lives {
		var live, open, recovering int64
		for _, events := range byRun {
			var working, inCall, resumed, waited bool
			for _, e := range events {
				if e.Timestamp.After(life.killed) {
					break
				}
				thisLife := e.Timestamp.After(life.born)
				switch {
				case e.Type == "run.started" || e.Type == "run.resumed":
					working, resumed, waited = thisLife, resumed || thisLife && e.Type == "run.resumed" && !waited, false
				case e.Type == "run.waiting" || e.ends():
					working, waited = false, true
				case e.Category == "tool":
					inCall = thisLife && e.Type == "tool.started"
				}
			}
			if working {
				live = 1
			}
			if inCall {
				open = 1
			}
			if working && resumed {
				recovering = 1
			}
		}
		s.kills.Add(1)
		s.live.Add(live)
		s.open.Add(open)
		s.recovering.Add(recovering)
	}
	for _, events := range byRun {
		failed := len(ofType(events, "tool.failed"))
		s.runs.Add(1)
		s.interrupted.Add(int64(failed))
		s.repeated.Add(int64(len(ofType(events, "tool.started")) - len(ofType(events, "tool.completed")) - failed))
	}
}
