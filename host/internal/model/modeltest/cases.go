package modeltest

import (
	"embed"
	"encoding/json"
	"strings"
	"testing"
)

//go:embed testdata/*.json
var caseFiles embed.FS

// Case is an odd way in which a real server replies, and what must come of it.
// The agent has two tools: add, which returns the sum of the numbers a and b in
// decimal, and now, which takes no arguments.
type Case struct {
	Name      string     `json:"-"`
	About     string     `json:"about"`
	Responses []Response `json:"responses"`
	Expect    Expect     `json:"expect"`
}

// Expect is how a run against a [Case] must go.
type Expect struct {
	// ToolCalls are the calls that really run, in the model's order.
	ToolCalls []ExpectedCall `json:"tool_calls"`
	// Text is the final answer.
	Text string `json:"text"`
	// Outcome is the run's status: completed or failed.
	Outcome       string `json:"outcome"`
	ErrorContains string `json:"error_contains"`
	// NextRequestContains are strings in the body of the second request.
	NextRequestContains []string `json:"next_request_contains"`
}

// ExpectedCall is a call that must run.
type ExpectedCall struct {
	Name      string          `json:"name"`
	Arguments json.RawMessage `json:"arguments"`
}

// Cases returns the provider cases, by name.
func Cases(t testing.TB) []Case {
	t.Helper()
	files, err := caseFiles.ReadDir("testdata")
	if err != nil {
		t.Fatal(err)
	}
	cases := make([]Case, len(files))
	for i, file := range files {
		data, err := caseFiles.ReadFile("testdata/" + file.Name())
		if err == nil {
			err = json.Unmarshal(data, &cases[i])
		}
		if err != nil {
			t.Fatalf("modeltest: %s: %v", file.Name(), err)
		}
		cases[i].Name = strings.TrimSuffix(file.Name(), ".json")
	}
	return cases
}

// Serve starts a server that sends the case's responses.
func (c Case) Serve(t testing.TB) *Server {
	t.Helper()
	return Raw(t, c.Responses...)
}
