// Package mcptest gives tests the other side of the protocol.
package mcptest

import (
	"context"
	"encoding/json"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"foundry/host/internal/testenv"
)

// Official returns the path of node, and the folder that holds the official TypeScript
// client and server. Where they are missing the test skips, or fails if CI is "true".
func Official(t testing.TB) (node, dir string) {
	t.Helper()
	node = testenv.Program(t, "node")
	_, file, _, _ := runtime.Caller(0)
	dir = filepath.Join(filepath.Dir(file), "..", "testdata", "interop")
	if _, err := os.Stat(Everything(dir)); err != nil {
		const need = "this test needs @modelcontextprotocol/sdk and server-everything; run npm ci --prefix host/internal/mcp/testdata/interop"
		if os.Getenv("CI") == "true" {
			t.Fatal(need)
		}
		t.Skip(need)
	}
	return node, dir
}

// Everything returns the script of @modelcontextprotocol/server-everything.
func Everything(dir string) string {
	return filepath.Join(dir, "node_modules", "@modelcontextprotocol", "server-everything", "dist", "index.js")
}

// Greeter is a server over HTTP, whose one tool, greet, returns "Hello.".
func Greeter() http.Handler {
	server := sdk.NewServer(&sdk.Implementation{Name: "greeter"}, nil)
	server.AddTool(&sdk.Tool{Name: "greet", InputSchema: json.RawMessage(`{"type":"object"}`)}, func(context.Context, *sdk.CallToolRequest) (*sdk.CallToolResult, error) {
		return &sdk.CallToolResult{Content: []sdk.Content{&sdk.TextContent{Text: "Hello."}}}, nil
	})
	return sdk.NewStreamableHTTPHandler(func(*http.Request) *sdk.Server { return server }, nil)
}

// Client is the Go SDK's, on the newest version of the protocol.
type Client struct {
	t       testing.TB
	session *sdk.ClientSession
}

// User is asked a question, and says whether to allow it. A client with none cannot ask.
type User func(question string) bool

// OverStreams connects to a server's standard streams.
func OverStreams(t testing.TB, from io.ReadCloser, to io.WriteCloser, user User) *Client {
	t.Helper()
	return connect(t, &sdk.IOTransport{Reader: from, Writer: to}, user)
}

// OverHTTP connects to an endpoint with a token.
func OverHTTP(t testing.TB, url, token string, user User) *Client {
	t.Helper()
	return connect(t, &sdk.StreamableClientTransport{Endpoint: url, HTTPClient: &http.Client{Transport: bearer(token)}, MaxRetries: -1}, user)
}

type bearer string

func (b bearer) RoundTrip(req *http.Request) (*http.Response, error) {
	req = req.Clone(req.Context())
	req.Header.Set("Authorization", "Bearer "+string(b))
	return http.DefaultTransport.RoundTrip(req)
}

func connect(t testing.TB, transport sdk.Transport, user User) *Client {
	t.Helper()
	options := &sdk.ClientOptions{}
	if user != nil {
		options.ElicitationHandler = func(_ context.Context, req *sdk.ElicitRequest) (*sdk.ElicitResult, error) {
			return &sdk.ElicitResult{Action: "accept", Content: map[string]any{"allow": user(req.Params.Message)}}, nil
		}
	}
	session, err := sdk.NewClient(&sdk.Implementation{Name: "test", Version: "1"}, options).Connect(t.Context(), transport, nil)
	if err != nil {
		t.Fatal(err)
	}
	c := &Client{t, session}
	t.Cleanup(c.Close)
	return c
}

// Close ends the session.
func (c *Client) Close() { _ = c.session.Close() }

// Tools returns the names of the server's tools, in one line.
func (c *Client) Tools() string {
	c.t.Helper()
	var names []string
	for tool, err := range c.session.Tools(c.t.Context(), nil) {
		if err != nil {
			c.t.Fatal(err)
		}
		names = append(names, tool.Name)
	}
	return strings.Join(names, " ")
}

// Call returns the text of a result, after "error: " if the tool failed and after
// "refused: " if the request did.
func (c *Client) Call(ctx context.Context, tool, arguments string) string {
	result, err := c.session.CallTool(ctx, &sdk.CallToolParams{Name: tool, Arguments: json.RawMessage(arguments)})
	if err != nil {
		return "refused: " + err.Error()
	}
	var texts []string
	for _, content := range result.Content {
		if text, ok := content.(*sdk.TextContent); ok {
			texts = append(texts, text.Text)
		}
	}
	if result.IsError {
		return "error: " + strings.Join(texts, "\n")
	}
	return strings.Join(texts, "\n")
}
