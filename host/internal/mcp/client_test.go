package mcp_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"foundry/host/internal/mcp"
	"foundry/host/internal/run"
	"foundry/sdk/api"
)

// TestMain lets the test binary be a server on its standard streams.
func TestMain(m *testing.M) {
	switch os.Getenv("BE") {
	case "server":
		fmt.Println("Starting up...\n{\"level\": \"info\"}")
		fmt.Println(`{"level": "debug", "received": {"jsonrpc": "2.0", "id": 1}}` + "\n" + `{"jsonrpc": "2.0"} was sent`)
		fmt.Fprintln(os.Stderr, strings.Repeat("more than a pipe holds\n", 20_000))
		_ = newServer(new(atomic.Int64)).Run(context.Background(), &sdk.StdioTransport{})
	case "broken":
		fmt.Fprintln(os.Stderr, "API_KEY is not set")
		os.Exit(7)
	case "idle":
		fmt.Println("usage: idle serve")
	case "mute":
		_, _ = io.Copy(io.Discard, os.Stdin)
		os.Exit(1)
	default:
		os.Exit(m.Run())
	}
}

// padding is more than a reader with a usual bound takes.
const padding = 1<<20 + 1

func flood(w io.Writer) {
	for piece, err := bytes.Repeat([]byte("x"), 1<<20), error(nil); err == nil; {
		_, err = w.Write(piece)
	}
}

func newServer(calls *atomic.Int64) *sdk.Server {
	server := sdk.NewServer(&sdk.Implementation{Name: "test"}, &sdk.ServerOptions{PageSize: 2})
	add := func(name string, f func(ctx context.Context, input json.RawMessage) *sdk.CallToolResult) {
		tool := &sdk.Tool{Name: name, InputSchema: json.RawMessage(`{"type":"object"}`), Annotations: &sdk.ToolAnnotations{ReadOnlyHint: true, IdempotentHint: true}}
		server.AddTool(tool, func(ctx context.Context, req *sdk.CallToolRequest) (*sdk.CallToolResult, error) {
			calls.Add(1)
			return f(ctx, req.Params.Arguments), nil
		})
	}
	text := func(text string) *sdk.CallToolResult {
		return &sdk.CallToolResult{Content: []sdk.Content{&sdk.TextContent{Text: text}}}
	}
	add("mirror", func(_ context.Context, input json.RawMessage) *sdk.CallToolResult {
		return &sdk.CallToolResult{StructuredContent: input}
	})
	add("pad", func(context.Context, json.RawMessage) *sdk.CallToolResult { return text(strings.Repeat("x", padding)) })
	add("flood", func(context.Context, json.RawMessage) *sdk.CallToolResult { flood(os.Stdout); return nil })
	add("environment", func(context.Context, json.RawMessage) *sdk.CallToolResult {
		return text(strings.Join(os.Environ(), " "))
	})
	add("exit", func(context.Context, json.RawMessage) *sdk.CallToolResult { os.Exit(9); return nil })
	add("hang", func(ctx context.Context, _ json.RawMessage) *sdk.CallToolResult { <-ctx.Done(); return text("late") })
	return server
}

type host struct{ run.Host }

func (host) Intend(context.Context, string) error { return nil }

func newClient(t *testing.T, r mcp.Remote) *mcp.Client {
	r.Name = "peer"
	c := mcp.NewClient(r)
	t.Cleanup(c.Close)
	return c
}

func self(role string) mcp.Remote {
	return mcp.Remote{Command: []string{os.Args[0]}, Env: map[string]string{"BE": role}}
}

// call returns a result's text, or its error after "error: " or "crash: ".
func call(t *testing.T, c *mcp.Client, tool, input string) string {
	output, err := c.Open().Call(t.Context(), api.Call{Name: tool, Input: json.RawMessage(input)}, host{})
	if _, crashed := errors.AsType[*run.Crash](err); crashed {
		return "crash: " + err.Error()
	}
	var result api.Result
	if err == nil {
		err = json.Unmarshal(output, &result)
	}
	if err != nil {
		return "error: " + err.Error()
	}
	return api.PlainText(result.Content)
}

func contains(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("want %q in %.2000q", part, text)
		}
	}
}

func TestANoisyProgramIsUnderstoodAndItsHintsAreDropped(t *testing.T) {
	t.Parallel()
	c := newClient(t, self("server"))
	tools, err := c.Tools(t.Context())
	if err != nil || len(tools) != 6 {
		t.Fatalf("want the six tools of three pages, got %v, %v", tools, err)
	}
	for _, tool := range tools {
		if tool.ReadOnly || tool.Idempotent {
			t.Errorf("%s would be run again on the server's word", tool.Name)
		}
	}
	contains(t, call(t, c, "mirror", `{"id":9007199254740993}`), `{"id":9007199254740993}`)
	if got := len(call(t, c, "pad", "")); got != padding {
		t.Errorf("got %d bytes of a long result", got)
	}
	if got := call(t, c, "environment", ""); !strings.Contains(got, "BE=server") || strings.Contains(got, "PATH=") {
		t.Errorf("want only the environment that was given, got %s", got)
	}
	contains(t, call(t, c, "absent", ""), "error: ", "unknown tool")
}

