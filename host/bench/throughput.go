package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"runtime"
	"slices"
	"time"
)

// The load of the measures that need one.
const (
	callsInRun = 10
	runsAtOnce = 50
)

// racer is an entrant's process and its rounds.
type racer struct {
	*entrant
	agent
	// rate is in runs a second, cost in milliseconds of its CPU a run, and harness
	// in percent of the machine.
	rate, cost, harness sample
}

func throughput(ctx context.Context, l *lab, r *report) error {
	var racers []*racer
	for _, e := range l.entrants(ctx, bundled) {
		c := &racer{entrant: e}
		if racers = append(racers, c); e.err != nil {
			continue
		}
		l.log("warming up %s", c.name)
		if c.agent, c.err = l.launch(ctx, e); c.err == nil {
			defer c.stop()
			_, c.err = load(ctx, c, l.warmUp, l.leastRuns)
		}
	}
	for round := range l.rounds {
		for _, c := range rotated(racers, round) {
			if c.err == nil {
				if c.err = c.round(ctx, l); c.err == nil {
					l.log("round %d: %s, %.0f runs a second", round+1, c.name, c.rate[round])
				}
			}
		}
	}

	rates := map[string]float64{}
	for _, c := range racers {
		if c.err == nil {
			rates[c.name] = c.rate.median()
		}
	}
	var failures []error
	r.table("", "Stores", "Runs a second", "Foundry's lead", "CPU a run", "Peak memory", "Harness's CPU")
	for _, c := range racers {
		var peak float64
		if c.err == nil {
			peak, c.err = c.peak()
		}
		if c.err != nil {
			failures = append(failures, fmt.Errorf("%s: %w", c.name, c.err))
			continue
		}
		r.row(c.title, c.keeps, c.rate.spread(""), ratio(rates["foundry"], rates[c.name]),
			figure(c.cost.median())+" ms", megabytes(peak), fmt.Sprintf("%.0f%%", c.harness.median()))
	}
	r.lead("Runs a second", 2, "`glove-core`", rates["foundry"], rates["glove"])
	r.lead("Runs a second", 5, "LangGraph", rates["foundry"], rates["langgraph"])
	return errors.Join(failures...)
}

// load keeps an agent busy for at least so long and so many runs, and returns their number.
func load(ctx context.Context, a agent, length time.Duration, least int) (int, error) {
	end := time.Now().Add(length)
	return together(ctx,
		func(begun int) bool { return begun < least || time.Now().Before(end) },
		func(ctx context.Context) error { return perform(ctx, a, callsInRun) })
}

func (c *racer) round(ctx context.Context, l *lab) error {
	self := pid(os.Getpid())
	before, err1 := c.cpu()
	selfBefore, err2 := self.cpu()
	began := time.Now()
	runs, err := load(ctx, c, l.round, l.leastRuns)
	if err != nil {
		return err
	}
	took := time.Since(began).Seconds()
	after, err3 := c.cpu()
	selfAfter, err4 := self.cpu()
	c.rate = append(c.rate, float64(runs)/took)
	c.cost = append(c.cost, milliseconds(after-before)/float64(runs))
	c.harness = append(c.harness, 100*(selfAfter-selfBefore).Seconds()/took/float64(runtime.NumCPU()))
	return errors.Join(err1, err2, err3, err4)
}

// rotated gives each of a list its turn to be first.
func rotated[T any](list []T, round int) []T {
	at := round % max(1, len(list))
	return slices.Concat(list[at:], list[:at])
}
