package schedule

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"
)

// Who made a schedule.
const (
	FromConfig = "config"
	FromAPI    = "api"
	FromAgent  = "agent"
)

// What becomes of the occurrences that are due together, as after a time with no server.
const (
	MissedOnce = "once" // the latest fires
	MissedSkip = "skip" // the latest fires if it is within [Grace]
	MissedAll  = "all"  // each of the latest maxCatchUp fires, in order
)

// What becomes of an occurrence while the run of the last one is not over.
const (
	OverlapWait  = "wait"
	OverlapSkip  = "skip"
	OverlapAllow = "allow"
)

const (
	// Grace is how late an occurrence may be, and not count as missed.
	Grace = time.Minute
	// maxCatchUp bounds the missed occurrences that fire.
	maxCatchUp = 100
)

// Spec is what a schedule does, and when. It is a stored format.
type Spec struct {
	Name string `json:"name,omitempty"`
	Timing
	Missed  string `json:"missed" enum:"once,skip,all"`
	Overlap string `json:"overlap" enum:"wait,skip,allow"`

	// One of Message, Tool and Script is set. Input is the tool's arguments, or the script's.
	Message string          `json:"message,omitempty"`
	Tool    string          `json:"tool,omitempty"`
	Script  string          `json:"script,omitempty"`
	Input   json.RawMessage `json:"input,omitempty"`
	// ConversationID is empty if each run is to have a conversation of its own.
	ConversationID string          `json:"conversationId,omitempty"`
	Context        json.RawMessage `json:"context,omitempty"`
}

// maxTaskBytes bounds a schedule's message, and its input.
const maxTaskBytes = 64 << 10

// Settle fills in the default policies, and returns what is wrong with the spec.
func (s *Spec) Settle() error {
	if s.Missed == "" {
		s.Missed = MissedOnce
	}
	if s.Overlap == "" {
		s.Overlap = OverlapWait
	}
	// Having no message is what marks a schedule that needs no model, and more rights.
	if strings.TrimSpace(s.Message) == "" {
		s.Message = ""
	}
	tasks := 0
	for _, task := range []string{s.Message, s.Tool, s.Script} {
		if task != "" {
			tasks++
		}
	}
	switch {
	case tasks != 1:
		return errors.New("say what to do, with just one of message, tool and (in the config) script")
	case s.Message != "" && s.Input != nil:
		return errors.New("input is for a tool or a script; remove it, or say it in the message")
	case len(s.Message) > maxTaskBytes || len(s.Input) > maxTaskBytes:
		return fmt.Errorf("a schedule's message or input is at most %d KiB", maxTaskBytes>>10)
	case s.Missed != MissedOnce && s.Missed != MissedSkip && s.Missed != MissedAll:
		return fmt.Errorf("missed is once, skip or all, not %.40q", s.Missed)
	case s.Overlap != OverlapWait && s.Overlap != OverlapSkip && s.Overlap != OverlapAllow:
		return fmt.Errorf("overlap is wait, skip or allow, not %.40q", s.Overlap)
	case s.Missed == MissedAll && s.Overlap == OverlapSkip:
		return errors.New("with missed all and overlap skip, the first run to catch up would have the rest skipped; make overlap wait or allow")
	}
	return s.Check()
}