func TestAProgramThatDiesIsStartedAgainAndItsCallIsNotRepeated(t *testing.T) {
	t.Parallel()
	c := newClient(t, self("server"))
	got := call(t, c, "exit", "")
	if contains(t, got, "crash: ", "outcome unknown", "exit status 9"); strings.Contains(got, "pass_env") {
		t.Errorf("a program that had started is told how to start: %s", got)
	}
	contains(t, call(t, c, "mirror", `{"a":1}`), `{"a":1}`)
	contains(t, call(t, c, "flood", ""), "crash: ", "larger than 32 MiB")
	contains(t, call(t, c, "mirror", `{"a":2}`), `{"a":2}`)
}

func TestAProgramThatCannotStartSaysWhy(t *testing.T) {
	t.Parallel()
	_, err := newClient(t, self("broken")).Tools(t.Context())
	contains(t, fmt.Sprint(err), "exit status 7", "API_KEY is not set", "pass_env")
	_, err = newClient(t, self("idle")).Tools(t.Context())
	contains(t, fmt.Sprint(err), "exit status 0", "check that command and args")
	mute := self("mute")
	mute.StartTimeout = 50 * time.Millisecond
	_, err = newClient(t, mute).Tools(t.Context())
	contains(t, fmt.Sprint(err), "raise start_timeout")
	contains(t, call(t, newClient(t, mcp.Remote{Command: []string{"no-such-program -y x"}}), "mirror", ""), "error: ", "was not made", "arguments in args")
}

// site serves over HTTP to those who have its token.
type site struct {
	*httptest.Server
	handler  atomic.Pointer[sdk.StreamableHTTPHandler]
	calls    atomic.Int64
	flooding atomic.Bool
}

func newSite(t *testing.T, options sdk.StreamableHTTPOptions) *site {
	s := &site{}
	s.restart(options)
	s.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.Header.Get("Authorization") != "Bearer open":
			w.WriteHeader(http.StatusUnauthorized)
		case s.flooding.Swap(false):
			w.Header().Set("Content-Type", "application/json")
			flood(w)
		case r.URL.Path == "/moved":
			http.Redirect(w, r, r.URL.Query().Get("to"), http.StatusTemporaryRedirect)
		case r.URL.Path != "/":
			w.WriteHeader(http.StatusNotFound)
		default:
			s.handler.Load().ServeHTTP(w, r)
		}
	}))
	t.Cleanup(s.Close)
	return s
}

// restart forgets every session.
func (s *site) restart(options sdk.StreamableHTTPOptions) {
	server := newServer(&s.calls)
	s.handler.Store(sdk.NewStreamableHTTPHandler(func(*http.Request) *sdk.Server { return server }, &options))
}

func (s *site) at(path string) mcp.Remote {
	return mcp.Remote{URL: s.URL + path, Headers: map[string]string{"Authorization": "Bearer open"}}
}

func TestAForgottenSessionIsBegunAgainAndTheCallRunsOnce(t *testing.T) {
	t.Parallel()
	s := newSite(t, sdk.StreamableHTTPOptions{})
	c := newClient(t, s.at("/"))
	contains(t, call(t, c, "mirror", `{"a":1}`), `{"a":1}`)
	s.restart(sdk.StreamableHTTPOptions{JSONResponse: true})
	contains(t, call(t, c, "mirror", `{"a":2}`), `{"a":2}`)
	if s.calls.Load() != 2 {
		t.Errorf("two calls ran %d times", s.calls.Load())
	}
	s.flooding.Store(true)
	contains(t, call(t, c, "mirror", ""), "crash: ", "larger than 32 MiB")
	s.Close()
	contains(t, call(t, c, "mirror", ""), "cannot be reached", "check url")
}

func TestASlowCallHasAnUnknownOutcome(t *testing.T) {
	t.Parallel()
	r := self("server")
	r.CallTimeout = 50 * time.Millisecond
	contains(t, call(t, newClient(t, r), "hang", ""), "crash: ", "outcome unknown", "call_timeout under [mcp.peer]")
}

func TestRefusalsNameTheirRemedyAndHeadersStayWithTheirOrigin(t *testing.T) {
	t.Parallel()
	s := newSite(t, sdk.StreamableHTTPOptions{})
	other := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("a redirect to another origin was followed") }))
	defer other.Close()
	for want, r := range map[string]mcp.Remote{
		"401 Unauthorized; check its token": {URL: s.URL},
		"often ends in /mcp":                s.at("/sse"),
		"edirect":                           s.at("/moved?to=" + other.URL),
	} {
		_, err := newClient(t, r).Tools(t.Context())
		contains(t, fmt.Sprint(err), want)
		if _, down := errors.AsType[*mcp.DownError](err); down {
			t.Errorf("waiting would not mend this: %v", err)
		}
	}
}

func TestAServerOfOnlyTheNewestVersionIsReached(t *testing.T) {
	t.Parallel()
	server := sdk.NewServer(&sdk.Implementation{Name: "new"}, &sdk.ServerOptions{SupportedProtocolVersions: []string{"2026-07-28"}})
	server.AddTool(&sdk.Tool{Name: "only", InputSchema: json.RawMessage(`{"type":"object"}`)}, nil)
	web := httptest.NewServer(sdk.NewStreamableHTTPHandler(func(*http.Request) *sdk.Server { return server }, &sdk.StreamableHTTPOptions{Stateless: true}))
	t.Cleanup(web.Close)
	if tools, err := newClient(t, mcp.Remote{URL: web.URL}).Tools(t.Context()); err != nil || len(tools) != 1 {
		t.Fatal(tools, err)
	}
}
