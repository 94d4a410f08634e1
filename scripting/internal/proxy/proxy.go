// Package proxy is the HTTP proxy that holds a browser or a sandbox to its grants.
// It decides nothing itself, and imports only the standard library.
package proxy

import (
	"bufio"
	"context"
	"errors"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
)

// Quiet is for a server or a forwarder, which would otherwise log to the user's terminal.
var Quiet = log.New(io.Discard, "", 0)

// Proxy is the handler of a forward proxy.
type Proxy struct {
	// Check decides a request that the proxy can read, and Transport sends it.
	Check     func(ctx context.Context, method, url string) error
	Transport http.RoundTripper
	// Tunnel decides a CONNECT, and Dial connects it.
	Tunnel func(ctx context.Context, hostPort string) error
	Dial   func(ctx context.Context, hostPort string) (net.Conn, error)
	// Intercept, if set, is given a CONNECT that Tunnel refuses, in place of Fail. It
	// can [Accept] the connection, and serve the requests inside it.
	Intercept http.HandlerFunc
	// Fail answers a request that was refused, with 403, or that got no answer, with 502.
	Fail func(w http.ResponseWriter, r *http.Request, status int, err error)
}

func (p *Proxy) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	switch {
	case r.Method == http.MethodConnect:
		p.connect(w, r)
	case r.URL.Scheme == "http" || r.URL.Scheme == "https":
		p.forward(w, r)
	default:
		p.Fail(w, r, http.StatusForbidden, errors.New("this is a proxy, for http and https addresses"))
	}
}

func (p *Proxy) forward(w http.ResponseWriter, r *http.Request) {
	methods := []string{r.Method}
	if r.Header.Get("Upgrade") != "" {
		methods = append(methods, http.MethodPost) // what follows can write
	}
	for _, method := range methods {
		if err := p.Check(r.Context(), method, r.URL.String()); err != nil {
			p.Fail(w, r, http.StatusForbidden, err)
			return
		}
	}
	w.Header()["Content-Type"] = nil // the server would guess one
	forwarder := httputil.ReverseProxy{
		// The query is put back because the forwarder drops what it cannot parse.
		Rewrite:   func(r *httputil.ProxyRequest) { r.Out.URL.RawQuery = r.In.URL.RawQuery },
		Transport: p.Transport, FlushInterval: -1, ErrorLog: Quiet,
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, err error) { p.Fail(w, r, http.StatusBadGateway, err) },
	}
	forwarder.ServeHTTP(w, r)
}

func (p *Proxy) connect(w http.ResponseWriter, r *http.Request) {
	if err := p.Tunnel(r.Context(), r.URL.Host); err != nil {
		if p.Intercept != nil {
			p.Intercept(w, r)
		} else {
			p.Fail(w, r, http.StatusForbidden, err)
		}
		return
	}
	far, err := p.Dial(r.Context(), r.URL.Host)
	if err != nil {
		p.Fail(w, r, http.StatusBadGateway, err)
		return
	}
	defer far.Close()
	if near, err := Accept(w); err == nil {
		Join(r.Context(), near, far)
	}
}

// Conn is a connection of which some has been read ahead.
type Conn struct {
	net.Conn
	Ahead *bufio.Reader
}

func (c *Conn) Read(b []byte) (int, error) { return c.Ahead.Read(b) }

// Accept answers a CONNECT, and takes over its connection.
func Accept(w http.ResponseWriter) (*Conn, error) {
	conn, buffer, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return nil, err
	}
	_, _ = io.WriteString(conn, "HTTP/1.1 200 OK\r\n\r\n")
	return &Conn{conn, bufio.NewReader(io.MultiReader(io.LimitReader(buffer, int64(buffer.Reader.Buffered())), conn))}, nil
}

// Join copies between two connections until either or ctx ends, and closes both.
func Join(ctx context.Context, near, far net.Conn) {
	defer near.Close()
	defer context.AfterFunc(ctx, func() { near.Close() })()
	go func() {
		defer far.Close()
		_, _ = io.Copy(far, near)
	}()
	_, _ = io.Copy(near, far)
}

// Listener lets a server take connections that come from no socket.
type Listener struct {
	conns chan net.Conn
	life  context.Context
	end   context.CancelFunc
}

// NewListener returns a listener that is closed when ctx ends.
func NewListener(ctx context.Context) *Listener {
	l := &Listener{conns: make(chan net.Conn)}
	l.life, l.end = context.WithCancel(ctx)
	return l
}

// Hand gives a connection to the server, or closes it if the listener is closed.
func (l *Listener) Hand(conn net.Conn) {
	select {
	case l.conns <- conn:
	case <-l.life.Done():
		conn.Close()
	}
}

// Accept waits for [Listener.Hand].
func (l *Listener) Accept() (net.Conn, error) {
	select {
	case conn := <-l.conns:
		return conn, nil
	case <-l.life.Done():
		return nil, net.ErrClosed
	}
}

// Close ends Accept.
func (l *Listener) Close() error {
	l.end()
	return nil
}

// Addr returns a stand-in.
func (*Listener) Addr() net.Addr { return &net.TCPAddr{} }
