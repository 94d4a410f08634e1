package crashtest

import (
	"fmt"
	"strings"
	"sync/atomic"

	"foundry/host/internal/rig"
)

// audit holds what the world saw against what the journal says, once every run has ended.
func (l *lane) audit(s *rig.Server, total *score) {
	events := s.Events("")
	byRun := map[string][]rig.Event{}
	for _, e := range events {
		byRun[e.RunID] = append(byRun[e.RunID], e)
	}
	total.add(l.lives, byRun)
	// This comes before any new run, which might be what sets the subscriber going.
	l.AuditSubscriber(events)
	if len(byRun) != len(l.orders) {
		l.T.Errorf("%d messages made %d runs", len(l.orders), len(byRun))
	}
	var conversations []string
	for _, o := range l.orders {
		conversations = append(conversations, o.conversation)
	}
	counts := s.Tally("audited", conversations...)
	lastOf := map[string]int64{}
	for _, o := range l.orders {
		s.ExpectRun(o.runID, "completed")
		s.ExpectEvents(o.runID, map[string]int{
			"run.queued": 1, "run.started": 1, "run.assembled": 1, "model.completed": strings.Count(o.script, "|") + 2,
			"approval.requested": strings.Count(o.script, "refund:"), "approval.resolved": strings.Count(o.script, "refund:"),
		})
		own := byRun[o.runID]
		if started := rig.OfType(own, "run.started"); len(started) > 0 && started[0].Sequence < lastOf[o.conversation] {
			l.T.Errorf("run %s started before the run ahead of it had ended", o.name)
		}
		lastOf[o.conversation] = own[len(own)-1].Sequence
		for step := range strings.FieldsSeq(strings.ReplaceAll(o.script, "|", "")) {
			tool, key, _ := strings.Cut(step, ":")
			l.AuditCall(own, tool, key, counts[key])
		}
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
func (s *score) add(lives []life, byRun map[string][]rig.Event) {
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
				case e.Type == "run.waiting" || e.Ends():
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
		failed := len(rig.OfType(events, "tool.failed"))
		s.runs.Add(1)
		s.interrupted.Add(int64(failed))
		s.repeated.Add(int64(len(rig.OfType(events, "tool.started")) - len(rig.OfType(events, "tool.completed")) - failed))
	}
}
