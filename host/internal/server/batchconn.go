package server

import (
	"bufio"
	"cmp"
	"net"
	"net/http"
	"sync"
	"time"
)

// batchConn lets the messages of one commit leave in one system call, where the
// websocket library would make one for each.
type batchConn struct {
	net.Conn

	// mu is for the goroutine that reads, which answers pings.
	mu       sync.Mutex
	out      *bufio.Writer
	deadline time.Time
	holding  bool
}

// together holds back what write writes until it returns, or the buffer is full.
func (c *batchConn) together(write func() error) error {
	c.mu.Lock()
	c.holding = true
	c.mu.Unlock()
	err := write()
	c.mu.Lock()
	defer c.mu.Unlock()
	c.holding = false
	return cmp.Or(c.out.Flush(), err)
}

func (c *batchConn) Write(p []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	n, err := c.out.Write(p)
	if err == nil && !c.holding {
		err = c.out.Flush()
	}
	return n, err
}

// SetWriteDeadline applies to the writes that follow, and not to one that is under way.
func (c *batchConn) SetWriteDeadline(t time.Time) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.deadline = t
	return nil
}

// timedWriter is the far side of a [batchConn]'s buffer.
type timedWriter struct{ *batchConn }

func (w timedWriter) Write(p []byte) (int, error) {
	_ = w.Conn.SetWriteDeadline(w.deadline)
	return w.Conn.Write(p)
}

// batchHijacker gives up its connection as a [batchConn].
type batchHijacker struct{ http.ResponseWriter }

func (h batchHijacker) Hijack() (net.Conn, *bufio.ReadWriter, error) {
	conn, buffers, err := http.NewResponseController(h.ResponseWriter).Hijack()
	if err != nil {
		return nil, nil, err
	}
	c := &batchConn{Conn: conn}
	c.out = bufio.NewWriterSize(timedWriter{c}, 16<<10)
	return c, buffers, nil
}
