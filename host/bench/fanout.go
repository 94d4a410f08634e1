package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"sync"
	"time"

	"github.com/gorilla/websocket"

	"foundry/sdk/api"
)

const (
	listeners = 100
	// runInterval paces the runs that make the events.
	runInterval = 50 * time.Millisecond
)

type arrival struct {
	sequence int64
	at       time.Time
}

// fanOut times events from their timestamps, which are taken before their commits, so
// each figure includes the commit and is an upper bound.
func fanOut(ctx context.Context, l *lab, r *report) error {
	s, err := l.serve(ctx, "")
	if err != nil {
		return err
	}
	defer s.stop()
	if err := s.fill(ctx, runsAtOnce, 1); err != nil {
		return err
	}
	_, head, err := s.events(ctx, "latest")
	if err != nil {
		return err
	}
	heard, failures := make([][]arrival, listeners), make([]error, listeners)
	var listening sync.WaitGroup
	for i := range listeners {
		socket, err := s.subscribe(ctx, head)
		if err != nil {
			return err
		}
		defer socket.Close()
		defer context.AfterFunc(ctx, func() { socket.Close() })()
		listening.Go(func() { heard[i], failures[i] = hear(socket, l.pacedRuns) })
	}
	pace := time.NewTicker(runInterval)
	defer pace.Stop()
	began := time.Now()
	if _, err := together(ctx, times(l.pacedRuns), func(ctx context.Context) error {
		<-pace.C
		return perform(ctx, s, 1)
	}); err != nil {
		return err
	}
	listening.Wait()
	took := time.Since(began)
	events, _, err := s.events(ctx, head)
	if err != nil {
		return err
	}

	var each sample
	last := make(sample, len(events))
	for i, arrivals := range heard {
		if failures[i] != nil || len(arrivals) != len(events) {
			return errors.Join(fmt.Errorf("a client got %d of %d events", len(arrivals), len(events)), failures[i])
		}
		for n, e := range events {
			if arrivals[n].sequence != e.Sequence {
				return fmt.Errorf("a client got event %d in place of %d", arrivals[n].sequence, e.Sequence)
			}
			delay := milliseconds(arrivals[n].at.Sub(e.Timestamp))
			each, last[n] = append(each, delay), max(last[n], delay)
		}
	}
	r.say("%s events, at %.0f a second.", count(len(events)), float64(len(events))/took.Seconds())
	r.table("Until it reaches", "Median", "99th percentile", "Worst")
	row := func(title string, delays sample) {
		r.row(title, figure(delays.median())+" ms", figure(delays.percentile(99))+" ms", figure(delays.percentile(100))+" ms")
	}
	row("A client", each)
	row(fmt.Sprintf("The last of %d", listeners), last)
	r.verdict(fmt.Sprintf("An event, from commit to %d websocket clients", listeners), "Under 20 ms at the 99th percentile",
		figure(last.percentile(99))+" ms", last.percentile(99) < 20)
	return nil
}

// events returns a page of the events after a cursor, and the next cursor.
func (s *server) events(ctx context.Context, after string) ([]api.Event, string, error) {
	page, err := request[struct {
		Events []api.Event
		Next   int64
	}](ctx, s, "/api/events?limit=10000&after="+after, nil)
	return page.Events, strconv.FormatInt(page.Next, 10), err
}

func (s *server) subscribe(ctx context.Context, after string) (*websocket.Conn, error) {
	var direct websocket.Dialer
	socket, resp, err := direct.DialContext(ctx, "ws://"+s.addr+"/api/events?after="+after, http.Header{"Authorization": {"Bearer " + token}})
	if resp != nil {
		resp.Body.Close()
	}
	return socket, err
}

// hear notes when each event comes, until so many runs have completed. It decodes only
// the sequence, since the clients share the server's processor.
func hear(socket *websocket.Conn, runs int) (heard []arrival, err error) {
	var message bytes.Buffer
	for runs > 0 {
		_, frame, err := socket.NextReader()
		if err != nil {
			return heard, err
		}
		message.Reset()
		if _, err := message.ReadFrom(frame); err != nil {
			return heard, err
		}
		a := arrival{at: time.Now()}
		_, rest, _ := bytes.Cut(message.Bytes(), []byte(`"sequence":`))
		digits, _, _ := bytes.Cut(rest, []byte(","))
		if a.sequence, err = strconv.ParseInt(string(digits), 10, 64); err != nil {
			return heard, err
		}
		if heard = append(heard, a); bytes.Contains(message.Bytes(), []byte(`"type":"run.completed"`)) {
			runs--
		}
	}
	return heard, nil
}
