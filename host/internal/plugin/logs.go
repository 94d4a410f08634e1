package plugin

import (
	"fmt"
	"strings"

	"foundry/host/internal/event"
)

// Limits on what one call logs and prints. The rest is dropped.
const (
	maxLogLines     = 1000
	maxLogBytes     = 256 << 10
	maxLogLineBytes = 16 << 10
	// captureEnds is how much is kept of each end of a stream. A panic is at the last.
	captureEnds = 32 << 10
)

type quota struct {
	lines, bytes int
	spent        bool
}

func (c *call) log(level string, message []byte) {
	if c.host == nil || c.logs.spent {
		return
	}
	text := c.quote(string(message[:min(len(message), maxLogLineBytes+secretMargin)]), maxLogLineBytes)
	c.logs.lines, c.logs.bytes = c.logs.lines+1, c.logs.bytes+len(text)
	if c.logs.spent = c.logs.lines > maxLogLines || c.logs.bytes > maxLogBytes; c.logs.spent {
		level, text = "warn", fmt.Sprintf("the rest of this call's log is dropped: a call may log %d lines and %d KiB", maxLogLines, maxLogBytes>>10)
	}
	c.host.Note(event.New(event.LogWritten, event.LogLine{Origin: c.origin, Level: level, Message: text}))
}

// logOutput turns what the guest printed into log events.
func (c *call) logOutput() {
	for i, stream := range []*capture{&c.stdout, &c.stderr} {
		if text := strings.TrimRight(stream.text(), "\n"); text != "" {
			c.log([]string{"stdout", "stderr"}[i], []byte(text))
		}
	}
}

// capture keeps the start and the end of a stream.
type capture struct {
	head, tail []byte
	dropped    int
}

func (w *capture) write(p []byte) {
	n := max(0, min(len(p), captureEnds-len(w.head)))
	w.head, p = append(w.head, p[:n]...), p[n:]
	if skip := len(p) - captureEnds; skip > 0 {
		w.dropped, w.tail, p = w.dropped+len(w.tail)+skip, w.tail[:0], p[skip:]
	}
	w.tail = append(w.tail, p...)
	if extra := len(w.tail) - captureEnds; extra > captureEnds {
		w.dropped, w.tail = w.dropped+extra, w.tail[:copy(w.tail, w.tail[extra:])]
	}
}

func (w *capture) text() string {
	if w.dropped == 0 {
		return string(w.head) + string(w.tail)
	}
	return fmt.Sprintf("%s\n[%d bytes left out]\n%s", w.head, w.dropped, w.tail)
}
