package cluster

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/riverqueue/river"
	"github.com/riverqueue/river/riverdriver/riverpgxv5"

	"foundry/host/internal/run"
	"foundry/host/internal/store"
	"foundry/host/internal/wait"
)

const (
	beatInterval = store.NodeTime / 5
	// fetchCooldown is the least time between two fetches from a queue. The first is made at once.
	fetchCooldown = 5 * time.Millisecond
	// pollInterval bounds how late a job for a set time is taken, and one whose notification is lost.
	pollInterval = 250 * time.Millisecond
	// passTime is how long a job that this node passes over is left for another.
	passTime = pollInterval * 3 / 2
	// retryTime is the wait of a job that no node can do now. The sweep must still count it as about to be fetched.
	retryTime = 2 * time.Second
	// slotPatience is how long a job waits for a free slot before it is passed over.
	slotPatience = time.Second
	// maxFiring bounds the schedules that a node fires at once.
	maxFiring = 16
)

// ErrElsewhere is the answer of a node that leaves a schedule to another.
var ErrElsewhere = errors.New("another node has what this needs")

// Node is one server's part in the work. It is a [run.Dispatcher].
type Node struct {
	Queue *Queue
	// Node is what the others are told. Its Works says whether this one takes runs.
	store.Node
	// Concurrency bounds its runs.
	Concurrency int
	// Needs lists what a run asks of a node, in the words of Offers.
	Needs func(store.Candidate) []string
	// Vital lists the needs that a run waits for even if no node offers them, since it would fail without.
	Vital []string
	// Home returns the node that a conversation is to stay on, or "".
	Home func(ctx context.Context, conversationID string) (string, error)
	// Fire takes a schedule's step if it is due, or returns [ErrElsewhere].
	Fire func(ctx context.Context, id string) error
	// Senders gives the targets that it delivers to, and how many it sends to each at once.
	Senders map[string]int
	// Deliver makes an attempt at the most overdue delivery to a target, if there is one.
	Deliver func(ctx context.Context, target string) error
	Log     *slog.Logger

	take    run.Take
	slots   chan struct{}
	contact contact
	// lacked holds what this node has warned that it lacks.
	lacked sync.Map
}

// Dispatch implements [run.Dispatcher]. The node beats until its last run is released.
func (n *Node) Dispatch(ctx context.Context, take run.Take) {
	n.take, n.slots = take, make(chan struct{}, n.Concurrency)
	client, err := n.newClient(ctx)
	if err != nil {
		n.Log.Error("cannot take up work", "error", err)
		return
	}
	lasting, end := context.WithCancel(context.WithoutCancel(ctx))
	var upkeep sync.WaitGroup
	defer upkeep.Wait()
	defer end()
	upkeep.Go(func() { n.beat(lasting, ctx.Done()) })

	for err := client.Start(lasting); err != nil; err = client.Start(lasting) {
		if n.complain(ctx, "cannot take up work", err); !wait.For(ctx, time.Second) {
			return
		}
	}
	n.sweep(ctx)
	_ = client.Stop(lasting) // it fails only with its context
}

// newClient returns a client whose jobs go by the server's context, and not by River's.
func (n *Node) newClient(ctx context.Context) (*river.Client[pgx.Tx], error) {
	workers := river.NewWorkers()
	addWorker(workers, func(job *river.Job[runJob]) error { return n.outcome(ctx, "cannot take up a run", n.workOn(ctx, job)) })
	addWorker(workers, func(job *river.Job[scheduleJob]) error {
		return n.outcome(ctx, "cannot fire a schedule", n.Fire(ctx, job.Args.ID))
	})
	addWorker(workers, func(job *river.Job[deliveryJob]) error {
		return n.outcome(ctx, "cannot take up a delivery", n.Deliver(ctx, job.Args.Target))
	})
	queues := map[string]river.QueueConfig{scheduleQueue: {MaxWorkers: maxFiring}}
	if n.Works {
		runs := river.QueueConfig{MaxWorkers: min(n.Concurrency, river.QueueNumWorkersMax)}
		queues[runQueue], queues[n.ID] = runs, runs
	}
	for target, senders := range n.Senders {
		queues[deliveryQueue(target)] = river.QueueConfig{MaxWorkers: senders}
	}
	return river.NewClient(riverpgxv5.New(n.Queue.store.Pool()), &river.Config{
		ID: n.ID, Queues: queues, Workers: workers, FetchCooldown: fetchCooldown, FetchPollInterval: pollInterval,
		// With no time limit the rescuer leaves every job alone.
		JobTimeout:                  -1,
		CompletedJobRetentionPeriod: time.Minute, DiscardedJobRetentionPeriod: time.Hour,
		// The sessions' short lock_timeout would leave half-built indexes behind.
		ReindexerSchedule: river.NeverSchedule(),
		Logger:            slog.New(muffled{n.Log.Handler(), n.Queue.store}),
	})
}

func addWorker[T river.JobArgs](workers *river.Workers, work func(*river.Job[T]) error) {
	river.AddWorker(workers, river.WorkFunc(func(_ context.Context, job *river.Job[T]) error { return work(job) }))
}

// outcome is what River is told of a job. One that could not be done goes back, for any node.
func (n *Node) outcome(ctx context.Context, failure string, err error) error {
	switch {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		return river.JobSnooze(0)
	case errors.Is(err, ErrElsewhere):
		return river.JobSnooze(passTime)
	case !errors.Is(err, errNoWorker):
		n.complain(ctx, failure, err)
	}
	return river.JobSnooze(retryTime)
}

// workOn returns once the run is released, so that River fetches no more than the node has room for.
func (n *Node) workOn(ctx context.Context, job *river.Job[runJob]) error {
	here, err := n.route(ctx, job)
	if !here || err != nil {
		return err
	}
	if !n.Steady() {
		return ErrElsewhere // its home may only have looked dead
	}
	// The node's two queues share the slots.
	select {
	case n.slots <- struct{}{}:
		defer func() { <-n.slots }()
	case <-time.After(slotPatience):
		return ErrElsewhere
	case <-ctx.Done():
	}
	if ctx.Err() != nil {
		return ErrElsewhere
	}
	work, err := n.take(job.Args.ID)
	if err == nil {
		work()
	} else if !errors.Is(err, run.ErrNotClaimable) {
		return err
	}
	return nil
}

// Steady reports whether a node that looks dead is so. None can tell during an outage, or just after one.
func (n *Node) Steady() bool { return n.contact.steady() }

// beat tells the others that this node is alive, and at once that it is draining.
func (n *Node) beat(ctx context.Context, draining <-chan struct{}) {
	self := n.Node
	for {
		err, wait := n.Queue.store.Beat(ctx, self), beatInterval
		if err == nil {
			n.contact.note()
		} else if errors.Is(err, run.ErrUnavailable) {
			wait = 0 // it has waited already, and must beat within the others' recess
		}
		n.complain(ctx, "cannot tell the other nodes that this one is alive", err)
		select {
		case <-time.After(wait):
		case <-draining:
			self.Works, draining = false, nil
		case <-ctx.Done():
			return
		}
	}
}

func (n *Node) complain(ctx context.Context, message string, err error) {
	if err != nil && ctx.Err() == nil {
		n.Log.Error(message, "error", err)
	}
}

// muffled passes on River's warnings, but not while the database is away, when every poll would make one.
type muffled struct {
	slog.Handler
	store *store.Store
}

func (m muffled) Enabled(ctx context.Context, level slog.Level) bool {
	return level >= slog.LevelWarn && m.store.Failing() == nil && m.Handler.Enabled(ctx, level)
}
