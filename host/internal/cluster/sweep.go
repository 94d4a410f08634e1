package cluster

import (
	"context"
	"time"

	"foundry/host/internal/wait"
)

const (
	sweepInterval = 500 * time.Millisecond
	// recess is the wait after an outage or a pause. In it the workers that are alive renew their leases.
	recess = 2 * time.Second
	// tidyInterval is how often the jobs that nothing will finish are deleted.
	tidyInterval = time.Minute
)

// sweep enqueues what is due and has no job, until the context ends: a run whose lease has
// lapsed, or whatever a node had fetched when it died. Every node does so, since River's
// periodic jobs are its leader's, and to replace a dead leader takes up to 20 s.
func (n *Node) sweep(ctx context.Context) {
	s := n.Queue.store
	for tidied := time.Now(); ctx.Err() == nil; wait.For(ctx, sweepInterval) {
		failed, start := s.Failing() != nil, time.Now()
		stranded, err := s.Stranded(ctx)
		if err == nil && (failed || time.Since(start) > recess) && wait.For(ctx, recess) {
			stranded, err = s.Stranded(ctx)
		}
		if err == nil && len(stranded) > 0 {
			_, err = n.Queue.inserts.InsertMany(ctx, jobsFor(stranded))
		}
		if err == nil && time.Since(tidied) > tidyInterval {
			tidied, err = time.Now(), s.TidyJobs(ctx)
		}
		n.complain(ctx, "cannot look for orphaned runs", err)
	}
}
