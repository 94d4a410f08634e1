// Package mcp speaks the Model Context Protocol both ways: a [Client] mounts a
// server's tools on agents, and an [Offer] serves Foundry's to a client. It is the
// only importer of the protocol's SDK.
package mcp

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"
	"unicode"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"foundry/host/internal/event"
	"foundry/host/internal/run"
	"foundry/sdk/api"
)

// Limits on what the other side sends.
const (
	maxMessageBytes = 32 << 20
	maxTools        = 1000
	maxListBytes    = 4 << 20
)

var errTooLarge = fmt.Errorf("it sent a message larger than %d MiB", maxMessageBytes>>20)

// lateError says that a server took too long, and which limit to raise.
type lateError string

func (e lateError) Error() string { return string(e) }

// handshakeVersion is the last version of the protocol that begins with initialize.
// It is tried first, since older servers exit on any other first request.
const handshakeVersion = "2025-11-25"

// Remote says how to reach a server: by running Command, or else at URL.
type Remote struct {
	// Name is the server's key in the config.
	Name string
	// Command is a program and its arguments.
	Command []string
	Dir     string
	// Env is the program's whole environment.
	Env     map[string]string
	URL     string
	Headers map[string]string
	// Zero timeouts mean the defaults.
	StartTimeout, CallTimeout time.Duration
	// Version is Foundry's own.
	Version string
}

// Client keeps one connection to a server, which it makes on first use and again
// after it is lost. It is safe for concurrent use.
type Client struct {
	remote Remote
	// turn is held while link is read or made. A caller can give up waiting for it.
	turn chan struct{}
	link *link

	closed   context.Context
	close    context.CancelFunc
	retiring sync.WaitGroup
}

// link is one session with the server.
type link struct {
	*sdk.ClientSession
	carrier carrier
	// lost is set once the session has ended or failed.
	lost atomic.Bool
}

// carrier is a process, or a connection over HTTP.
type carrier interface {
	transport() sdk.Transport
	// explain adds what it knows to a failure, which came in a call unless starting is set.
	explain(err error, starting bool) error
	stop()
}

// NewClient returns a client that has not connected yet.
func NewClient(r Remote) *Client {
	r.StartTimeout, r.CallTimeout = cmp.Or(r.StartTimeout, time.Minute), cmp.Or(r.CallTimeout, 2*time.Minute)
	c := &Client{remote: r, turn: make(chan struct{}, 1)}
	c.closed, c.close = context.WithCancel(context.Background())
	return c
}

// Close ends the session, and the server's processes.
func (c *Client) Close() {
	c.close()
	c.turn <- struct{}{}
	c.retire()
	<-c.turn
	c.retiring.Wait()
}

// retire ends the link once the calls on it have. The caller has the turn.
func (c *Client) retire() {
	if l := c.link; l != nil {
		c.link = nil
		c.retiring.Go(l.end)
	}
}

func (l *link) end() {
	_ = l.Close()
	l.carrier.stop()
}

