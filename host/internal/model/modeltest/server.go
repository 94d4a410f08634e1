// Package modeltest is a fake OpenAI-compatible server on loopback, for tests.
// Every server fails its test on a request that a strict provider would refuse.
//
// It imports only the standard library, so it shares no code with the client
// that it checks.
package modeltest

import (
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"
)

// Server answers POST /v1/chat/completions until its test ends.
type Server struct {
	// URL is the base URL, which ends in /v1.
	URL string

	mu       sync.Mutex
	requests []Request
}

// Requests returns the requests so far, in order.
func (s *Server) Requests() []Request {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.requests)
}

// record returns the request's number, from 0.
func (s *Server) record(req Request) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.requests = append(s.requests, req)
	return len(s.requests) - 1
}

// Script starts a server that answers with the turns in order. The last repeats.
func Script(t testing.TB, turns ...Turn) *Server {
	t.Helper()
	if len(turns) == 0 {
		t.Fatal("modeltest: a script needs at least one turn")
	}
	return start(t, func(n int, _ Request) Response { return turns[min(n, len(turns)-1)].response() })
}

// Func starts a server that answers each request with what f returns. Requests
// that overlap call f concurrently.
func Func(t testing.TB, f func(Request) Turn) *Server {
	return start(t, func(_ int, req Request) Response { return f(req).response() })
}

// Raw starts a server that sends the responses in order, byte for byte. The last repeats.
func Raw(t testing.TB, responses ...Response) *Server {
	t.Helper()
	if len(responses) == 0 {
		t.Fatal("modeltest: a server needs at least one response")
	}
	return start(t, func(n int, _ Request) Response { return responses[min(n, len(responses)-1)] })
}

func start(t testing.TB, answer func(n int, req Request) Response) *Server {
	s := &Server{}
	mux := http.NewServeMux()
	mux.HandleFunc("POST /v1/chat/completions", func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		if err != nil {
			return // the client was cancelled or killed
		}
		req, err := parseRequest(body)
		req.Header = r.Header
		n := s.record(req)
		if err != nil {
			t.Errorf("modeltest: request %d: %v\n%.4000s", n+1, err, body)
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		answer(n, req).ServeHTTP(w, r)
	})
	srv := httptest.NewServer(mux)
	t.Cleanup(func() {
		srv.CloseClientConnections()
		srv.Close()
	})
	s.URL = srv.URL + "/v1"
	return s
}
