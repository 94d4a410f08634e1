package store

import (
	"context"
	"time"

	"foundry/host/internal/run"
	"foundry/host/internal/schedule"
)

// This file is for PostgreSQL only, and reads River's table, which package cluster fills.

// Candidate is what decides which node takes a run.
type Candidate struct {
	ConversationID, Agent string
	Setup                 run.Setup
	Stop                  bool
}

// Candidate returns a run that a server could claim now, or [run.ErrNotFound].
func (s *Store) Candidate(_ context.Context, id string) (c Candidate, err error) {
	err = s.read.row(`
		SELECT conversation_id, agent, stop, setup FROM runs JOIN run_texts ON run_id = id
		WHERE id = $2 AND `+claimable+` AND (one_shot = 0 OR stop = 1)`, micros(s.Now()), id).Scan(&c.ConversationID, &c.Agent, &c.Stop, decoded{&c.Setup})
	return c, err
}

// scheduleDue holds for a row of [selectSchedule] that has a step to take at the time $1.
const scheduleDue = `s.next_at BETWEEN 1 AND $1 AND s.paused = 0 AND s.retry_at <= $1
	AND (s.overlap <> '` + schedule.OverlapWait + `' OR COALESCE(r.finished_at, 1) <> 0)`

// DueSchedule returns a schedule that has a step to take, or [run.ErrNotFound].
func (s *Store) DueSchedule(_ context.Context, id string, now time.Time) (schedule.Schedule, error) {
	return scanSchedule(s.read.row(selectSchedule+` WHERE s.id = $2 AND `+scheduleDue, micros(now), id))
}

// Stranded lists what is due, and has no job that will see to it. A job does if it is about
// to be fetched, from a queue that some node works on, or if it was fetched a moment ago.
func (s *Store) Stranded(context.Context) ([]Ready, error) {
	kinds := map[string]ReadyKind{"run": ReadyRun, "schedule": ReadySchedule, "delivery": ReadyDelivery}
	return list(s.read, func(row scanner) (r Ready, err error) {
		var kind string
		err = row.Scan(&kind, &r.ID, &r.Version)
		r.Kind = kinds[kind]
		return r, err
	}, `
		SELECT kind, id, version FROM (
			SELECT 'run' AS kind, id, epoch AS version, number AS place FROM runs WHERE `+claimable+` AND (one_shot = 0 OR stop = 1)
			UNION ALL SELECT 'schedule', s.id, s.version, 0 FROM schedules s LEFT JOIN runs r ON r.id = s.last_run_id WHERE `+scheduleDue+`
			UNION ALL SELECT 'delivery', target, epoch, 0 FROM deliveries WHERE status = 'pending' AND due_at <= $1
		) due
		WHERE (kind, id) NOT IN (
			SELECT kind, args->>'id' FROM river_job
			WHERE state = 'running' AND attempted_at > now() - interval '3 seconds'
			OR state = 'available' AND scheduled_at < now() + interval '3 seconds'
				AND (NOT starts_with(queue, 'node_') OR queue IN (SELECT id FROM nodes WHERE works = 1 AND alive_until > $1)))
		ORDER BY place LIMIT 1000`, micros(s.Now()))
}

// TidyJobs deletes the jobs that River's own cleaner never would: those that a dead node had
// fetched or was sent, and those for a time at which a schedule is no longer due. It also
// forgets the nodes that have been gone for an hour, and the receipts of writers that have
// been silent for a day. The sweep makes up for a job too many.
func (s *Store) TidyJobs(ctx context.Context) error {
	return s.update(ctx, func(t *tx) error {
		if err := t.exec(`DELETE FROM nodes WHERE alive_until < $1`, micros(t.now.Add(-time.Hour))); err != nil {
			return err
		}
		if err := t.exec(`DELETE FROM commit_receipts WHERE written_at < $1`, micros(t.now.Add(-24*time.Hour))); err != nil {
			return err
		}
		return t.exec(`
			DELETE FROM river_job WHERE id IN (
				SELECT id FROM river_job
				WHERE state = 'running' AND attempted_at < now() - interval '5 minutes'
					AND args->>'id' NOT IN (SELECT id FROM runs WHERE status = 'running')
				OR state = 'available' AND starts_with(queue, 'node_') AND queue NOT IN (SELECT id FROM nodes WHERE alive_until > $1)
				OR state = 'available' AND kind = 'delivery' AND args->>'id' NOT IN (SELECT target FROM deliveries WHERE status = 'pending')
				OR state = 'available' AND kind = 'schedule' AND id NOT IN (
					SELECT MAX(j.id) FROM river_job j JOIN schedules s ON s.id = j.args->>'id'
					WHERE j.state = 'available' AND j.kind = 'schedule' AND s.next_at > 0 GROUP BY s.id)
				FOR UPDATE SKIP LOCKED)`, micros(t.now))
	}, named("jobs"))
}
