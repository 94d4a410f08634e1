package main

import (
	"context"
	"errors"
	"fmt"
	"syscall"
	"time"
)

const soakPeriods = 10

// vitals are a server's readings at rest, one for each period.
type vitals struct{ memory, heap, goroutines, descriptors sample }

// soak keeps one server under load, with a pause for a reading after each period.
func soak(ctx context.Context, l *lab, r *report) error {
	dir, err := l.project("")
	if err != nil {
		return err
	}
	s, err := listen(l.command(ctx, dir, l.program("foundry-probed"), "serve"))
	if err != nil {
		return err
	}
	defer s.stop()
	var (
		v    vitals
		runs int
	)
	r.table("Under load for", "Runs", "Memory", "Live heap", "Goroutines", "Descriptors")
	for period := range soakPeriods {
		n, err := soakPeriod(ctx, s, l.soak/soakPeriods)
		if err != nil {
			return err
		}
		if err := v.read(ctx, l, s); err != nil {
			return err
		}
		runs += n
		r.row((l.soak / soakPeriods * time.Duration(period+1)).String(), count(runs), megabytes(v.memory[period]), megabytes(v.heap[period]),
			count(int(v.goroutines[period])), count(int(v.descriptors[period])))
	}
	name := fmt.Sprintf("A soak of %s", l.soak)
	judge := func(target string, readings sample, slack float64, show func(float64) string) {
		// The first period is left out, since it fills caches and pools.
		early, late := readings[1:4].median(), readings[soakPeriods-3:].median()
		r.verdict(name, target, show(early)+", then "+show(late), late <= early*slack)
	}
	whole := func(n float64) string { return count(int(n)) }
	judge("No growth in memory, within 10%", v.memory, 1.1, megabytes)
	judge("No growth in the live heap, within 10%", v.heap, 1.1, megabytes)
	judge("No growth in goroutines", v.goroutines, 1, whole)
	judge("No growth in descriptors", v.descriptors, 1, whole)
	return nil
}

// soakPeriod loads the server while websocket clients come, hear a run end, and go.
func soakPeriod(ctx context.Context, s *server, length time.Duration) (int, error) {
	visiting, leave := context.WithCancel(ctx)
	defer leave()
	visited := make(chan error, 1)
	go func() {
		var err error
		for err == nil {
			err = errors.Join(visit(visiting, s), pause(visiting, 100*time.Millisecond))
		}
		if visiting.Err() != nil {
			err = nil
		}
		visited <- err
	}()
	runs, err := load(ctx, s, length, 1)
	leave()
	return runs, errors.Join(err, <-visited)
}

func visit(ctx context.Context, s *server) error {
	socket, err := s.subscribe(ctx, "latest")
	if err != nil {
		return err
	}
	defer socket.Close()
	defer context.AfterFunc(ctx, func() { socket.Close() })()
	_, err = hear(socket, 1)
	return err
}

// read takes the heap and the goroutines from testdata/probe.go, and the rest from Linux.
func (v *vitals) read(ctx context.Context, l *lab, s *server) error {
	l.model.hangUp()
	memory, err := l.atRest(ctx, s)
	if err != nil {
		return err
	}
	descriptors, err := s.descriptors()
	if err := errors.Join(err, s.cmd.Process.Signal(syscall.SIGHUP)); err != nil {
		return err
	}
	var heap, goroutines float64
	if _, err := fmt.Fscanln(s.stdout, &heap, &goroutines); err != nil {
		return fmt.Errorf("reading the probe: %w", err)
	}
	v.memory, v.heap = append(v.memory, memory), append(v.heap, heap)
	v.goroutines, v.descriptors = append(v.goroutines, goroutines), append(v.descriptors, float64(descriptors))
	return nil
}
