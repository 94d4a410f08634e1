package mcp

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"mime"
	"net"
	"net/http"
	"sync/atomic"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
)

// endpoint carries a session over streamable HTTP.
type endpoint struct {
	remote Remote
	base   *http.Transport
	// refusal is why the latest request was turned away, if it was.
	refusal atomic.Pointer[error]
	// up is set while the latest request shows that waiting would change nothing.
	up atomic.Bool
}

// DownError says that a server at a URL did not answer, and may do so later.
type DownError struct{ Err error }

func (e *DownError) Error() string { return e.Err.Error() }
func (e *DownError) Unwrap() error { return e.Err }

// newEndpoint keeps an idle connection for less time than Node does, since a call that
// is sent as the server closes one has an unknown outcome.
func newEndpoint(r Remote) *endpoint {
	return &endpoint{remote: r, base: &http.Transport{Proxy: http.ProxyFromEnvironment, ForceAttemptHTTP2: true, MaxIdleConnsPerHost: 16, IdleConnTimeout: 4 * time.Second}}
}

// transport leaves redirects to the SDK, which follows none to another origin, so
// the headers go to the configured one alone.
func (e *endpoint) transport() sdk.Transport {
	return &sdk.StreamableClientTransport{Endpoint: e.remote.URL, HTTPClient: &http.Client{Transport: e}, DisableStandaloneSSE: true, MaxEventSize: maxMessageBytes}
}

func (e *endpoint) stop() { e.base.CloseIdleConnections() }

func (e *endpoint) explain(err error, starting bool) error {
	if refused := e.refusal.Load(); refused != nil && *refused != nil {
		err = &explained{*refused, err}
	}
	if starting && !e.up.Load() {
		return &DownError{err}
	}
	return err
}

// explained is an error with a better text.
type explained struct{ better, err error }

func (e *explained) Error() string { return e.better.Error() }
func (e *explained) Unwrap() error { return e.err }

func (e *endpoint) RoundTrip(req *http.Request) (*http.Response, error) {
	req = req.Clone(req.Context())
	for name, value := range e.remote.Headers {
		req.Header.Set(name, value)
	}
	res, err := e.base.RoundTrip(req)
	if req.Method == http.MethodPost {
		refused := refusalOf(req, res, err)
		e.refusal.Store(&refused)
		_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
		e.up.Store(untrusted || err == nil && res.StatusCode < http.StatusInternalServerError)
		if watched, ok := req.Context().Value(refusalKey{}).(*atomic.Pointer[error]); ok && req.Context().Err() == nil {
			watched.CompareAndSwap(nil, &refused)
		}
	}
	if err != nil {
		return nil, err
	}
	// The SDK bounds each event of a stream, and reads any other body whole.
	if mediaType, _, _ := mime.ParseMediaType(res.Header.Get("Content-Type")); mediaType != "text/event-stream" || res.StatusCode >= 300 {
		res.Body = &boundedBody{ReadCloser: res.Body}
	}
	return res, nil
}

type boundedBody struct {
	io.ReadCloser
	read int
}

func (b *boundedBody) Read(buffer []byte) (int, error) {
	n, err := b.ReadCloser.Read(buffer)
	if b.read += n; b.read > maxMessageBytes {
		return n, errTooLarge
	}
	return n, err
}

var errSessionGone = errors.New("it no longer knows the session")

// refusalOf returns why a request was certainly not acted on, or nil if it may have been.
func refusalOf(req *http.Request, res *http.Response, err error) error {
	if failed, ok := errors.AsType[*net.OpError](err); ok && failed.Op == "dial" {
		return fmt.Errorf("it cannot be reached (%w); check url, and that the server is running", failed)
	}
	if res == nil {
		return nil
	}
	switch status := res.StatusCode; {
	// The protocol says 404, and servers made from its examples say 400.
	case req.Header.Get("Mcp-Session-Id") != "" && (status == http.StatusNotFound || status == http.StatusBadRequest):
		return errSessionGone
	case status == http.StatusUnauthorized || status == http.StatusForbidden:
		return fmt.Errorf(`it answered %d %s; check its token, given as in headers = { Authorization = "Bearer ${TOKEN}" }`, status, http.StatusText(status))
	case status == http.StatusNotFound || status == http.StatusMethodNotAllowed:
		return fmt.Errorf("it answered %d %s; check that url is its endpoint for streamable HTTP, which often ends in /mcp", status, http.StatusText(status))
	default:
		return nil
	}
}

type refusalKey struct{}

// watchRefusal returns a context, and a way to learn why the first request that was
// made with it was turned away.
func watchRefusal(ctx context.Context) (context.Context, func() error) {
	watched := new(atomic.Pointer[error])
	return context.WithValue(ctx, refusalKey{}, watched), func() error {
		if refused := watched.Load(); refused != nil {
			return *refused
		}
		return nil
	}
}