// Schedule is a spec, and how far it has got.
type Schedule struct {
	// ID is its key, for one of the config.
	ID         string `json:"id"`
	Source     string `json:"source" enum:"config,api,agent"`
	InstanceID string `json:"instanceId"`
	Owner      string `json:"owner,omitempty"`
	Spec
	Paused bool `json:"paused"`
	// NextAt is the earliest occurrence that has not been dealt with, and zero once there is none.
	NextAt time.Time `json:"nextAt,omitzero"`
	// LastAt is when it last started a run. That run's id and status go when it is deleted.
	LastAt     time.Time `json:"lastAt,omitzero"`
	LastRunID  string    `json:"lastRunId,omitempty"`
	LastStatus string    `json:"lastStatus,omitempty" enum:"queued,running,waiting,completed,failed,cancelled"`
	// Fired counts the runs, and Skipped the occurrences that had none.
	Fired   int64 `json:"fired"`
	Skipped int64 `json:"skipped"`
	// Error is why the run of the occurrence that is due could not be started.
	Error     string    `json:"error,omitempty"`
	CreatedAt time.Time `json:"createdAt"`

	// Busy is set while the last run is not over.
	Busy bool `json:"-"`
	// Version rises with every change. A step holds only for the version that it was made from.
	Version int64 `json:"-"`
}

// Step moves a schedule past some of its occurrences.
type Step struct {
	ID      string
	Version int64
	// At is when the step is taken.
	At time.Time
	// Due is the occurrence to start a run for, and zero if there is none.
	Due time.Time
	// Skipped counts the occurrences that are passed with no run.
	Skipped int64
	Next    time.Time
	// Manual marks a run that someone asked for, which moves nothing.
	Manual bool
}

// ErrStale is the error for a step of a schedule that has changed, or gone, since it was read.
var ErrStale = errors.New("the schedule has changed")

// Step decides about a schedule that is due, and that does not wait for its last run.
func (s Schedule) Step(now time.Time) Step {
	next := s.series(s.NextAt)
	step := Step{ID: s.ID, Version: s.Version, At: now}
	due, passed := s.due(next, now)
	latest := due[len(due)-1]
	switch {
	case s.Busy && s.Overlap == OverlapSkip, s.Missed == MissedSkip && now.Sub(latest) > Grace:
		step.Skipped, step.Next = passed+int64(len(due)), next(latest)
	case s.Missed == MissedAll:
		step.Due, step.Skipped, step.Next = due[0], passed, next(due[0])
	default:
		step.Due, step.Skipped, step.Next = latest, passed+int64(len(due))-1, next(latest)
	}
	return step
}

// due returns the latest maxCatchUp occurrences up to now, and counts those before them.
func (s Schedule) due(next func(time.Time) time.Time, now time.Time) (due []time.Time, passed int64) {
	at := s.NextAt
	if every := time.Duration(s.Every); every != 0 {
		if !s.Until.IsZero() && s.Until.Before(now) {
			now = s.Until
		}
		passed = max(0, int64(now.Sub(at)/every)-maxCatchUp)
		at = at.Add(time.Duration(passed) * every)
	}
	for due = []time.Time{at}; ; {
		if at = next(at); at.IsZero() || at.After(now) {
			return due, passed
		}
		if due = append(due, at); len(due) > maxCatchUp {
			due, passed = due[1:], passed+1
		}
	}
}

// SetPaused pauses or resumes. What repeats goes on from now, and what does not is still owed.
func (s *Schedule) SetPaused(paused bool, now time.Time) {
	if s.Paused && !paused && s.Repeats() && !s.NextAt.IsZero() && s.NextAt.Before(now) {
		s.NextAt = s.series(s.NextAt)(now)
	}
	s.Paused = paused
}

// Follow takes over a changed definition. Only a new timing moves the next occurrence.
func (s *Schedule) Follow(def Schedule) {
	before, after := s.Timing, def.Timing
	if !before.At.Equal(after.At) || before.After != after.After || before.Every != after.Every ||
		before.Cron != after.Cron || before.Timezone != after.Timezone || !before.Until.Equal(after.Until) {
		// An occurrence that has had its run is not owed again, for being within the grace.
		if s.NextAt = def.NextAt; !s.NextAt.IsZero() && !s.NextAt.After(s.LastAt) {
			s.NextAt = after.series(s.NextAt)(s.LastAt)
		}
	}
	s.InstanceID, s.Owner, s.Spec, s.Error = def.InstanceID, def.Owner, def.Spec, ""
}
