//go:build unix

package clustertest

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"foundry/host/internal/rig"
)

// takeOverTime is how soon an orphaned run must go on.
const takeOverTime = 15 * time.Second

// evidence is what a round of the trial leaves.
type evidence struct {
	orders []*workOrder
	faults []fault
	// ticking is a time at which the schedule was still in force.
	ticking time.Time
	journal []rig.Event
	// contacts are what the world saw, and written how often each key changed a conversation's state.
	contacts []rig.Contact
	written  map[string]int
	// stored are the sequences in the database, and followed those that each follower got.
	stored   []int64
	followed [][]int64
}

// claims are what the trial shows. Each comes with ways to spoil the evidence, which its check must notice.
var claims = []struct {
	name   string
	check  func(*evidence) error
	spoils []func(*evidence)
}{
	{"no accepted run is lost", (*evidence).checkRuns, []func(*evidence){
		func(e *evidence) {
			e.journal = slices.DeleteFunc(e.journal, func(v rig.Event) bool { return v.RunID == e.orders[0].run.ID && v.Ends() })
		},
		func(e *evidence) { e.orders = e.orders[1:] },
		func(e *evidence) {
			o := e.orders[0]
			e.orders[0] = &workOrder{script: o.script, run: rig.Run{ID: o.run.ID, Status: "completed", Output: e.orders[1].run.Output}}
		},
	}},
	{"no effect happens twice", (*evidence).checkEffects, []func(*evidence){
		func(e *evidence) { e.contacts = append(e.contacts, e.contactsOf(e.orders[0].name+"-last")...) },
		func(e *evidence) { e.contacts = append(e.contacts, e.contactsOf("tick")[0]) },
		func(e *evidence) { e.written[e.orders[0].name+"-last"]++ },
	}},
	{"each occurrence fires once", (*evidence).checkSchedule, []func(*evidence){
		func(e *evidence) { e.journal = append(e.journal, rig.OfType(e.journal, "schedule.fired")[2]) },
		func(e *evidence) {
			missed := rig.OfType(e.journal, "schedule.fired")[2]
			e.journal = slices.DeleteFunc(e.journal, func(v rig.Event) bool { return v.ID == missed.ID })
		},
		func(e *evidence) { e.ticking = e.ticking.Add(time.Minute) },
	}},
	{"orphans go on in time", (*evidence).checkOrphans, []func(*evidence){
		func(e *evidence) {
			for i := range e.journal {
				if e.journal[i].Timestamp.After(e.faults[0].at.Add(lease / 2)) {
					e.journal[i].Timestamp = e.journal[i].Timestamp.Add(lease)
				}
			}
			e.faults = e.faults[:1]
		},
		func(e *evidence) {
			e.journal = slices.DeleteFunc(e.journal, func(v rig.Event) bool { return v.Type == "run.resumed" })
		},
	}},
	{"a follower gets every event once and in order", (*evidence).checkFollowers, []func(*evidence){
		func(e *evidence) { e.followed[0] = slices.Delete(slices.Clone(e.followed[0]), 7, 8) },
		func(e *evidence) { e.followed[0] = slices.Insert(slices.Clone(e.followed[0]), 7, e.followed[0][7]) },
		func(e *evidence) { e.followed[0] = slices.Concat(e.followed[0][1:], e.followed[0][:1]) },
	}},
}

func (e *evidence) audit(t *testing.T) {
	for _, claim := range claims {
		if err := claim.check(e); err != nil {
			t.Errorf("it is not so that %s:\n%.4000s", claim.name, err)
			continue
		}
		for i, spoil := range claim.spoils {
			spoiled := *e
			spoiled.orders, spoiled.journal, spoiled.contacts = slices.Clone(e.orders), slices.Clone(e.journal), slices.Clone(e.contacts)
			spoiled.written, spoiled.followed = maps.Clone(e.written), slices.Clone(e.followed)
			if spoil(&spoiled); claim.check(&spoiled) == nil {
				t.Errorf("the check that %s passes with evidence that is spoiled in way %d", claim.name, i)
			}
		}
	}
}

func (e *evidence) byRun() map[string][]rig.Event {
	runs := map[string][]rig.Event{}
	for _, v := range e.journal {
		runs[v.RunID] = append(runs[v.RunID], v)
	}
	return runs
}

func (e *evidence) contactsOf(key string) []rig.Contact {
	return slices.DeleteFunc(slices.Clone(e.contacts), func(c rig.Contact) bool { return c.Key != key })
}

func (o *workOrder) steps() []string { return strings.Fields(strings.ReplaceAll(o.script, "|", "")) }

