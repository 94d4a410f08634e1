package store

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"foundry/host/internal/event"
	"foundry/host/internal/run"
	"foundry/host/internal/schedule"
)

const (
	// maxSchedules bounds those that have an occurrence to come.
	maxSchedules = 10_000
	// endedScheduleTime is how long a schedule that has ended stays listed.
	endedScheduleTime = 30 * 24 * time.Hour
)

const selectSchedule = `
	SELECT s.id, s.source, s.instance_id, s.owner, s.spec, s.paused, s.next_at, s.last_at, COALESCE(r.id, ''), COALESCE(r.status, ''),
	       COALESCE(r.finished_at, 1) = 0, s.fired, s.skipped, s.error, s.created_at, s.version
	FROM schedules s LEFT JOIN runs r ON r.id = s.last_run_id`

func scanSchedule(row scanner) (s schedule.Schedule, err error) {
	err = row.Scan(&s.ID, &s.Source, &s.InstanceID, &s.Owner, decoded{&s.Spec}, &s.Paused, stamp{&s.NextAt}, stamp{&s.LastAt}, &s.LastRunID, &s.LastStatus,
		&s.Busy, &s.Fired, &s.Skipped, &s.Error, stamp{&s.CreatedAt}, &s.Version)
	return s, err
}

func ofSchedule(id string) lock { return named("schedule", id) }

func readSchedule(on *statements, id string) (schedule.Schedule, error) {
	return scanSchedule(on.row(selectSchedule+` WHERE s.id = $1`, id))
}

// Schedule returns the schedule with this id.
func (s *Store) Schedule(_ context.Context, id string) (schedule.Schedule, error) {
	return readSchedule(s.read, id)
}

// ScheduleQuery selects schedules. Fields that are empty select everything.
type ScheduleQuery struct {
	Source, InstanceID, ConversationID, Owner, LastRunID string
	// NotConfig leaves out those of the config, and Live those that have ended.
	NotConfig, Live bool
	After           string
	Limit           int
}

func (q ScheduleQuery) filter() (f filter) {
	f.add("s.id > ?", q.After)
	f.equal("s.source", q.Source)
	f.equal("s.instance_id", q.InstanceID)
	f.equal("s.conversation_id", q.ConversationID)
	f.equal("s.owner", q.Owner)
	f.equal("s.last_run_id", q.LastRunID)
	if q.NotConfig {
		f.add("s.source <> ?", schedule.FromConfig)
	}
	if q.Live {
		f.conditions = append(f.conditions, "s.next_at > 0")
	}
	return f
}

// Schedules lists schedules in the order of their ids.
func (s *Store) Schedules(_ context.Context, q ScheduleQuery) ([]schedule.Schedule, error) {
	f := q.filter()
	query := selectSchedule + f.where() + ` ORDER BY s.id LIMIT ` + f.arg(q.Limit)
	return list(s.read, scanSchedule, query, f.args...)
}

// DueSchedules lists the schedules that have a step to take, the most overdue first.
func (s *Store) DueSchedules(_ context.Context, now time.Time, limit int) ([]schedule.Schedule, error) {
	return list(s.read, scanSchedule, selectSchedule+`
		WHERE s.next_at BETWEEN 1 AND $1 AND s.paused = 0 AND s.retry_at <= $1 AND (s.overlap <> $2 OR COALESCE(r.finished_at, 1) <> 0)
		ORDER BY s.next_at LIMIT $3`, micros(now), schedule.OverlapWait, limit)
}

// Quota bounds the live schedules that a query selects. The zero value bounds nothing.
type Quota struct {
	Of  ScheduleQuery
	Max int
	// Refusal is the message for one too many.
	Refusal string
}

// AddSchedule stores a schedule within a quota. If its id is taken, it returns the one that has it.
func (s *Store) AddSchedule(ctx context.Context, sc schedule.Schedule, quota Quota) (stored schedule.Schedule, err error) {
	err = s.update(ctx, func(t *tx) (err error) {
		if stored, err = readSchedule(t.statements, sc.ID); !errors.Is(err, run.ErrNotFound) {
			return err
		}
		if err := t.exec(`DELETE FROM schedules WHERE next_at = 0 AND source <> $1 AND updated_at < $2`, schedule.FromConfig, micros(t.now.Add(-endedScheduleTime))); err != nil {
			return err
		}
		for _, q := range []Quota{quota, {Max: maxSchedules, Refusal: fmt.Sprintf("there are %d schedules already; delete some", maxSchedules)}} {
			if err := t.checkQuota(q); err != nil {
				return err
			}
		}
		if err := t.checkHome(sc); err != nil {
			return err
		}
		if err := t.addSchedule(sc, sc.ConversationID); err != nil {
			return err
		}
		stored, err = readSchedule(t.statements, sc.ID)
		return err
	}, named("schedules"), ofSchedule(sc.ID))
	return stored, err
}

func (t *tx) checkQuota(q Quota) error {
	if q.Max == 0 {
		return nil
	}
	q.Of.Live = true
	f := q.Of.filter()
	n, err := scanValue[int](t.row(`SELECT COUNT(*) FROM schedules s`+f.where(), f.args...))
	if err == nil && n >= q.Max {
		return &run.ConflictError{Message: q.Refusal}
	}
	return err
}

