package server

import (
	"fmt"
	"net/http"
	"time"

	"foundry/host/internal/event"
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

const eventFrame = "id: %d\ndata: %s\n\n"

// hold writes a frame that may wait for the next.
func (s sse) hold(format string, args ...any) error {
	_ = s.control.SetWriteDeadline(time.Now().Add(writeTimeout))
	_, err := fmt.Fprintf(s.w, format, args...)
	return err
}

func (s sse) frame(format string, args ...any) error {
	defer func() { _ = s.control.SetWriteDeadline(time.Time{}) }()
	if err := s.hold(format, args...); err != nil {
		return err
	}
	return s.control.Flush()
}

func (s sse) send(entries []*event.Entry) error {
	last := len(entries) - 1
	for _, e := range entries[:last] {
		if err := s.hold(eventFrame, e.Sequence, e.JSON()); err != nil {
			return err
		}
	}
	return s.frame(eventFrame, entries[last].Sequence, entries[last].JSON())
}

func (s sse) ping() error { return s.frame(":\n\n") }
