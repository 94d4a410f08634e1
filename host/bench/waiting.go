package main

import (
	"context"
	"errors"
	"fmt"
	"sync"
)

// parked is a run that waits for approval.
type parked struct {
	ID         string
	ApprovalID string `json:"approval_id"`
	job        job
}

func park(ctx context.Context, s *server) (parked, error) {
	j := newJob(1)
	p, err := request[parked](ctx, s, "/v1/chat/completions", chat(j.message(), false))
	if p.job = j; err == nil && p.ApprovalID == "" {
		err = fmt.Errorf("run %s does not wait for approval", p.ID)
	}
	return p, err
}

// finish approves the run, and checks its answer.
func (p parked) finish(ctx context.Context, s *server) error {
	if _, err := request[struct{}](ctx, s, "/api/approvals/"+p.ApprovalID, map[string]string{"decision": "allow_once"}); err != nil {
		return err
	}
	answer, err := s.output(ctx, p.ID)
	if err != nil {
		return err
	}
	return p.job.check(answer)
}

// waitingRuns compares two servers that have both been under load: all the runs of one
// were cancelled as soon as they waited, and those of the other still wait.
func waitingRuns(ctx context.Context, l *lab, r *report) error {
	none, err := l.crowd(ctx, max(1, l.waiting/50), false)
	if err != nil {
		return err
	}
	many, err := l.crowd(ctx, l.waiting, true)
	if err != nil {
		return err
	}
	r.table("Runs waiting", "Memory after the load", "Memory after a restart")
	r.row("0", megabytes(none.loaded), megabytes(none.restarted))
	r.row(count(l.waiting), megabytes(many.loaded), megabytes(many.restarted))
	r.verdict(count(l.waiting)+" runs waiting for approval", "At most 1.2 times the memory of none",
		fmt.Sprintf("%s, and %s after a restart", ratio(many.loaded, none.loaded), ratio(many.restarted, none.restarted)),
		many.loaded <= 1.2*none.loaded && many.restarted <= 1.2*none.restarted)
	return nil
}

type footprint struct{ loaded, restarted float64 }

// crowd brings so many runs to wait, and keeps or cancels them. After the restart, one
// in a thousand of those kept is approved, and must answer.
func (l *lab) crowd(ctx context.Context, runs int, keep bool) (f footprint, err error) {
	s, err := l.serve(ctx, `approve = ["add"]`)
	if err != nil {
		return f, err
	}
	var (
		mu   sync.Mutex
		kept []parked
	)
	_, err = together(ctx, times(runs), func(ctx context.Context) error {
		p, err := park(ctx, s)
		if err != nil {
			return err
		}
		if !keep {
			_, err = request[storedRun](ctx, s, "/api/runs/"+p.ID+"/cancel", struct{}{})
			return err
		}
		mu.Lock()
		defer mu.Unlock()
		if kept = append(kept, p); len(kept)%10_000 == 0 {
			l.log("%s runs wait", count(len(kept)))
		}
		return nil
	})
	if err == nil {
		f.loaded, err = l.atRest(ctx, s)
	}
	if s.stop(); err != nil {
		return f, fmt.Errorf("with %d runs waiting: %w", len(kept), err)
	}

	if s, err = listen(l.foundry(ctx, s.dir, "serve")); err != nil {
		return f, err
	}
	defer s.stop()
	f.restarted, err = l.atRest(ctx, s)
	for i := 0; err == nil && i < len(kept); i += 1000 {
		err = kept[i].finish(ctx, s)
	}
	return f, err
}

// atRest returns a server's memory once it has been left alone for a while.
func (l *lab) atRest(ctx context.Context, s *server) (float64, error) {
	s.client.CloseIdleConnections()
	paused := pause(ctx, l.rest)
	memory, err := s.pss()
	return memory, errors.Join(paused, err)
}
