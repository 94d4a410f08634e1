package server

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"reflect"
	"strconv"
	"strings"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"github.com/gorilla/websocket"

	"foundry/host/internal/access"
	"foundry/host/internal/event"
	"foundry/host/internal/run"
)

const (
	maxEventPage = 10_000
	// writeTimeout drops a reader that takes nothing. It loses no event, since it holds the cursor.
	writeTimeout = 10 * time.Second
	// keepAlive keeps proxies from closing a quiet stream, and finds readers that have gone.
	keepAlive = 15 * time.Second
	// recheckInterval is how soon a stream ends after its token does.
	recheckInterval = time.Second
)

func (s *Server) eventRoutes() {
	query := func(name, kind, description string) *huma.Param {
		return &huma.Param{Name: name, In: "query", Description: description, Schema: &huma.Schema{Type: kind}}
	}
	s.handleRaw(route{pattern: "GET /api/events", id: "listEvents", summary: "Read or follow the events", role: access.Read, owners: true, ticket: true}, rawDoc{
		description: "A websocket on upgrade, with an event to a message; server-sent events for Accept: text/event-stream; and else a page. " +
			"A websocket closes with 4401 when its token is bad or ends, 4410 when its cursor is gone, and 1001 when the server stops.",
		parameters: []*huma.Param{
			query("after", "string", `The sequence of the last event seen, or "latest". Last-Event-ID takes its place.`),
			query("runId", "string", ""), query("rootRunId", "string", "A run and all its subagents."), query("conversationId", "string", ""),
			query("category", "string", "Categories, joined by commas."),
			query("limit", "integer", "The size of a page, up to 10000."),
			query("ticket", "string", "A ticket in place of the Authorization header."),
		},
		response: reflect.TypeFor[event.Page](),
	}, s.events)
}

func (s *Server) eventQuery(r *http.Request, c access.Caller) (q event.Query, err error) {
	values := r.URL.Query()
	q = event.Query{RunID: values.Get("runId"), RootRunID: values.Get("rootRunId"), ConversationID: values.Get("conversationId"), Owner: c.Owner}
	for _, list := range values["category"] {
		q.Categories = append(q.Categories, strings.FieldsFunc(list, func(r rune) bool { return r == ',' })...)
	}
	if q.Limit, err = strconv.Atoi(cmp.Or(values.Get("limit"), "500")); err != nil || q.Limit < 1 {
		return q, run.Invalidf("limit is a number from 1 to %d", maxEventPage)
	}
	q.Limit = min(q.Limit, maxEventPage)
	after := cmp.Or(r.Header.Get("Last-Event-ID"), values.Get("after"), "0")
	if after == "latest" {
		q.After, err = s.Store.Head(r.Context())
	} else if q.After, err = strconv.ParseInt(after, 10, 64); err != nil || q.After < 0 {
		err = run.Invalidf(`the cursor is the sequence of an event, or "latest"`)
	}
	return q, err
}

func (s *Server) events(w http.ResponseWriter, r *http.Request, c access.Caller) error {
	q, err := s.eventQuery(r, c)
	if websocket.IsWebSocketUpgrade(r) {
		s.socket(w, r, func(ctx context.Context, out eventSink) error {
			if err != nil {
				return err // as a close code, since a browser cannot see a status
			}
			return s.stream(ctx, c, q, out, nil)
		})
		return nil
	}
	if err != nil {
		return err
	}
	// For a stream too, so that a cursor that is gone gets its status.
	first, err := s.Store.Events(r.Context(), q)
	if err != nil {
		return err
	}
	if !strings.Contains(r.Header.Get("Accept"), "text/event-stream") {
		writeJSON(w, http.StatusOK, first)
		return nil
	}
	if !s.enterStream() {
		return errShuttingDown
	}
	defer s.streams.Done()
	out := startSSE(w)
	if err := s.stream(r.Context(), c, q, out, nil); errors.Is(err, event.ErrGone) || errors.Is(err, access.ErrUnknownToken) {
		_ = out.frame("event: error\ndata: %s\n\n", event.Marshal(s.classify(r.Context(), err)))
	}
	return nil
}

// eventSink is a connection that events are written to, by one goroutine.
type eventSink interface {
	send(entries []*event.Entry) error
	ping() error
}

// stream sends events until the reader, its token or the server goes. Check, if not
// nil, is called now and then while there is nothing to send, and its error ends the stream.
func (s *Server) stream(ctx context.Context, c access.Caller, q event.Query, out eventSink, check func() error) error {
	recheck, ping := time.NewTicker(recheckInterval), time.NewTicker(keepAlive)
	defer recheck.Stop()
	defer ping.Stop()
	now := make(chan struct{})
	close(now)
	for reader, checkDue := s.Tail.Reader(q), false; ; {
		wake, closing := s.Store.Changed(), s.closed.Err() != nil
		entries, more, err := reader.Next(ctx)
		if len(entries) > 0 {
			err = out.send(entries)
		} else if err == nil && check != nil && checkDue {
			err, checkDue = check(), false
		}
		switch {
		case err != nil:
			return err
		case closing:
			return errShuttingDown
		case more:
			wake = now
		}
		select {
		case <-wake:
		case <-s.closed.Done():
		case <-ctx.Done():
			err = context.Cause(ctx)
		case <-recheck.C:
			err, checkDue = s.tokens.StillValid(ctx, c), true
		case <-ping.C:
			err = out.ping()
		}
		if err != nil {
			return err
		}
	}
}
