// Package cluster shares the work of one PostgreSQL store among nodes. It is the only
// importer of River, and knows nothing of plugins or the config.
//
// A job is only a hint that a run, a schedule or a delivery is worth a look. The store's
// leases and versions decide, so a job that comes twice does nothing, and one that is lost
// is made again by the sweep. No job is unique or retried, and none has a time limit.
package cluster

import (
	"context"
	"fmt"
	"log/slog"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/riverqueue/river"
	"github.com/riverqueue/river/riverdriver/riverpgxv5"
	"github.com/riverqueue/river/rivermigrate"
	"github.com/riverqueue/river/rivertype"

	"foundry/host/internal/run"
	"foundry/host/internal/store"
)

// The queues that nodes share. Each node also has one named by its id, and each target of deliveries has one.
const (
	runQueue      = "runs"
	scheduleQueue = "schedules"
)

// deliveryQueue fits any key into the letters that River allows.
func deliveryQueue(target string) string { return "deliveries_" + run.Hash([]byte(target))[:16] }

// A run that has had a worker goes ahead of those that have not.
const (
	priorityResumed = 1
	priorityNew     = 2
)

// The arguments of jobs are a stored format, which the store's sweep reads too.
type (
	runJob struct {
		ID string `json:"id"`
	}
	scheduleJob struct {
		ID string `json:"id"`
	}
	deliveryJob struct {
		Target string `json:"id"`
	}
)

func (runJob) Kind() string      { return "run" }
func (scheduleJob) Kind() string { return "schedule" }
func (deliveryJob) Kind() string { return "delivery" }

func jobsFor(ready []store.Ready) (jobs []river.InsertManyParams) {
	for _, r := range ready {
		job := river.InsertManyParams{InsertOpts: &river.InsertOpts{ScheduledAt: r.At, Priority: priorityResumed}}
		switch r.Kind {
		case store.ReadyRun:
			if job.Args, job.InsertOpts.Queue = (runJob{r.ID}), runQueue; r.Version == 0 {
				job.InsertOpts.Priority = priorityNew
			}
		case store.ReadySchedule:
			job.Args, job.InsertOpts.Queue = scheduleJob{r.ID}, scheduleQueue
		case store.ReadyDelivery:
			job.Args, job.InsertOpts.Queue = deliveryJob{r.ID}, deliveryQueue(r.ID)
		default:
			continue
		}
		jobs = append(jobs, job)
	}
	return jobs
}

// makeAvailable keeps a job for later out of the state "scheduled", which only the
// leader ends, and only every five seconds. No fetch takes a job before its time.
var makeAvailable = river.HookInsertBeginFunc(func(_ context.Context, job *rivertype.JobInsertParams) error {
	job.State = rivertype.JobStateAvailable
	return nil
})

// Queue is River on a store's database.
type Queue struct {
	store   *store.Store
	inserts *river.Client[pgx.Tx]
}

// Open makes River's tables as needed, and from then on has each write of the store
// enqueue what it makes ready, in its own transaction. It starts no goroutine.
func Open(ctx context.Context, s *store.Store) (*Queue, error) {
	driver, silent := riverpgxv5.New(s.Pool()), slog.New(slog.DiscardHandler)
	if err := migrate(ctx, s, driver, silent); err != nil {
		return nil, fmt.Errorf("cannot make the tables of the job queue: %w", err)
	}
	// An insert within the cooldown of the last one wakes nobody.
	inserts, err := river.NewClient(driver, &river.Config{FetchCooldown: time.Millisecond, MaxAttempts: 1, Hooks: []rivertype.Hook{makeAvailable}, Logger: silent})
	if err != nil {
		return nil, err
	}
	s.OnReady(func(ctx context.Context, tx pgx.Tx, ready []store.Ready) (err error) {
		if jobs := jobsFor(ready); len(jobs) > 0 {
			_, err = inserts.InsertManyTx(ctx, tx, jobs)
		}
		return err
	})
	return &Queue{store: s, inserts: inserts}, nil
}

func migrate(ctx context.Context, s *store.Store, driver *riverpgxv5.Driver, log *slog.Logger) error {
	migrator, err := rivermigrate.New(driver, &rivermigrate.Config{Logger: log})
	if err != nil {
		return err
	}
	// What fails here may be another node's migration, half made.
	if state, err := migrator.Validate(ctx, nil); err == nil && state.OK {
		return nil
	}
	return s.Exclusively(ctx, func() error {
		_, err := migrator.Migrate(ctx, rivermigrate.DirectionUp, nil)
		return err
	})
}