func (e *evidence) checkRuns() (err error) {
	runs := e.byRun()
	if ticks := len(rig.OfType(e.journal, "schedule.fired")); len(runs) != len(e.orders)+ticks {
		err = fmt.Errorf("%d orders and %d firings made %d runs", len(e.orders), ticks, len(runs))
	}
	for id, events := range runs {
		last := len(events) - 1
		if slices.IndexFunc(events, rig.Event.Ends) != last || events[last].Type != "run.completed" || len(rig.OfType(events, "run.started")) != 1 {
			err = errors.Join(err, fmt.Errorf("run %s did not start once and complete once; its last event is %s %s", id, events[last].Type, events[last].Data))
		}
	}
	for _, o := range e.orders {
		if o.run.Status != "completed" || runs[o.run.ID] == nil || !o.answered(runs[o.run.ID]) {
			err = errors.Join(err, fmt.Errorf("the script %q ended as %+v", o.script, o.run))
		}
	}
	return err
}

// answered reports whether the answer has the result of each step, in order.
func (o *workOrder) answered(events []rig.Event) bool {
	results := slices.DeleteFunc(slices.Clone(events), func(v rig.Event) bool { return v.Type != "tool.completed" && v.Type != "tool.failed" })
	rest, found := o.run.Output, len(results) == len(o.steps())
	for i := 0; found && i < len(results); i++ {
		want := strings.Replace(o.steps()[i], ":", " ", 1) + " ok"
		if results[i].Type == "tool.failed" {
			want = "interrupted, outcome unknown"
		}
		_, rest, found = strings.Cut(rest, want)
	}
	return found
}

func (e *evidence) checkEffects() (err error) {
	runs := e.byRun()
	for _, o := range e.orders {
		for _, step := range o.steps() {
			tool, key, _ := strings.Cut(step, ":")
			err = errors.Join(err, rig.CheckCall(runs[o.run.ID], e.contactsOf(key), tool, key, e.written[key]))
		}
	}
	paid := map[string]bool{}
	for _, c := range e.contactsOf("tick") {
		if paid[c.CallID] {
			err = errors.Join(err, fmt.Errorf("the scheduled call %s paid twice", c.CallID))
		}
		paid[c.CallID] = true
	}
	if ticks := len(rig.OfType(e.journal, "schedule.fired")); len(paid) > ticks {
		err = errors.Join(err, fmt.Errorf("%d firings paid %d times", ticks, len(paid)))
	}
	return err
}

func (e *evidence) checkSchedule() error {
	fired := rig.OfType(e.journal, "schedule.fired")
	if len(fired) == 0 || fired[0].Fields.Due.After(e.faults[0].at.Add(time.Second)) || fired[len(fired)-1].Fields.Due.Before(e.ticking.Add(-5*time.Second)) {
		return fmt.Errorf("the %d firings do not span the trial", len(fired))
	}
	for i := 1; i < len(fired); i++ {
		if before, due := fired[i-1].Fields.Due, fired[i].Fields.Due; due.Sub(before) != time.Second {
			return fmt.Errorf("after the occurrence of %s came that of %s", before, due)
		}
	}
	return nil
}

// longestWait returns the longest that any run stood still after a fault, counted from the fault
// or from the run's last event if that is later. It thus covers runs that were lost before they began.
func (e *evidence) longestWait(i int) (longest time.Duration) {
	for _, events := range e.byRun() {
		for j := 1; j < len(events); j++ {
			from, to := events[j-1].Timestamp, events[j].Timestamp
			if i+1 < len(e.faults) && to.After(e.faults[i+1].began) {
				break
			}
			longest = max(longest, min(to.Sub(from), to.Sub(e.faults[i].at)))
		}
	}
	return longest
}

func (e *evidence) checkOrphans() (err error) {
	for i, f := range e.faults {
		if wait := e.longestWait(i); wait > takeOverTime {
			err = errors.Join(err, fmt.Errorf("after the %s a run stood still for %s", f.name, wait))
		}
		if f.orphaned == "" {
			continue
		}
		call := e.journal[slices.IndexFunc(e.journal, func(v rig.Event) bool { return v.Fields.CallID == f.orphaned })]
		if !slices.ContainsFunc(e.journal, func(v rig.Event) bool {
			return v.Type == "run.resumed" && v.RunID == call.RunID && v.Timestamp.After(f.at) && v.Timestamp.Sub(f.at) <= takeOverTime
		}) {
			err = errors.Join(err, fmt.Errorf("run %s was not resumed within %s of the %s", call.RunID, takeOverTime, f.name))
		}
	}
	return err
}

func (e *evidence) checkFollowers() error {
	for _, got := range e.followed {
		if !slices.Equal(got, e.stored) {
			same := 0
			for same < min(len(got), len(e.stored)) && got[same] == e.stored[same] {
				same++
			}
			return fmt.Errorf("it got %d events of %d, and the first %d are right", len(got), len(e.stored), same)
		}
	}
	return nil
}

func (e *evidence) String() string {
	text := fmt.Sprintf("%d runs, %d firings, %d events, %d calls interrupted; the longest wait",
		len(e.byRun()), len(rig.OfType(e.journal, "schedule.fired")), len(e.journal), len(rig.OfType(e.journal, "tool.failed")))
	for i, f := range e.faults {
		text += fmt.Sprintf(", after the %s: %.1f s", f.name, e.longestWait(i).Seconds())
	}
	return text
}
