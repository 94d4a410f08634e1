package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"time"
)

// flat is how much slower a store of ten times the size may be and still count as no slower.
const flat = 1.2

// journal is a project that has been filled, and the bytes that its runs took.
type journal struct {
	dir   string
	bytes float64
}

// fillJournal leaves out the bytes of a first run, which stores the module.
func (l *lab) fillJournal(ctx context.Context, runs, calls int) (j journal, err error) {
	if j.dir, err = l.project("[limits]\nmax_turns = 1000"); err != nil {
		return j, err
	}
	before, err := l.sizeAfter(ctx, j.dir, 1, 1)
	if err != nil {
		return j, err
	}
	after, err := l.sizeAfter(ctx, j.dir, runs, calls)
	j.bytes = after - before
	return j, err
}

// sizeAfter does more runs in a project, and returns the size of its journal once that is closed.
func (l *lab) sizeAfter(ctx context.Context, dir string, runs, calls int) (float64, error) {
	s, err := listen(l.foundry(ctx, dir, "serve"))
	if err != nil {
		return 0, err
	}
	err = s.fill(ctx, runs, calls)
	if s.stop(); err != nil {
		return 0, err
	}
	path := filepath.Join(dir, ".foundry", "foundry.db")
	if log, err := os.Stat(path + "-wal"); err == nil && log.Size() > 0 {
		return 0, fmt.Errorf("the server left %d bytes in the journal's log, so its size is not known", log.Size())
	}
	file, err := os.Stat(path)
	if err != nil {
		return 0, err
	}
	return float64(file.Size()), nil
}

func growth(ctx context.Context, l *lab, r *report) error {
	const longRuns = 20
	var turns, stored [2]journal
	for i, scale := range []int{1, 10} {
		var err error
		if turns[i], err = l.fillJournal(ctx, longRuns, scale*l.turns-1); err != nil {
			return err
		}
		if stored[i], err = l.fillJournal(ctx, scale*l.stored, 1); err != nil {
			return err
		}
	}
	timings, err := l.timeJournals(ctx, stored)
	if err != nil {
		return err
	}

	r.table("", "Once", "Ten times", "Growth")
	r.row(fmt.Sprintf("Bytes of a run of %d turns, and of %d", l.turns, 10*l.turns),
		figure(turns[0].bytes/longRuns/1e3)+" KB", figure(turns[1].bytes/longRuns/1e3)+" KB", ratio(turns[1].bytes, turns[0].bytes))
	r.row(fmt.Sprintf("Bytes of %s runs, and of %s", count(l.stored), count(10*l.stored)),
		megabytes(stored[0].bytes), megabytes(stored[1].bytes), ratio(stored[1].bytes, stored[0].bytes))
	var worst float64
	for _, t := range timings {
		r.row("With those runs stored, "+t.title, t.took[0].spread(" ms"), t.took[1].spread(" ms"), ratio(t.took[1].median(), t.took[0].median()))
		worst = max(worst, t.took[1].median()/t.took[0].median())
	}
	const bytesTarget = "At most 12 times the bytes"
	r.verdict("Ten times the turns", bytesTarget, ratio(turns[1].bytes, turns[0].bytes), turns[1].bytes <= 12*turns[0].bytes)
	r.verdict("Ten times the stored runs", bytesTarget, ratio(stored[1].bytes, stored[0].bytes), stored[1].bytes <= 12*stored[0].bytes)
	r.verdict("Ten times the stored runs", fmt.Sprintf("List and start times flat, within %g times", flat), ratio(worst, 1)+" at worst", worst <= flat)
	return nil
}

type timing struct {
	title   string
	repeats int
	do      func(*server) (time.Duration, error)
	took    [2]sample
}

// timeJournals times the same things on two journals, by turns.
func (l *lab) timeJournals(ctx context.Context, journals [2]journal) ([]*timing, error) {
	var servers [2]*server
	for i, j := range journals {
		s, err := listen(l.foundry(ctx, j.dir, "serve"))
		if err != nil {
			return nil, err
		}
		defer s.stop()
		servers[i] = s
	}
	size := min(100, l.stored)
	list := func(what string) func(*server) (time.Duration, error) {
		return func(s *server) (time.Duration, error) {
			began := time.Now()
			page, err := request[struct{ Runs, Conversations []struct{} }](ctx, s, fmt.Sprintf("/api/%s?limit=%d", what, size), nil)
			if n := len(page.Runs) + len(page.Conversations); err == nil && n != size {
				err = fmt.Errorf("a page of %s has %d", what, n)
			}
			return time.Since(began), err
		}
	}
	timings := []*timing{
		{title: "a page of runs", repeats: 55 * l.starts, do: list("runs")},
		{title: "a page of conversations", repeats: 55 * l.starts, do: list("conversations")},
		{title: "a run on the server", repeats: 11 * l.starts, do: func(s *server) (time.Duration, error) {
			began := time.Now()
			err := perform(ctx, s, 1)
			return time.Since(began), err
		}},
		{title: "`foundry run` to its answer", repeats: 3 * l.starts, do: func(s *server) (time.Duration, error) { return l.runCommand(ctx, s.dir) }},
	}
	for _, t := range timings {
		for round := range 1 + t.repeats {
			for _, i := range rotated([]int{0, 1}, round) {
				took, err := t.do(servers[i])
				if err != nil {
					return nil, err
				}
				if round > 0 {
					t.took[i] = append(t.took[i], milliseconds(took))
				}
			}
		}
	}
	return timings, nil
}