// checkHome refuses a schedule whose conversation could never take its runs.
func (t *tx) checkHome(sc schedule.Schedule) error {
	if sc.ConversationID == "" {
		return nil
	}
	var instance, owner, parent string
	err := t.row(`SELECT instance_id, owner, parent_id FROM conversations WHERE id = $1`, sc.ConversationID).Scan(&instance, &owner, &parent)
	switch {
	case errors.Is(err, run.ErrNotFound):
		return run.Invalidf("there is no conversation %q; start it first, or leave it out to give each run its own", sc.ConversationID)
	case err != nil:
		return err
	case parent != "":
		return &run.ConflictError{Message: "nothing can be scheduled in a subagent's conversation; leave that to the agent that called it"}
	case instance != sc.InstanceID || owner != sc.Owner:
		return &run.ConflictError{Message: fmt.Sprintf("conversation %q has another instance or owner; leave those out, and it gives them", sc.ConversationID)}
	}
	return nil
}

func (t *tx) addSchedule(sc schedule.Schedule, conversationID string) error {
	t.touch(touchedSchedule, sc.ID)
	return t.exec(`
		INSERT INTO schedules (id, source, instance_id, owner, conversation_id, overlap, next_at, created_at, updated_at, spec)
		VALUES ($1, $2, $3, $4, NULLIF($5, ''), $6, $7, $8, $8, $9)`,
		sc.ID, sc.Source, sc.InstanceID, sc.Owner, conversationID, sc.Overlap, micros(sc.NextAt), micros(t.now), string(event.Marshal(sc.Spec)))
}

// ChangeSchedule applies change to a schedule's spec, target, pause and next occurrence. Change must be quick.
func (s *Store) ChangeSchedule(ctx context.Context, id string, change func(*schedule.Schedule)) (sc schedule.Schedule, err error) {
	err = s.update(ctx, func(t *tx) (err error) {
		sc, err = t.changeSchedule(id, change)
		return err
	}, ofSchedule(id))
	return sc, err
}

func (t *tx) changeSchedule(id string, change func(*schedule.Schedule)) (schedule.Schedule, error) {
	sc, err := readSchedule(t.statements, id)
	if err != nil {
		return sc, err
	}
	change(&sc)
	t.touch(touchedSchedule, id)
	return sc, t.exec(`
		UPDATE schedules SET instance_id = $2, owner = $3, overlap = $4, paused = $5, next_at = $6, spec = $7, error = $8, updated_at = $9,
			retry_at = 0, version = version + 1
		WHERE id = $1`, id, sc.InstanceID, sc.Owner, sc.Overlap, flag(sc.Paused), micros(sc.NextAt), string(event.Marshal(sc.Spec)), sc.Error, micros(t.now))
}

// DeleteSchedule erases a schedule. Its runs stay.
func (s *Store) DeleteSchedule(ctx context.Context, id string) error {
	return s.update(ctx, func(t *tx) error { return t.exec(`DELETE FROM schedules WHERE id = $1`, id) }, ofSchedule(id))
}

// FollowConfig stores schedules of the config. Each keeps its progress.
func (s *Store) FollowConfig(ctx context.Context, defs []schedule.Schedule) error {
	// Most projects have none, and should start on a disk that is full.
	if len(defs) == 0 {
		return nil
	}
	return s.update(ctx, func(t *tx) error {
		stored, err := list(t.statements, scanValue[string], `SELECT id FROM schedules WHERE source = $1`, schedule.FromConfig)
		for i := 0; i < len(defs) && err == nil; i++ {
			if def := defs[i]; slices.Contains(stored, def.ID) {
				_, err = t.changeSchedule(def.ID, func(sc *schedule.Schedule) { sc.Follow(def) })
			} else {
				err = t.addSchedule(def, "")
			}
		}
		return err
	}, everything)
}

// PassOccurrences takes a step that starts no run. One that does is the [run.Request.Trigger] of that run.
func (s *Store) PassOccurrences(ctx context.Context, step schedule.Step) error {
	return s.update(ctx, func(t *tx) error { return t.advance(step) }, ofSchedule(step.ID))
}

// DeferSchedule notes why a step could not be taken. Its occurrence stays due.
func (s *Store) DeferSchedule(ctx context.Context, step schedule.Step, reason string, until time.Time) error {
	return s.update(ctx, func(t *tx) error {
		t.touch(touchedSchedule, step.ID)
		return t.exec(`UPDATE schedules SET error = $3, retry_at = $4 WHERE id = $1 AND version = $2`, step.ID, step.Version, reason, micros(until))
	}, ofSchedule(step.ID))
}

func (t *tx) advance(step schedule.Step) error {
	t.touch(touchedSchedule, step.ID)
	n, err := t.count(`
		UPDATE schedules SET next_at = $3, skipped = skipped + $4, error = '', retry_at = 0, updated_at = $5, version = version + 1
		WHERE id = $1 AND version = $2`, step.ID, step.Version, micros(step.Next), step.Skipped, micros(t.now))
	if err == nil && n == 0 {
		return schedule.ErrStale
	}
	return err
}

// fire takes a step in the commit that makes its run.
func (t *tx) fire(step schedule.Step, runID string) error {
	if !step.Manual {
		if err := t.advance(step); err != nil {
			return err
		}
	}
	t.touch(touchedSchedule, step.ID)
	n, err := t.count(`UPDATE schedules SET last_at = $2, last_run_id = $3, fired = fired + 1, version = version + 1 WHERE id = $1`, step.ID, micros(step.At), runID)
	if err != nil {
		return err
	}
	if n == 0 {
		return &run.ConflictError{Message: "the schedule has just been deleted"}
	}
	return t.addEvents(runID, false, event.New(event.ScheduleFired, event.Firing{ScheduleID: step.ID, Due: step.Due, Skipped: step.Skipped, Manual: step.Manual}))
}
