package main

import (
	"context"
	"errors"
	"fmt"
	"time"
)

func startup(ctx context.Context, l *lab, r *report) error {
	entrants, took := l.entrants(ctx), map[string]sample{}
	for round := range 1 + l.starts {
		for _, e := range rotated(entrants, round) {
			if e.err != nil {
				continue
			}
			var d time.Duration
			// The first round fills the caches and makes the databases.
			if d, e.err = l.firstAnswer(ctx, e); round > 0 {
				took[e.name] = append(took[e.name], milliseconds(d))
			}
			if e.err != nil {
				delete(took, e.name)
			}
		}
	}
	var failures []error
	ours := took["foundry"].median()
	r.table("", "First answer", "Foundry's lead")
	for _, e := range entrants {
		if e.err != nil {
			failures = append(failures, fmt.Errorf("%s: %w", e.name, e.err))
			continue
		}
		r.row(e.title, took[e.name].spread(" ms"), ratio(took[e.name].median(), ours))
	}
	r.lead("Process start to first answer", 8, "`glove-core`", took["glove"].median(), ours)
	return errors.Join(failures...)
}

// firstAnswer times a new process until it has printed the answer of a run with one tool call.
func (l *lab) firstAnswer(ctx context.Context, e *entrant) (time.Duration, error) {
	if e.name == "foundry" {
		return l.runCommand(ctx, e.dir)
	}
	began := time.Now()
	a, err := l.launch(ctx, e)
	if err != nil {
		return 0, err
	}
	defer a.stop()
	err = perform(ctx, a, 1)
	return time.Since(began), err
}

// runCommand is firstAnswer for foundry run.
func (l *lab) runCommand(ctx context.Context, dir string) (time.Duration, error) {
	j, began := newJob(1), time.Now()
	p, err := start(l.foundry(ctx, dir, "run", "-p", j.message()))
	if err != nil {
		return 0, err
	}
	defer p.wait()
	answer, err := p.line()
	if err != nil {
		return 0, err
	}
	return time.Since(began), j.check(answer)
}
