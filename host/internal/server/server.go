// Package server is the HTTP API. Each route states the role that it needs, and
// to a caller who is confined to an owner, all else does not exist.
package server

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"github.com/gorilla/websocket"

	"foundry/host/internal/access"
	"foundry/host/internal/app"
)

// Options say who may use a server.
type Options struct {
	// RootToken is an admin's. Empty means that there is none.
	RootToken string
	// RootHash takes its place where only the hash of the token is known.
	RootHash string
	// Authorize, if set, is asked about every request that bears no token of Foundry's.
	Authorize func(*http.Request) (access.Caller, error)
	// Remote says that the server is bound beyond loopback, and so may be addressed by any IP.
	Remote  bool
	Version string
	Log     *slog.Logger
}

// Server is an [http.Handler] over a service.
type Server struct {
	*app.Service
	opts   Options
	tokens access.Tokens
	mux    *http.ServeMux
	api    huma.API
	front  http.Handler
	// routes holds what each pattern of the mux needs.
	routes map[string]route

	// draining ends when no more runs are accepted, and closed when the streams end.
	draining, closed context.Context
	drain, close     context.CancelFunc
	streams          sync.WaitGroup
	// entering keeps a stream from being counted once the wait for them has begun.
	entering sync.Mutex
}

// New returns a server. It does not work on runs: see [app.Service.Work].
func New(service *app.Service, opts Options) *Server {
	s := &Server{Service: service, opts: opts, tokens: access.Tokens{Store: service.Store}, mux: http.NewServeMux(), routes: map[string]route{}}
	s.closed, s.close = context.WithCancel(context.Background())
	s.draining, s.drain = context.WithCancel(s.closed)
	s.api = newAPI(s.mux, opts.Version, service.Config.Server.BasePath)
	s.agentRoutes()
	s.instanceRoutes()
	s.conversationRoutes()
	s.guidanceRoutes()
	s.runRoutes()
	s.approvalRoutes()
	s.eventRoutes()
	s.tokenRoutes()
	s.chatRoutes()
	s.mcpRoutes()
	s.inspectorRoutes()
	s.scriptRoutes()
	s.replayRoutes()
	s.scheduleRoutes()
	s.webhookRoutes()
	s.lensRoutes()
	s.telemetryRoutes()
	s.metaRoutes()
	return s
}

// RefuseRuns makes the server answer 503 to new runs, as it begins to shut down.
func (s *Server) RefuseRuns() { s.drain() }

// enterStream counts a response that EndStreams waits for, unless that has begun.
func (s *Server) enterStream() bool {
	s.entering.Lock()
	defer s.entering.Unlock()
	if s.closed.Err() != nil {
		return false
	}
	s.streams.Add(1)
	return true
}

// EndStreams ends the responses that would go on for ever, and gives them a moment to
// send their last events. From then on every request gets 503.
func (s *Server) EndStreams() {
	s.entering.Lock()
	s.close()
	s.entering.Unlock()
	ended := make(chan struct{})
	go func() {
		s.streams.Wait()
		close(ended)
	}()
	select {
	case <-ended:
	case <-time.After(2 * time.Second): // a reader is stuck
	}
}

func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	x, r := beginExchange(w, r)
	defer s.logExchange(x, r)
	header := w.Header()
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("Cache-Control", "no-store")
	header.Set("Referrer-Policy", "no-referrer")
	header.Set("Content-Security-Policy", "default-src 'none'; frame-ancestors 'none'")
	if err := s.serve(x, r); err != nil {
		s.writeError(x, r, err)
	}
}

// serve checks a request from the outside in, and reads its body only once its caller is known.
func (s *Server) serve(w *exchange, r *http.Request) error {
	s.noteAddress(r)
	if err := s.checkHost(r); err != nil {
		return err
	}
	if preflight, err := s.checkOrigin(w, r); preflight || err != nil {
		return err
	}
	if s.closed.Err() != nil {
		return errShuttingDown
	}
	r, err := s.stripBasePath(r)
	if err != nil {
		return err
	}
	_, pattern := s.mux.Handler(r)
	rt, known := s.routes[pattern]
	if !known && !isAPI(r.URL.Path) && (r.Method == http.MethodGet || r.Method == http.MethodHead) {
		s.front.ServeHTTP(w, r)
		return nil
	}
	if !rt.public {
		caller, err := s.authenticate(r, rt)
		if errors.Is(err, access.ErrUnknownToken) && r.URL.Query().Has("ticket") && websocket.IsWebSocketUpgrade(r) {
			// A browser cannot see the status of a handshake, and would try again for ever.
			s.socket(w, r, func(context.Context, eventSink) error { return err })
			return nil
		}
		if err != nil {
			return err
		}
		if w.caller = caller.Name; !known {
			return s.noRoute(w, r)
		}
		if err := rt.permit(caller); err != nil {
			return err
		}
		r = r.WithContext(context.WithValue(r.Context(), callerKey{}, caller))
	}
	if !rt.ownBody {
		if err := checkBody(w, r, rt.maxBody()); err != nil {
			return err
		}
	}
	if rt.elsewhere != nil && r.Header.Get(forwardedHeader) == "" {
		if to, ok, err := rt.elsewhere(r); err != nil {
			return err
		} else if ok {
			return s.forward(w, r, to)
		}
	}
	s.mux.ServeHTTP(w, r)
	return nil
}

func isAPI(path string) bool {
	first, _, _ := strings.Cut(strings.TrimPrefix(path, "/"), "/")
	return first == "api" || first == "v1" || first == "health"
}

// stripBasePath also lets a bare /health through, for a probe that goes round the proxy.
func (s *Server) stripBasePath(r *http.Request) (*http.Request, error) {
	base := s.Config.Server.BasePath
	if base == "" || r.URL.Path == "/health" || r.URL.Path == "/health/live" {
		return r, nil
	}
	rest, ok := strings.CutPrefix(r.URL.Path+"/", base+"/")
	if !ok {
		return nil, fail(http.StatusNotFound, "Foundry is served under %s", base)
	}
	r = r.Clone(r.Context())
	r.URL.Path, r.URL.RawPath = "/"+strings.TrimSuffix(rest, "/"), ""
	return r, nil
}

func (s *Server) noRoute(w http.ResponseWriter, r *http.Request) error {
	var allowed []string
	for _, method := range []string{http.MethodGet, http.MethodPost, http.MethodPut, http.MethodPatch, http.MethodDelete} {
		if _, pattern := s.mux.Handler(&http.Request{Method: method, URL: r.URL, Host: r.Host}); pattern != "" && method != r.Method {
			allowed = append(allowed, method)
		}
	}
	if len(allowed) == 0 {
		return fail(http.StatusNotFound, "there is no such route; /api/openapi.json lists them")
	}
	w.Header().Set("Allow", strings.Join(allowed, ", "))
	return fail(http.StatusMethodNotAllowed, "this route takes %s", strings.Join(allowed, ", "))
}