func (c *Client) connected(ctx context.Context) (*link, error) {
	select {
	case c.turn <- struct{}{}:
		defer func() { <-c.turn }()
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
	if c.closed.Err() != nil {
		return nil, errors.New("the host is closing")
	}
	if c.link != nil && !c.link.lost.Load() {
		return c.link, nil
	}
	c.retire()
	ctx, cancel := context.WithTimeoutCause(ctx, c.remote.StartTimeout, c.errSlowStart())
	defer cancel()
	defer context.AfterFunc(c.closed, cancel)()
	var err error
	c.link, err = c.dial(ctx, handshakeVersion)
	if _, answered := errors.AsType[*jsonrpc.Error](err); answered {
		c.link, err = c.dial(ctx, "")
	}
	return c.link, err
}

func (c *Client) errSlowStart() error {
	return lateError(fmt.Sprintf("it did not answer within %s; check that it speaks MCP, or raise start_timeout", c.remote.StartTimeout))
}

func (c *Client) dial(ctx context.Context, version string) (l *link, err error) {
	l = &link{}
	if len(c.remote.Command) == 0 {
		l.carrier = newEndpoint(c.remote)
	} else if l.carrier, err = startProcess(c.remote); err != nil {
		return nil, err
	}
	// With no capabilities, a server cannot ask for a model, for roots or for the user.
	client := sdk.NewClient(&sdk.Implementation{Name: "foundry", Version: c.remote.Version}, &sdk.ClientOptions{Capabilities: &sdk.ClientCapabilities{}})
	if l.ClientSession, err = client.Connect(ctx, l.carrier.transport(), &sdk.ClientSessionOptions{ProtocolVersion: version}); err != nil {
		defer l.carrier.stop()
		return nil, l.explain(ctx, err, true)
	}
	go func() {
		_ = l.Wait()
		l.lost.Store(true)
	}()
	return l, nil
}

func (l *link) explain(ctx context.Context, err error, starting bool) error {
	if failed, ok := errors.AsType[*url.Error](err); ok {
		err = failed.Err // the address may hold a key
	}
	return l.carrier.explain(cmp.Or(context.Cause(ctx), err), starting)
}

// Tools lists the server's tools. What a server says of their effects is left out,
// so that none is run again after a crash on the server's word.
func (c *Client) Tools(ctx context.Context) ([]api.Tool, error) {
	l, err := c.connected(ctx)
	if err != nil {
		return nil, err
	}
	if offered := l.InitializeResult().Capabilities; offered != nil && offered.Tools == nil {
		return nil, errors.New("it has no tools, and Foundry uses neither prompts nor resources")
	}
	ctx, cancel := context.WithTimeoutCause(ctx, c.remote.StartTimeout, c.errSlowStart())
	defer cancel()
	var tools []api.Tool
	size := 0
	for t, err := range l.Tools(ctx, nil) {
		if err != nil {
			return nil, l.explain(ctx, err, true)
		}
		tool := api.Tool{Name: t.Name, Description: t.Description}
		if object, ok := t.InputSchema.(map[string]any); ok {
			tool.InputSchema = event.Marshal(object)
		}
		taken := slices.ContainsFunc(tools, func(other api.Tool) bool { return other.Name == t.Name })
		if taken || t.Name == "" || len(t.Name) > 128 || strings.ContainsFunc(t.Name, unicode.IsControl) {
			return nil, fmt.Errorf("its tool name %.60q is not valid or is used twice", t.Name)
		}
		if size += len(tool.Description) + len(tool.InputSchema); size > maxListBytes || len(tools) == maxTools {
			return nil, fmt.Errorf("it lists more than %d tools, or more than %d MiB of them", maxTools, maxListBytes>>20)
		}
		tools = append(tools, tool)
	}
	return tools, nil
}

// Open returns a run's session. All share the one connection.
func (c *Client) Open() run.Session { return session{c} }

type session struct{ *Client }

func (session) Close() {}

// Call sends a call again only if the server has turned it away unread.
func (s session) Call(ctx context.Context, call api.Call, host run.Host) (json.RawMessage, error) {
	for again := false; ; again = true {
		l, err := s.connected(ctx)
		if err != nil {
			return nil, fmt.Errorf("the MCP server %q is not available, so the call was not made: %w", s.remote.Name, err)
		}
		if err := host.Intend(ctx, fmt.Sprintf("call %s on the MCP server %s", call.Name, s.remote.Name)); err != nil {
			return nil, err
		}
		output, err := s.send(ctx, l, call)
		if !errors.Is(err, errSessionGone) || again {
			return output, err
		}
	}
}

func (c *Client) send(ctx context.Context, l *link, call api.Call) (json.RawMessage, error) {
	limit := c.remote.CallTimeout
	ctx, cancel := context.WithTimeoutCause(ctx, limit, lateError(fmt.Sprintf("it did not answer within %s; raise call_timeout under [mcp.%s]", limit, c.remote.Name)))
	defer cancel()
	ctx, refusal := watchRefusal(ctx)
	params := &sdk.CallToolParams{Name: call.Name}
	if len(call.Input) > 0 {
		params.Arguments = call.Input
	}
	result, err := l.CallTool(ctx, params)
	if err == nil {
		return readResult(result)
	}
	if refused := refusal(); refused != nil {
		if errors.Is(refused, errSessionGone) {
			l.lost.Store(true)
		}
		return nil, fmt.Errorf("the MCP server %q did not take the call: %w", c.remote.Name, refused)
	}
	switch answer, answered := answerIn(err); {
	case answered:
		return nil, fmt.Errorf("the MCP server %q answered with an error: %s", c.remote.Name, answer.Message)
	case ctx.Err() == nil && (answer == nil || answer.Code == codeClosing):
		l.lost.Store(true)
	}
	return nil, &run.Crash{Message: fmt.Sprintf("The call to the MCP server %q ended with its outcome unknown: %v.", c.remote.Name, l.explain(ctx, err, false))}
}

// answerIn returns the protocol's error in err, if it has one, and whether the server sent it.
func answerIn(err error) (answer *jsonrpc.Error, answered bool) {
	answer, ok := errors.AsType[*jsonrpc.Error](err)
	return answer, ok && answer.Code != codeClosing && answer.Code != codeUndelivered
}

// The codes of the errors that the SDK makes itself, though they look like a server's.
const (
	codeClosing     = -32004
	codeUndelivered = -32005
)
