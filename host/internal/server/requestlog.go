package server

import (
	"bufio"
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"regexp"
	"time"

	"foundry/host/internal/ids"
)

const requestIDHeader = "X-Request-Id"

// plainID is what a proxy's or a client's id of a request must be like to be kept.
var plainID = regexp.MustCompile(`^[A-Za-z0-9_.:=-]{1,128}$`)

// exchange is a response, with what the log is to say of its request.
type exchange struct {
	http.ResponseWriter
	id     string
	began  time.Time
	status int
	// caller is the name of the token.
	caller string
}

type exchangeKey struct{}

// beginExchange gives a request its id.
func beginExchange(w http.ResponseWriter, r *http.Request) (*exchange, *http.Request) {
	x := &exchange{ResponseWriter: w, id: r.Header.Get(requestIDHeader), began: time.Now()}
	if !plainID.MatchString(x.id) {
		x.id = ids.New("req")
	}
	w.Header().Set(requestIDHeader, x.id)
	return x, r.WithContext(context.WithValue(r.Context(), exchangeKey{}, x))
}

// log returns the log for a request's context.
func (s *Server) log(ctx context.Context) *slog.Logger {
	if x, ok := ctx.Value(exchangeKey{}).(*exchange); ok {
		return s.opts.Log.With("request", x.id)
	}
	return s.opts.Log
}

// logExchange leaves out the query, which may hold a ticket. Reads, which probes and
// pages make all day, are for debugging.
func (s *Server) logExchange(x *exchange, r *http.Request) {
	level := slog.LevelInfo
	if r.Method == http.MethodGet || r.Method == http.MethodHead || r.Method == http.MethodOptions {
		level = slog.LevelDebug
	}
	if !s.opts.Log.Enabled(r.Context(), level) {
		return
	}
	s.opts.Log.Log(r.Context(), level, "request answered", "request", x.id,
		"method", fmt.Sprintf("%.16s", r.Method), "path", fmt.Sprintf("%.256s", r.URL.EscapedPath()),
		"status", cmp.Or(x.status, http.StatusOK), "durationMs", time.Since(x.began).Milliseconds(), "caller", x.caller)
}

func (x *exchange) WriteHeader(status int) {
	x.status = status
	x.ResponseWriter.WriteHeader(status)
}

// Unwrap serves [http.ResponseController].
func (x *exchange) Unwrap() http.ResponseWriter { return x.ResponseWriter }

// Hijack is for the websocket library, which does not unwrap.
func (x *exchange) Hijack() (net.Conn, *bufio.ReadWriter, error) {
	x.status = http.StatusSwitchingProtocols
	return http.NewResponseController(x.ResponseWriter).Hijack()
}
