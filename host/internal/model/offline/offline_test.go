package offline

import (
	"encoding/json"
	"strings"
	"testing"

	"foundry/host/internal/loop"
	"foundry/sdk/api"
)

var tools = []loop.Tool{
	{Name: "search", Description: "Find text.\nAt length.", InputSchema: json.RawMessage(`{"type":"object","required":["pattern"],"properties":{
		"pattern":{"type":"string"},"limit":{"type":["null","integer"]},"exact":{"type":"boolean"},"order":{"enum":["new","old"]},
		"lines":{"type":"array","items":{"type":"integer"}},"filter":{"type":"object"},"any":true}}`)},
	{Name: "search.all"},
	{Name: "add", InputSchema: json.RawMessage(`{"required":["b","a"],"properties":{"a":{"type":"number"},"b":{"anyOf":[{"type":"number"}]}}}`)},
	{Name: "now", InputSchema: json.RawMessage(`[]`)},
}

func generate(t *testing.T, tools []loop.Tool, messages ...loop.Message) loop.Message {
	t.Helper()
	var streamed string
	reply, err := Model{}.Generate(t.Context(), loop.Request{
		Tools: tools, Messages: messages, Context: api.Text("now"),
		OnProgress: func(p loop.Progress) { streamed += p.Text },
	})
	if err != nil || streamed != reply.Message.Text() {
		t.Fatalf("streamed %q, and returned %+v, %v", streamed, reply, err)
	}
	return reply.Message
}

func user(text string) loop.Message {
	return loop.Message{Role: loop.RoleUser, Content: api.Text(text)}
}

func TestMessageThatNamesAToolBecomesACall(t *testing.T) {
	for message, want := range map[string]string{
		`search pattern=TODO`:                          `search{"pattern":"TODO"}`,
		`search pattern=42 limit=5, exact=yes`:         `search{"exact":true,"limit":5,"pattern":"42"}`,
		`search pattern="a \"b\"" order='new'`:         `search{"order":"new","pattern":"a \"b\""}`,
		`search pattern="\d+ x" limit=many`:            `search{"limit":"many","pattern":"\\d+ x"}`,
		`search pattern= lines=1,2 filter={"a": [1]}`:  `search{"filter":{"a":[1]},"lines":[1,2],"pattern":""}`,
		`search lines=[1, 2] any=9007199254740993`:     `search{"any":9007199254740993,"lines":[1,2]}`,
		`search {"pattern": "x y", "limit": 2}`:        `search{"limit":2,"pattern":"x y"}`,
		`search two words limit=1`:                     `search{"limit":1,"pattern":"two words"}`,
		`search pattern=now.`:                          `search{"pattern":"now."}`,
		`search pattern="open`:                         `search{"pattern":"\"open"}`,
		`add 1 2`:                                      `add{"a":2,"b":1}`,
		`add b=1 2.5`:                                  `add{"a":2.5,"b":1}`,
		`Could you add 1 and -2?`:                      `add{"a":-2,"b":1}`,
		"Please use `search` with pattern=TODO, then.": `search{"pattern":"TODO"}`,
		`What time is it NOW?`:                         `now{}`,
		`search.all`:                                   `search.all{}`,
	} {
		calls := generate(t, tools, user(message)).Calls
		if len(calls) != 1 || calls[0].Name+string(calls[0].Input) != want {
			t.Errorf("%s: got %s, want %s", message, calls, want)
		}
	}
}

func TestResultIsReported(t *testing.T) {
	call := loop.Message{Role: loop.RoleAssistant, Calls: []loop.Call{{ID: "x", Name: "now"}}}
	for want, result := range map[string]loop.Result{
		"now returned: noon":                      {Content: api.Text("noon")},
		"now failed: no clock":                    loop.Failure("no clock"),
		"now returned nothing.":                   {},
		"now returned:\n{}\n[image/png, 1 bytes]": {Content: []api.Content{{Type: api.ContentJSON, JSON: []byte("{}")}, {Type: api.ContentImage, MIMEType: "image/png", Data: []byte{0}}}},
	} {
		if got := generate(t, tools, user("now"), call, result.Message("x")); got.Text() != want || got.Calls != nil {
			t.Errorf("got %+v, want %q", got, want)
		}
	}
}

func TestAnyOtherMessageGetsTheToolsAndTheWayToARealModel(t *testing.T) {
	got := generate(t, tools, user("now"), user("I know research adds up, add=1")).Text()
	for _, want := range []string{"search pattern=<string> [any=<value>]", "[limit=<integer>] [lines=<array>] [order=<new|old>]\n      Find text.\n", "add b=<number> a=<number>", "--model PROVIDER/NAME", "FOUNDRY_MODEL", "[models.default]"} {
		if !strings.Contains(got, want) {
			t.Errorf("want %q in:\n%s", want, got)
		}
	}
	if got := generate(t, nil).Text(); !strings.Contains(got, "has none") {
		t.Errorf("with no tools, got %q", got)
	}
}
