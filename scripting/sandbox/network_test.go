package sandbox

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
)

func TestAServiceIsReachedFromTheHost(t *testing.T) { conform(t, serviceIsReached) }

func serviceIsReached(t *testing.T, backend string) {
	b := open(t, Options{Backend: backend})
	b.needs("python3", "curl")
	page := strings.Repeat("0123456789", 300_000)
	if err := b.WriteFile("index.html", []byte(page)); err != nil {
		t.Fatal(err)
	}
	server := Command{Line: `python3 -m http.server --bind 127.0.0.1 "$PORT"`}
	p, err := b.Serve(t.Context(), server, 8000)
	if err != nil {
		t.Fatal(err)
	}
	// A client that never reads must not hold up the others.
	stalled, err := net.Dial("tcp", p.Addr())
	if err != nil {
		t.Fatal(err)
	}
	defer stalled.Close()
	fmt.Fprint(stalled, "GET / HTTP/1.0\r\n\r\n")
	var all sync.WaitGroup
	for range 4 {
		all.Go(func() {
			if got := get(t, "http://"+p.Addr()); got != page {
				t.Errorf("got %d bytes of %d", len(got), len(page))
			}
		})
	}
	all.Wait()
	if got := b.sh("curl -sS localhost:8000 | head -c 4"); got != "0123" {
		t.Errorf("from inside: %q", got)
	}
	if logs, running, err := p.Output(t.Context()); err != nil || !running || !strings.Contains(string(logs.Stderr), "GET / HTTP/1.1") {
		t.Errorf("its logs are %q, %v, %v", logs.Stderr, running, err)
	}
	_, err = b.Serve(t.Context(), server, 8000)
	wantError(t, err, "already listens on port 8000")
	open(t, Options{Backend: backend}).fails("curl -sS localhost:8000")

	if _, err := p.Stop(t.Context()); err != nil {
		t.Fatal(err)
	}
	if conn, err := net.Dial("tcp", p.Addr()); err == nil {
		conn.Close()
		t.Error("the port of a stopped service is open")
	}
	// This one answers only when the client has finished sending.
	again, err := b.Serve(t.Context(), Command{Line: `python3 -c '
import socket
s = socket.create_server(("0.0.0.0", 8000))
while True:
    with s.accept()[0] as c:
        c.sendall(c.makefile("rb").read().upper())'`}, 8000)
	if err != nil || again.Addr() != p.Addr() {
		t.Fatalf("restarted as %+v, %v; want it at %s", again, err, p.Addr())
	}
	conn, err := net.Dial("tcp", again.Addr())
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	fmt.Fprint(conn, "quiet")
	_ = conn.(*net.TCPConn).CloseWrite()
	if got, err := io.ReadAll(conn); err != nil || string(got) != "QUIET" {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestAServiceThatDoesNotListenSaysWhy(t *testing.T) {
	conform(t, func(t *testing.T, backend string) {
		b := open(t, Options{Backend: backend})
		_, err := b.Serve(t.Context(), Command{Line: "echo no such module >&2; exit 2"}, 8000)
		wantError(t, err, "exited with code 2 before it listened on port 8000; it wrote:\nno such module")
		_, err = b.Serve(t.Context(), Command{Line: "true"}, 80)
		wantError(t, err, "from 1024 to 65535")

		ctx, cancel := context.WithCancel(t.Context())
		failed := make(chan error)
		go func() {
			_, err := b.Serve(ctx, Command{Line: "echo on 3000; sleep 600"}, 8000)
			failed <- err
		}()
		eventually(t, "it runs", func() bool { return b.sleepers() == 1 })
		cancel()
		wantError(t, <-failed, "did not listen on port 8000")
		eventually(t, "it is gone", func() bool { return b.sleepers() == 0 })
	})
}

func TestOnlyGrantedTrafficGetsOut(t *testing.T) {
	conform(t, func(t *testing.T, backend string) {
		echo := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path == "/away" {
				http.Redirect(w, r, "http://other.test/", http.StatusFound)
				return
			}
			size, _ := io.Copy(io.Discard, r.Body)
			fmt.Fprintf(w, "%s %s %d", r.Method, r.URL, size)
		})
		plain, secure := httptest.NewServer(echo), httptest.NewTLSServer(echo)
		defer plain.Close()
		defer secure.Close()
		ungranted := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("the server that is not granted was reached") }))
		defer ungranted.Close()
		local, refused := plain.Listener.Addr().(*net.TCPAddr), errors.New("that is not granted")
		routes := map[string]string{"site.test:80": local.String(), "site.test:443": secure.Listener.Addr().String(), local.String(): local.String()}

		b := open(t, Options{Backend: backend, Network: Network{
			Check: func(_ context.Context, method, url string) error {
				if method == http.MethodDelete || !strings.HasPrefix(url, "http://site.test/") {
					return refused
				}
				return nil
			},
			Tunnel: func(_ context.Context, hostPort string) error {
				if hostPort != "site.test:443" && hostPort != local.String() {
					return refused
				}
				return nil
			},
			Dial: func(ctx context.Context, hostPort string) (net.Conn, error) {
				if routes[hostPort] == "" {
					t.Errorf("dialled %s", hostPort)
					return nil, refused
				}
				return new(net.Dialer).DialContext(ctx, "tcp", routes[hostPort])
			},
			HostPorts: []int{local.Port},
		}})
		b.needs("curl")
		for line, want := range map[string]string{
			"curl -sS 'http://site.test/a?b=c;d'":                                         "GET /a?b=c;d 0",
			"head -c 3000000 /dev/zero | curl -sSk --data-binary @- https://site.test/up": "POST /up 3000000",
			"curl -sS " + plain.URL + "/direct":                                           "GET /direct 0",
			"curl -sS -X DELETE http://site.test/":                                        refused.Error(),
			"curl -sSL http://site.test/away":                                             refused.Error(),
			"curl -sS --noproxy '' " + ungranted.URL:                                      refused.Error(),
			// More connections, one after another, than may be open at once.
			"curl -sS -H 'Connection: close' -w '\\n' 'http://site.test/[1-300]' | tail -1": "GET /300 0",
		} {
			if got := b.sh(line); got != want {
				t.Errorf("%s gives %q, want %q", line, got, want)
			}
		}
		b.fails("curl -sSk https://other.test/")
		b.fails("curl -sS " + ungranted.URL)

		closed := open(t, Options{Backend: backend})
		closed.fails("curl -sS " + ungranted.URL)
		closed.fails("curl -fsS --noproxy '' " + ungranted.URL)
		closed.fails("curl -fsS --noproxy '' --proxytunnel " + ungranted.URL)
	})
}
