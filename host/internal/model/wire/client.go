// Package wire is what the provider clients share: the transport, the stream
// reader, retries, errors with remedies, and the repairs that make a history,
// a tool's name and its schema acceptable to every provider.
//
// It imports only loop, the wire types and the standard library.
package wire

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"net/http"
	"regexp"
	"sync/atomic"
	"time"

	"foundry/host/internal/loop"
	"foundry/host/internal/wait"
)

const (
	defaultAttempts = 4
	firstBackoff    = 400 * time.Millisecond
	maxBackoff      = 20 * time.Second
	maxRetryAfter   = time.Minute
)

// Body is the top level of a request's JSON.
type Body = map[string]any

// Protocol is one provider's API.
type Protocol struct {
	// Path follows the endpoint's base URL.
	Path string
	// Header carries the key.
	Header http.Header
	Encode func(Prompt) Body
	// Decode reads one reply into the draft. It returns nil only for a whole reply.
	Decode      func(*Stream, *Draft) error
	Adaptations []Adaptation
}

// Adaptation changes a request that a server has refused, with 400 or 422, for
// its form. Each is tried once a request, and does not count as an attempt.
type Adaptation struct {
	// When matches the body of the refusal.
	When *regexp.Regexp
	// Apply reports whether it changed anything.
	Apply func(Body) bool
	// Warning tells the user of a change that affects the answer.
	Warning string
	// Transient keeps a change that worked from being made to later requests.
	Transient bool
}

// Omit returns an adaptation that leaves out a field when a refusal names it.
func Omit(field, warning string) Adaptation {
	return Adaptation{When: regexp.MustCompile(regexp.QuoteMeta(field)), Warning: warning, Apply: func(body Body) bool {
		_, sent := body[field]
		delete(body, field)
		return sent
	}}
}

// Client is a [loop.Model] that speaks a protocol to an endpoint.
type Client struct {
	// Sleep waits between attempts. Tests replace it.
	Sleep func(context.Context, time.Duration) error

	endpoint Endpoint
	protocol Protocol
	http     *http.Client
	schemas  schemaCache
	// learned has a bit for each adaptation that this server has needed.
	learned atomic.Uint32
}

// NewClient returns a client. It does not use the network.
func NewClient(e Endpoint, p Protocol) *Client {
	e.MaxAttempts = cmp.Or(e.MaxAttempts, defaultAttempts)
	e.HeaderTimeout = cmp.Or(e.HeaderTimeout, defaultTimeout)
	e.IdleTimeout = cmp.Or(e.IdleTimeout, defaultTimeout)
	return &Client{Sleep: sleep, endpoint: e, protocol: p, http: &http.Client{Transport: transport(), CheckRedirect: checkRedirect}}
}

// Generate implements [loop.Model].
func (c *Client) Generate(ctx context.Context, req loop.Request) (loop.Reply, error) {
	e := &c.endpoint
	prompt, err := newPrompt(req, e.Origin, &c.schemas)
	if err != nil {
		return loop.Reply{}, err
	}
	estimate := prompt.estimateTokens()
	if e.ContextWindow > 0 && estimate > e.ContextWindow {
		return loop.Reply{}, fmt.Errorf("model %s: %w: it has about %d tokens, and context_window is %d; %s", e.label(), loop.ErrContextOverflow, estimate, e.ContextWindow, e.overflowRemedy())
	}
	draft, err := c.obtain(ctx, req, prompt)
	if err != nil {
		return loop.Reply{}, err
	}
	reply := draft.reply(e.Origin)
	c.warn(req, reply, estimate)
	return reply, nil
}

