package server_test

import (
	"bufio"
	"errors"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/gorilla/websocket"
)

// socket is a websocket to the events.
type socket struct {
	t *testing.T
	*websocket.Conn
}

// handshake returns the status, and a socket if that is 101.
func (c client) handshake(query string) (socket, int) {
	c.t.Helper()
	conn, res, err := websocket.DefaultDialer.Dial("ws"+strings.TrimPrefix(c.url, "http")+"/api/events?"+query, c.headers())
	if res == nil {
		c.t.Fatal(err)
	}
	defer res.Body.Close()
	if err == nil {
		check(c.t, conn.SetReadDeadline(time.Now().Add(patience)))
		c.t.Cleanup(func() { _ = conn.Close() })
	}
	return socket{c.t, conn}, res.StatusCode
}

func (c client) dial(query string) socket {
	c.t.Helper()
	s, status := c.handshake(query)
	if status != http.StatusSwitchingProtocols {
		c.t.Fatalf("the handshake got %d", status)
	}
	return s
}

func (s socket) next() doc {
	s.t.Helper()
	_, message, err := s.ReadMessage()
	check(s.t, err)
	return doc{s.t, string(message)}
}

// until returns the events up to and with the first of a type.
func (s socket) until(eventType string) (events []doc) {
	s.t.Helper()
	for len(events) == 0 || events[len(events)-1].at("type") != eventType {
		events = append(events, s.next())
	}
	return events
}

// closesWith reads to the end, and checks the close code.
func (s socket) closesWith(code int) {
	s.t.Helper()
	var err error
	for err == nil {
		_, _, err = s.ReadMessage()
	}
	if !websocket.IsCloseError(err, code) {
		s.t.Errorf("want the close code %d, got %v", code, err)
	}
}

// feed is a response of server-sent events.
type feed struct {
	t     *testing.T
	lines *bufio.Reader
	io.Closer
}

func (c client) listen(line string, body any) feed {
	c.t.Helper()
	res, err := httpClient.Do(c.with("Accept", "text/event-stream").request(line, body))
	check(c.t, err)
	c.t.Cleanup(func() { _ = res.Body.Close() })
	if res.Header.Get("Content-Type") != "text/event-stream" {
		text, _ := io.ReadAll(res.Body)
		c.t.Fatalf("want a stream from %s: %d %s", line, res.StatusCode, text)
	}
	return feed{c.t, bufio.NewReader(res.Body), res.Body}
}

// next returns an event's id and data. The data is empty at the end.
func (f feed) next() (id string, data doc) {
	f.t.Helper()
	for {
		line, err := f.lines.ReadString('\n')
		if errors.Is(err, io.EOF) {
			return "", doc{t: f.t}
		}
		check(f.t, err)
		switch name, value, _ := strings.Cut(strings.TrimSuffix(line, "\n"), ": "); name {
		case "id":
			id = value
		case "data":
			return id, doc{f.t, value}
		}
	}
}

func (f feed) rest() (all []doc) {
	f.t.Helper()
	for _, data := f.next(); data.text != ""; _, data = f.next() {
		all = append(all, data)
	}
	return all
}
