package grant

import (
	"context"
	"crypto/x509"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"strconv"
	"sync"
	"testing"

	"foundry/sdk/api"
)

// internet is a Network whose every name and address leads to two servers on
// loopback: port 443 to one with TLS, for *.example.com, and the rest to the other.
type internet struct {
	*Network
	t *testing.T

	mu       sync.Mutex
	names    map[string][]string // any other name is public
	lookups  []string
	dials    []string
	received []received
}

type received struct {
	*http.Request
	body string
}

// newInternet answers with handler, or with a redirect if the query has "to".
func newInternet(t *testing.T, handler http.HandlerFunc, granted ...string) *internet {
	in := &internet{t: t, names: map[string][]string{}}
	serve := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		in.mu.Lock()
		in.received = append(in.received, received{r, string(body)})
		in.mu.Unlock()
		if query := r.URL.Query(); query.Has("to") {
			code, err := strconv.Atoi(query.Get("code"))
			if err != nil {
				code = http.StatusTemporaryRedirect
			}
			w.Header().Set("Location", query.Get("to"))
			w.WriteHeader(code)
		} else if handler != nil {
			handler(w, r)
		}
	})
	plain, secure := httptest.NewServer(serve), httptest.NewUnstartedServer(serve)
	secure.EnableHTTP2 = true
	secure.Config.ErrorLog = log.New(io.Discard, "", 0)
	secure.StartTLS()
	in.Network = &Network{Rules: rules(granted...), Resolve: in.resolve, roots: x509.NewCertPool()}
	in.roots.AddCert(secure.Certificate())
	in.Dial = func(ctx context.Context, addr netip.AddrPort) (net.Conn, error) {
		in.mu.Lock()
		in.dials = append(in.dials, addr.String())
		in.mu.Unlock()
		server := plain
		if addr.Port() == 443 {
			server = secure
		}
		return new(net.Dialer).DialContext(ctx, "tcp", server.Listener.Addr().String())
	}
	t.Cleanup(func() {
		in.Close()
		plain.Close()
		secure.Close()
	})
	return in
}

func (in *internet) resolve(_ context.Context, name string) ([]netip.Addr, error) {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.lookups = append(in.lookups, name)
	texts, ok := in.names[name]
	if !ok {
		texts = []string{"203.0.113.1"}
	}
	var addrs []netip.Addr
	for _, text := range texts {
		addrs = append(addrs, netip.MustParseAddr(text))
	}
	return addrs, nil
}

func (in *internet) get(url string) error {
	return in.try(api.HTTPRequest{URL: url})
}

func (in *internet) try(req api.HTTPRequest) error {
	_, err := in.Do(in.t.Context(), req, Gate{})
	return err
}

func (in *internet) answer(req api.HTTPRequest) api.HTTPResponse {
	in.t.Helper()
	resp, err := in.Do(in.t.Context(), req, Gate{})
	must(in.t, err)
	return resp
}

// arrives makes a request and returns its last hop as the server saw it.
func (in *internet) arrives(req api.HTTPRequest) received {
	in.t.Helper()
	in.answer(req)
	in.mu.Lock()
	defer in.mu.Unlock()
	return in.received[len(in.received)-1]
}

func headers(pairs ...string) map[string][]string {
	h := map[string][]string{}
	for i := 0; i < len(pairs); i += 2 {
		h[pairs[i]] = []string{pairs[i+1]}
	}
	return h
}
