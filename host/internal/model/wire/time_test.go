package wire

import (
	"bufio"
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"foundry/host/internal/loop"
)

const okHeader = "HTTP/1.1 200 OK\r\nConnection: close\r\n\r\n"

// step is what a server sends after a pause.
type step struct {
	pause time.Duration
	text  string
}

// generate runs a request, on synctest's clock, against a server in memory that
// takes the steps and then stays silent. It returns how long the request took.
func generate(ctx context.Context, e Endpoint, req loop.Request, steps ...step) (time.Duration, error) {
	e.BaseURL = &url.URL{Scheme: "http", Host: "127.0.0.1"}
	c := NewClient(e, Protocol{
		Encode: func(Prompt) Body { return Body{} },
		Decode: func(s *Stream, d *Draft) error {
			for data, err := range s.Events() {
				if err != nil || string(data) == Done {
					return err
				}
				d.AddText("x")
				if string(data) == `{"last":true}` {
					s.Finished()
				}
			}
			return nil
		},
	})
	c.http.Transport = &http.Transport{DialContext: func(context.Context, string, string) (net.Conn, error) {
		client, server := net.Pipe()
		go func() {
			defer server.Close()
			r, err := http.ReadRequest(bufio.NewReader(server))
			if err != nil {
				return
			}
			_, _ = io.Copy(io.Discard, r.Body)
			for _, s := range steps {
				time.Sleep(s.pause)
				_, _ = io.WriteString(server, s.text)
			}
			_, _ = io.Copy(io.Discard, server)
		}()
		return client, nil
	}}
	start := time.Now()
	_, err := c.Generate(ctx, req)
	took := time.Since(start)
	time.Sleep(time.Hour) // lets the server take its remaining steps
	return took, err
}

func TestSilenceIsBoundedAndALongStreamIsNot(t *testing.T) {
	const event, ping, s = "data: {}\n\n", ": ping\n", time.Second
	for name, c := range map[string]struct {
		steps []step
		took  time.Duration
		err   string
	}{
		"no header":                 {nil, 10 * s, "header_timeout"},
		"stall in mid-stream":       {[]step{{s, okHeader + event}}, 21 * s, "idle_timeout"},
		"slow, kept alive by bytes": {[]step{{9 * s, okHeader}, {19 * s, ping}, {19 * s, "data: {"}, {19 * s, "}\n\n"}, {19 * s, "data: [DONE]\n\n"}}, 85*s + drainTimeout, ""},
		"left open when finished":   {[]step{{0, okHeader + "data: {\"last\":true}\n\n"}, {2 * s, ping}, {2 * s, ping}}, lingerTimeout, ""},
		"error body that trickles":  {[]step{{0, "HTTP/1.1 400 Bad Request\r\n\r\nodd"}, {2 * s, " input"}, {2 * s, " again"}}, lingerTimeout, "HTTP 400: odd input"},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				took, err := generate(t.Context(), Endpoint{HeaderTimeout: 10 * s, IdleTimeout: 20 * s, MaxAttempts: 1}, loop.Request{}, c.steps...)
				if took != c.took || (err == nil) != (c.err == "") || err != nil && !strings.Contains(err.Error(), c.err) {
					t.Errorf("got %v after %v, want %q after %v", err, took, c.err, c.took)
				}
			})
		})
	}
}

func TestSlowListenerIsNotAStall(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		req := loop.Request{OnProgress: func(loop.Progress) { time.Sleep(time.Minute) }}
		if _, err := generate(t.Context(), Endpoint{IdleTimeout: time.Second, MaxAttempts: 1}, req, step{0, okHeader + "data: {}\n\n"}, step{0, "data: [DONE]\n\n"}); err != nil {
			t.Error(err)
		}
	})
}

func TestServerThatAlwaysFailsIsGivenUpWithinSeconds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		took, err := generate(t.Context(), Endpoint{}, loop.Request{}, step{0, "HTTP/1.1 503 Busy\r\nConnection: close\r\nContent-Length: 0\r\n\r\n"})
		if err == nil || !strings.Contains(err.Error(), "tried 4 times") || took < 2*time.Second || took > 3*time.Second {
			t.Errorf("got %v after %v", err, took)
		}
	})
}

func TestWaitForRetryAfterCanBeCancelled(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		took, err := generate(ctx, Endpoint{}, loop.Request{}, step{0, "HTTP/1.1 429 Busy\r\nConnection: close\r\nRetry-After: 50\r\nContent-Length: 0\r\n\r\n"})
		if !errors.Is(err, context.DeadlineExceeded) || took != time.Second {
			t.Errorf("got %v after %v", err, took)
		}
	})
}
