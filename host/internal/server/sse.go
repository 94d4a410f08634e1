package server

import (
	"fmt"
	"net/http"
	"time"

	"foundry/host/internal/event"
	"foundry/sdk/api"
)

// sse writes server-sent events.
type sse struct {
	w       http.ResponseWriter
	control *http.ResponseController
}

func startSSE(w http.ResponseWriter) sse {
	w.Header().Set("Content-Type", "text/event-stream")
	w.Header().Set("X-Accel-Buffering", "no") // nginx would hold the events back
	out := sse{w, http.NewResponseController(w)}
	_ = out.ping() // sends the headers; a failure shows again at the next write
	return out
}

func (s sse) frame(format string, args ...any) error {
	_ = s.control.SetWriteDeadline(time.Now().Add(writeTimeout))
	defer func() { _ = s.control.SetWriteDeadline(time.Time{}) }()
	if _, err := fmt.Fprintf(s.w, format, args...); err != nil {
		return err
	}
	return s.control.Flush()
}

func (s sse) send(e api.Event) error {
	return s.frame("id: %d\ndata: %s\n\n", e.Sequence, event.Marshal(e))
}

func (s sse) ping() error { return s.frame(":\n\n") }
