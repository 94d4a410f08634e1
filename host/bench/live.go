package main

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
)

// liveRuns has each run make a tool call, and so an instance, and then wait for the model.
func liveRuns(ctx context.Context, l *lab, r *report) error {
	s, err := l.serve(ctx, fmt.Sprintf("[server]\nconcurrency = %d", l.live))
	if err != nil {
		return err
	}
	defer s.stop()
	if err := perform(ctx, s, 1); err != nil {
		return err
	}
	before, err1 := s.pss()
	tablesBefore, err2 := s.pageTables()

	var held atomic.Int64
	released := make(chan struct{})
	release := sync.OnceFunc(func() { l.model.hold.Store(nil); close(released) })
	defer release()
	l.model.hold.Store(new(func() { held.Add(1); <-released }))
	var started sync.Map // of job, by run id
	for begun := 0; begun < l.live; {
		step := min(200, l.live-begun)
		if _, err := together(ctx, times(step), func(ctx context.Context) error {
			j := newJob(1)
			accepted, err := request[storedRun](ctx, s, "/api/runs", map[string]string{"message": j.message()})
			started.Store(accepted.ID, j)
			return err
		}); err != nil {
			return err
		}
		begun += step
		if err := until(ctx, func() (bool, error) { return held.Load() >= int64(begun), checkHeadroom() }); err != nil {
			return fmt.Errorf("with %d runs live: %w", held.Load(), err)
		}
	}
	after, err3 := s.pss()
	tablesAfter, err4 := s.pageTables()
	if err := errors.Join(err1, err2, err3, err4); err != nil {
		return err
	}
	if asked := held.Load(); asked != int64(l.live) {
		return fmt.Errorf("%d runs asked for %d answers, so some did not stay live", l.live, asked)
	}
	release()
	for id, j := range started.Range {
		answer, err := s.output(ctx, id.(string))
		if err == nil {
			err = j.(job).check(answer)
		}
		if err != nil {
			return err
		}
	}

	each := (after - before) / float64(l.live)
	r.table("Live runs", "Memory before", "Memory with them", "A run", "Page tables a run")
	r.row(count(l.live), megabytes(before), megabytes(after), megabytes(each), megabytes((tablesAfter-tablesBefore)/float64(l.live)))
	r.verdict(count(l.live)+" live runs, each with its own instance", "At most 1 MB a run", megabytes(each), each <= 1e6)
	return nil
}

// checkHeadroom keeps a measure from taking the last of the machine's memory.
func checkHeadroom() error {
	available, err1 := kibField("/proc/meminfo", "MemAvailable")
	total, err2 := kibField("/proc/meminfo", "MemTotal")
	if available < total/10 {
		return fmt.Errorf("the machine has only %s of memory left", megabytes(available))
	}
	return errors.Join(err1, err2)
}
