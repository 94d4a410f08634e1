package server

import (
	"errors"
	"net/http"
	"reflect"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"foundry/host/internal/access"
	"foundry/host/internal/event"
	"foundry/sdk/api"
)

const (
	ndjson         = "application/x-ndjson"
	prometheusText = "text/plain; version=0.0.4; charset=utf-8"
)

func (s *Server) telemetryRoutes() {
	s.handleRaw(route{pattern: "GET /api/metrics", id: "metrics", summary: "Get the metrics, for Prometheus", role: access.Read},
		rawDoc{response: reflect.TypeFor[string]()}, s.metrics)
	s.servedAs("/api/metrics", prometheusText)

	var filters []*huma.Param
	for _, name := range []string{"after", "runId", "rootRunId", "conversationId", "category"} {
		filters = append(filters, &huma.Param{Name: name, In: "query", Schema: &huma.Schema{Type: "string"}})
	}
	s.handleRaw(route{pattern: "GET /api/events.ndjson", id: "exportEvents", summary: "Download the events so far, one to a line", role: access.Read, owners: true},
		rawDoc{description: "The parameters are those of /api/events.", parameters: filters, response: reflect.TypeFor[api.Event]()}, s.exportEvents)
	s.servedAs("/api/events.ndjson", ndjson)
}

// servedAs corrects the document of a GET whose response is not JSON.
func (s *Server) servedAs(path, mediaType string) {
	response := s.api.OpenAPI().Paths[path].Get.Responses["200"]
	response.Content = map[string]*huma.MediaType{mediaType: response.Content["application/json"]}
}

func (s *Server) metrics(w http.ResponseWriter, r *http.Request, _ access.Caller) error {
	text, err := s.Metrics.Text(r.Context())
	if err == nil {
		w.Header().Set("Content-Type", prometheusText)
		_, _ = w.Write(text)
	}
	return err
}

var errCaughtUp = errors.New("the event is newer than the request")

func (s *Server) exportEvents(w http.ResponseWriter, r *http.Request, c access.Caller) error {
	q, err := s.eventQuery(r, c)
	if err != nil {
		return err
	}
	newest, err := s.Store.Head(r.Context())
	if err != nil {
		return err
	}
	w.Header().Set("Content-Type", ndjson)
	begun, control := false, http.NewResponseController(w)
	defer func() { _ = control.SetWriteDeadline(time.Time{}) }()
	err = event.Drain(r.Context(), s.Store, &q, func(e api.Event) error {
		if e.Sequence > newest {
			return errCaughtUp
		}
		begun = true
		_ = control.SetWriteDeadline(time.Now().Add(writeTimeout))
		_, err := w.Write(append(event.Marshal(e), '\n'))
		return err
	})
	switch {
	case errors.Is(err, errCaughtUp):
		return nil
	case err != nil && begun:
		panic(http.ErrAbortHandler) // so that half an export cannot pass for a whole one
	}
	return err
}
