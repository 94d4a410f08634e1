package wire

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"sync"
	"time"
)

const (
	// defaultTimeout allows for a model that loads, reads or reasons in silence.
	defaultTimeout = 5 * time.Minute
	// lingerTimeout is the wait for an error's body, or for the usage after a reply's last piece.
	lingerTimeout = 3 * time.Second
	// drainTimeout is the wait for a body's end, which frees the connection for the next request.
	drainTimeout = 50 * time.Millisecond

	maxErrorBytes = 64 << 10
	// maxStreamBytes counts framing too, which is some 300 bytes for each token.
	maxStreamBytes = 256 << 20
	maxRedirects   = 3

	maxIdleConnections = 256
)

var errStalled = errors.New("stalled")

// transport keeps a connection for each run at work. The default keeps two, and so
// most turns of a busy server would begin with a handshake.
var transport = sync.OnceValue(func() http.RoundTripper {
	t, ok := http.DefaultTransport.(*http.Transport)
	if !ok {
		return http.DefaultTransport // a program that embeds Foundry has wrapped it
	}
	t = t.Clone()
	t.MaxIdleConns, t.MaxIdleConnsPerHost = 0, maxIdleConnections
	return t
})

// attempt sends the request once and reads the reply into the draft.
func (c *Client) attempt(ctx context.Context, payload []byte, draft *Draft) error {
	e := &c.endpoint
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	stalled := func() bool { return errors.Is(context.Cause(ctx), errStalled) }

	req, err := http.NewRequestWithContext(ctx, http.MethodPost, e.BaseURL.JoinPath(c.protocol.Path).String(), bytes.NewReader(payload))
	if err != nil {
		return e.unreachable(err)
	}
	req.Header.Set("Content-Type", "application/json")
	req.Header.Set("User-Agent", "foundry")
	maps.Copy(req.Header, c.protocol.Header)
	for name, value := range e.Headers {
		req.Header.Set(name, value)
	}

	timer := time.AfterFunc(e.HeaderTimeout, func() { cancel(errStalled) })
	res, err := c.http.Do(req)
	timer.Stop()
	if err != nil {
		if stalled() {
			return e.timedOut("the server did not begin to answer within", e.HeaderTimeout, "header_timeout")
		}
		return e.unreachable(err)
	}
	defer res.Body.Close()

	body := &watchedBody{r: res.Body, timer: timer, idle: e.IdleTimeout, left: maxStreamBytes}
	if res.StatusCode/100 != 2 {
		body.endWithin(lingerTimeout)
		text, _ := io.ReadAll(io.LimitReader(body, maxErrorBytes)) // the status says enough when the body breaks off
		return e.refused(res, text)
	}
	if err := c.protocol.Decode(newStream(body), draft); err != nil {
		if stalled() {
			return e.timedOut("the server stopped in mid-reply, and sent nothing for", e.IdleTimeout, "idle_timeout")
		}
		return err
	}
	body.endWithin(drainTimeout)
	_, _ = io.CopyN(io.Discard, body, maxErrorBytes)
	return nil
}

// checkRedirect keeps the key and the conversation at the configured server.
func checkRedirect(req *http.Request, via []*http.Request) error {
	first := via[0]
	if len(via) > maxRedirects || req.Method != first.Method || req.URL.Scheme != first.URL.Scheme || req.URL.Host != first.URL.Host {
		return http.ErrUseLastResponse
	}
	return nil
}

// watchedBody bounds a body's size and its silences. Its timer, which cancels
// the request, runs only during a read, so a slow listener is not a stall.
type watchedBody struct {
	r        io.Reader
	timer    *time.Timer
	idle     time.Duration
	deadline time.Time
	left     int
}

// endWithin sets a deadline that further bytes do not put off.
func (b *watchedBody) endWithin(d time.Duration) { b.deadline = time.Now().Add(d) }

func (b *watchedBody) Read(p []byte) (int, error) {
	if b.left <= 0 {
		return 0, tooLarge("a reply", maxStreamBytes)
	}
	wait := b.idle
	if !b.deadline.IsZero() {
		wait = min(wait, time.Until(b.deadline))
	}
	if wait <= 0 {
		return 0, errStalled
	}
	b.timer.Reset(wait)
	n, err := b.r.Read(p)
	b.timer.Stop()
	b.left -= n
	return n, err
}

func (e *Endpoint) timedOut(what string, limit time.Duration, key string) *failure {
	return &failure{message: fmt.Sprint(what, " ", limit), transient: true, remedy: "if the model is only slow, raise " + e.Setting(key)}
}

// unreachable explains a request that got no response.
func (e *Endpoint) unreachable(err error) *failure {
	if inner, ok := errors.AsType[*url.Error](err); ok {
		err = inner.Err // the outer error quotes the whole URL
	}
	f := &failure{
		message:   fmt.Sprintf("cannot reach %s: %v", address(e.BaseURL), err),
		transient: true,
		remedy:    "check the network, and " + e.URLSetting(),
	}
	op, _ := errors.AsType[*net.OpError](err)
	dns, _ := errors.AsType[*net.DNSError](err)
	certificate, _ := errors.AsType[*tls.CertificateVerificationError](err)
	switch {
	case op != nil && op.Op == "dial" && !op.Timeout() && e.Loopback():
		f.message, f.transient = "nothing is listening at "+address(e.BaseURL), false
		f.remedy = "start the server"
		if e.Start != "" {
			f.remedy += " (" + e.Start + ")"
		}
		f.remedy += ", or correct " + e.URLSetting()
	case dns != nil && dns.IsNotFound:
		f.transient = false
	case certificate != nil:
		f.transient, f.remedy = false, "add the server's authority to the system's certificates, or correct "+e.URLSetting()
	case errors.Is(err, http.ErrSchemeMismatch):
		f.transient, f.remedy = false, "write http:// in "+e.URLSetting()
	}
	return f
}

// refused reads a response whose status is not a success.
func (e *Endpoint) refused(res *http.Response, body []byte) *failure {
	f := parseFailure(body)
	f.status, f.retryAfter = res.StatusCode, retryAfter(res.Header)
	if to, err := res.Location(); err == nil && res.StatusCode/100 == 3 {
		f.message = "the server redirects to " + address(to)
		f.remedy = "the key is not sent on, so if you trust that address, put its base in " + e.URLSetting()
	}
	return f
}

// retryAfter reads milliseconds, seconds or a date. It returns 0 for no advice.
func retryAfter(h http.Header) time.Duration {
	const longest = 10 * 365 * 24 * time.Hour
	number := func(name string, unit time.Duration) time.Duration {
		if n, err := strconv.ParseFloat(h.Get(name), 64); err == nil && n > 0 {
			return time.Duration(min(n*float64(unit), float64(longest)))
		}
		return 0
	}
	if d := number("Retry-After-Ms", time.Millisecond); d > 0 {
		return d
	}
	if at, err := http.ParseTime(h.Get("Retry-After")); err == nil {
		return max(0, time.Until(at))
	}
	return number("Retry-After", time.Second)
}
