package guest

import (
	"fmt"
	"io"
	"os"
	"slices"
	"sync"
	"time"
)

// stream keeps the start and the end of what a job writes to a pipe.
type stream struct {
	pipe *os.File
	half int
	// settled is closed once all that was written before settle has been kept.
	settled chan struct{}

	mu         sync.Mutex
	head, tail []byte
	total      int64
}

func newStream(pipe *os.File, limit int) *stream {
	s := &stream{pipe: pipe, half: limit / 2, settled: make(chan struct{})}
	go s.read()
	return s
}

func (s *stream) read() {
	defer s.pipe.Close()
	_, err := io.Copy(s, s.pipe)
	if err == nil {
		close(s.settled)
		return
	}
	// Something that the job left running holds the pipe. Take what is in it now, and
	// then keep it open, since a closed one would kill the writer.
	_ = s.pipe.SetReadDeadline(time.Time{})
	_, _ = io.CopyN(s, s.pipe, unread(s.pipe))
	close(s.settled)
	_, _ = io.Copy(io.Discard, s.pipe)
}

func (s *stream) settle() {
	_ = s.pipe.SetReadDeadline(time.Now())
	<-s.settled
}

func (s *stream) Write(b []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.total += int64(len(b))
	n := min(len(b), s.half-len(s.head))
	s.head = append(s.head, b[:n]...)
	s.tail = append(s.tail, b[n:]...)
	if len(s.tail) > 2*s.half {
		s.tail = append(s.tail[:0], s.tail[len(s.tail)-s.half:]...)
	}
	return len(b), nil
}

// text returns what was kept, with a line in place of what was not.
func (s *stream) text() (text []byte, truncated bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	tail := s.tail[max(0, len(s.tail)-s.half):]
	var gap []byte
	if lost := s.total - int64(len(s.head)+len(tail)); lost > 0 {
		gap = fmt.Appendf(nil, "\n[%d bytes left out]\n", lost)
	}
	return slices.Concat(s.head, gap, tail), gap != nil
}