// obtain is the one layer of retries.
func (c *Client) obtain(ctx context.Context, req loop.Request, prompt Prompt) (*Draft, error) {
	body := c.protocol.Encode(prompt)
	maps.Copy(body, c.endpoint.ExtraBody)
	adapted := c.learned.Load()
	for i, a := range c.protocol.Adaptations {
		if adapted&(1<<i) != 0 {
			a.Apply(body)
		}
	}
	for attempt, again := 1, false; ; again = true {
		if again && req.MayRetry != nil {
			if err := req.MayRetry(); err != nil {
				return nil, err
			}
		}
		payload, err := json.Marshal(body)
		if err != nil {
			return nil, fmt.Errorf("model %s: encoding the request: %w", c.endpoint.label(), err)
		}
		draft := &Draft{req: req, names: prompt.names}
		err = c.attempt(ctx, payload, draft)
		if err == nil {
			c.learn(req, adapted)
			return draft, nil
		}
		if cause := context.Cause(ctx); cause != nil {
			return nil, cause
		}
		var f *failure
		if !errors.As(err, &f) {
			f = &failure{message: "the connection broke before the reply was complete: " + err.Error(), transient: true}
		}
		if c.adapt(f, body, &adapted) {
			continue
		}
		if f.says(noImagesWords) && prompt.hasImages() && !userSentImage(req) {
			// Else one image from a tool would end the conversation for good.
			req.Report(loop.Progress{Kind: loop.ProgressWarning, Text: "the model takes no images, so it is told that they were left out"})
			return c.obtain(ctx, req, prompt.withoutImages())
		}
		remedy, retry := c.endpoint.diagnose(f, prompt)
		if !retry || attempt >= c.endpoint.MaxAttempts {
			return nil, c.endpoint.explain(f, attempt, remedy)
		}
		delay := max(f.retryAfter, backoff(attempt))
		req.Report(loop.Progress{Kind: loop.ProgressRetry, Text: c.endpoint.describe(f), Attempt: attempt, Delay: delay})
		if err := c.Sleep(ctx, delay); err != nil {
			return nil, err
		}
		attempt++
	}
}

// adapt applies the first adaptation that answers the refusal and is not yet in adapted.
func (c *Client) adapt(f *failure, body Body, adapted *uint32) bool {
	if f.inStream || f.overflow() || f.status != http.StatusBadRequest && f.status != http.StatusUnprocessableEntity {
		return false
	}
	for i, a := range c.protocol.Adaptations {
		if *adapted&(1<<i) == 0 && a.When.MatchString(f.raw) && a.Apply(body) {
			*adapted |= 1 << i
			return true
		}
	}
	return false
}

func (c *Client) learn(req loop.Request, adapted uint32) {
	for i, a := range c.protocol.Adaptations {
		bit := uint32(1) << i
		if adapted&bit == 0 || !a.Transient && c.learned.Or(bit)&bit != 0 {
			continue
		}
		if a.Warning != "" {
			req.Report(loop.Progress{Kind: loop.ProgressWarning, Text: a.Warning})
		}
	}
}

// minCheckedPrompt is the size under which no server's window is too small.
const minCheckedPrompt = 2048

func (c *Client) warn(req loop.Request, reply loop.Reply, estimate int) {
	warn := func(format string, args ...any) {
		req.Report(loop.Progress{Kind: loop.ProgressWarning, Text: fmt.Sprintf(format, args...)})
	}
	switch answer, empty := len(reply.Message.Calls) == 0, len(reply.Message.Content) == 0; {
	case answer && !empty && reply.Truncated:
		warn("the answer was cut short by the model's output limit; raise %s", c.endpoint.Setting("max_output_tokens"))
	case answer && empty && !reply.Truncated:
		warn("the model's answer is empty")
	}
	if u := reply.Usage; u != nil && estimate > minCheckedPrompt && u.InputTokens > 0 && u.InputTokens < int64(estimate/2) {
		warn("the server read %d tokens of a prompt of about %d, so it has probably dropped the start; %s", u.InputTokens, estimate, c.endpoint.overflowRemedy())
	}
}

// backoff doubles with each attempt, less some jitter so that runs that failed together do not retry together.
func backoff(attempt int) time.Duration {
	d := min(firstBackoff<<min(attempt-1, 10), maxBackoff)
	return d - rand.N(d/4)
}

func sleep(ctx context.Context, d time.Duration) error {
	if !wait.For(ctx, d) {
		return context.Cause(ctx)
	}
	return nil
}
