package model_test

import (
	"encoding/json"
	"fmt"
	"regexp"
	"strings"
	"testing"

	"foundry/host/internal/loop"
	"foundry/host/internal/model"
	"foundry/host/internal/model/modeltest"
	"foundry/sdk/api"
)

func sent(t *testing.T, cfg model.Config, req loop.Request) modeltest.Request {
	t.Helper()
	server := modeltest.Raw(t, done)
	newAgent(t, server.URL, cfg).send(req)
	return server.Requests()[0]
}

// outline returns each message as "role: text".
func outline(req modeltest.Request) []string {
	var lines []string
	for _, m := range req.Messages {
		lines = append(lines, m.Role+": "+m.Text)
	}
	return lines
}

var hello = loop.Request{Messages: []loop.Message{user("Hello.")}}

func TestOnlyWhatIsConfiguredIsSent(t *testing.T) {
	equal(t, "body", canonical(sent(t, model.Config{}, hello).Body),
		`{"messages":[{"content":"Hello.","role":"user"}],"model":"test-model","stream":true,"stream_options":{"include_usage":true}}`)

	req := sent(t, model.Config{Temperature: new(0.0), Headers: map[string]string{"X-Title": "t"}, ExtraBody: map[string]any{"seed": 7, "stream": false}}, hello)
	equal(t, "body", canonical(req.Body), `{"messages":[{"content":"Hello.","role":"user"}],"model":"test-model","seed":7,"stream":false,"temperature":0}`)
	equal(t, "header", req.Header.Get("X-Title"), "t")
	equal(t, "key", req.Header.Get("Authorization"), "Bearer "+testKey)
}

func TestEachProviderGetsItsOwnFields(t *testing.T) {
	limited := func(provider string) modeltest.Request {
		return sent(t, model.Config{Provider: provider, MaxOutputTokens: 99}, hello)
	}
	contains(t, limited("openai").Body, `"max_tokens":99`)
	contains(t, limited("groq").Body, `"max_completion_tokens":99`)
	lacks(t, limited("mistral").Body, "max_completion_tokens", "stream_options")
	azure := limited("azure")
	equal(t, "Azure's key", []string{azure.Header.Get("Api-Key"), azure.Header.Get("Authorization")}, []string{testKey, ""})
	contains(t, sent(t, model.Config{Provider: "openrouter", ThinkingBudget: 99}, hello).Body, `"reasoning":{"max_tokens":99}`)
	contains(t, sent(t, model.Config{Provider: "gemini", ThinkingBudget: 99}, hello).Body, `"extra_body":{"google":{"thinking_config":{"thinking_budget":99}}}`)
}

func TestRefusedFieldIsAdaptedOnceAndRemembered(t *testing.T) {
	for _, c := range []struct {
		provider   string
		res        modeltest.Response
		gone, kept string
	}{
		{"openai", refusal(400, "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead."), `"max_tokens"`, `"max_completion_tokens":99`},
		{"azure", refusal(400, "Unrecognized request argument supplied: max_completion_tokens"), `"max_completion_tokens"`, `"max_tokens":99`},
		{"vllm", status(422, `{"detail":[{"type":"extra_forbidden","loc":["body","stream_options"],"msg":"Extra inputs are not permitted"}]}`), "stream_options", `"max_tokens":99`},
		{"groq", refusal(400, "Unsupported value: 'temperature' does not support 0.2 with this model."), "temperature", "stream_options"},
	} {
		t.Run(c.provider, func(t *testing.T) {
			cfg := model.Config{Provider: c.provider, MaxOutputTokens: 99, Temperature: new(0.2), MaxAttempts: 1}
			server := modeltest.Raw(t, c.res, done)
			a := newAgent(t, server.URL, cfg)
			a.send(hello)
			a.send(hello)
			equal(t, "requests", len(server.Requests()), 3)
			for _, req := range server.Requests()[1:] {
				lacks(t, req.Body, c.gone)
				contains(t, req.Body, c.kept)
			}
			equal(t, "warned", a.shown(loop.ProgressWarning) != "", c.gone == "temperature")

			stubborn := modeltest.Raw(t, c.res)
			_, err := newAgent(t, stubborn.URL, cfg).run()
			contains(t, err, "HTTP 4")
			equal(t, "requests to a server that keeps refusing", len(stubborn.Requests()), 2)
		})
	}
}

func TestBrokenHistoryIsRepaired(t *testing.T) {
	const interrupted = "tool: Error: This call was interrupted, and its outcome is unknown."
	x, y := callNow("x"), callNow("y")
	for name, c := range map[string]struct {
		history []loop.Message
		want    []string
	}{
		"call with no result":       {[]loop.Message{user("a"), assistant("", x, y), result("y", text("Y")), user("b")}, []string{"user: a", "assistant: ", interrupted, "tool: Y", "user: b"}},
		"result with no call":       {[]loop.Message{result("x", text("X")), user("a"), result("y", text("Y"))}, []string{"user: a"}},
		"result twice":              {[]loop.Message{user("a"), assistant("", x), result("x", text("1")), result("x", text("2"))}, []string{"user: a", "assistant: ", "tool: 1"}},
		"user before a result":      {[]loop.Message{user("a"), assistant("", x), user("b"), result("x", text("X"))}, []string{"user: a", "assistant: ", "tool: X", "user: b"}},
		"one id for two calls":      {[]loop.Message{user("a"), assistant("", x, x), result("x", text("1")), result("x", text("2"))}, []string{"user: a", "assistant: ", "tool: 1", "tool: 2"}},
		"empty result":              {[]loop.Message{user("a"), assistant("", x), result("x", text(" \n"))}, []string{"user: a", "assistant: ", "tool: (no output)"}},
		"empty answer between":      {[]loop.Message{user("a"), assistant(" "), user("b"), user("c")}, []string{"user: a\n\nb\n\nc"}},
		"assistant first and twice": {[]loop.Message{assistant("a"), assistant("b"), user("c")}, []string{"user: (no message)", "assistant: a", "user: (no message)", "assistant: b", "user: c"}},
		"made-up name, no input":    {[]loop.Message{user("a"), assistant("", loop.Call{Name: "web search!"})}, []string{"user: a", "assistant: ", interrupted}},
		"JSON result":               {[]loop.Message{user("a"), assistant("", x), result("x", api.Content{Type: api.ContentJSON, JSON: json.RawMessage("9007199254740993")})}, []string{"user: a", "assistant: ", "tool: 9007199254740993"}},
		"image of an unknown type":  {[]loop.Message{{Role: loop.RoleUser, Content: []api.Content{{Type: api.ContentImage, MIMEType: "image/bmp"}}}}, []string{`user: (an image of type "image/bmp" and 0 bytes, which cannot be shown)`}},
	} {
		t.Run(name, func(t *testing.T) {
			req := loop.Request{Messages: c.history}
			equal(t, "messages", outline(sent(t, model.Config{}, req)), c.want)
			newAgent(t, serveAnthropic(t, claudeDone).url, claude).send(req)
		})
	}
}

var roundWithImages = loop.Request{
	System:   "Be brief.",
	Messages: []loop.Message{user("Look."), assistant("", callNow("x"), callNow("y")), result("x", picture), result("y", text("Y"), picture)},
	Context:  api.Text("It is noon."),
}

func TestImagesAndThenContextFollowAllTheResults(t *testing.T) {
	messages := sent(t, model.Config{}, roundWithImages).Messages
	equal(t, "messages", len(messages), 6)
	last := messages[5]
	equal(t, "role", last.Role, "user")
	equal(t, "images", last.Images, []string{"data:image/png;base64,cG5n", "data:image/png;base64,cG5n"})
	equal(t, "text", last.Text, fmt.Sprintf("Images from the tool call %s:\nImages from the tool call %s:\nIt is noon.", messages[3].ToolCallID, messages[4].ToolCallID))
}

func TestContextJoinsTheUsersOwnMessage(t *testing.T) {
	req := loop.Request{System: "Be brief.", Messages: hello.Messages, Context: api.Text("It is noon.")}
	equal(t, "messages", outline(sent(t, model.Config{}, req)), []string{"system: Be brief.", "user: Hello.\n\nIt is noon."})
}

func TestMistralGetsShortIDsAndNoUserStraightAfterATool(t *testing.T) {
	disguised := modeltest.Raw(t, refusal(400, "Unexpected role 'user' after role 'tool'"), done)
	newAgent(t, disguised.URL, model.Config{}).send(roundWithImages)
	for _, req := range []modeltest.Request{sent(t, model.Config{Provider: "mistral"}, roundWithImages), disguised.Requests()[1]} {
		var roles []string
		for _, m := range req.Messages {
			roles = append(roles, m.Role)
		}
		equal(t, "roles", strings.Join(roles, " "), "system user assistant tool tool assistant user")
		if id := req.Messages[3].ToolCallID; !regexp.MustCompile(`^[A-Za-z0-9]{9}$`).MatchString(id) {
			t.Errorf("the id is %q", id)
		}
	}
}

func TestAnyToolNameGoesThereAndBack(t *testing.T) {
	long := strings.Repeat("x", 70)
	names := []string{"fs.read", "fs/read", "fs_read", long + "1", long + "2", "поиск", "искат"}
	server := modeltest.Func(t, func(req modeltest.Request) modeltest.Turn {
		var turn modeltest.Turn
		for _, name := range req.Tools {
			turn.Calls = append(turn.Calls, modeltest.Call{Name: name})
		}
		if len(req.Messages) > 2 {
			return modeltest.Turn{Text: "Done."}
		}
		return turn
	})
	a := newAgent(t, server.URL, model.Config{})
	a.tools = nil
	var want []string
	for _, name := range names {
		a.tools, want = append(a.tools, loop.Tool{Name: name}), append(want, name+"{}")
	}
	a.mustRun()
	equal(t, "calls", a.ran, want)
	second := server.Requests()[1]
	equal(t, "an acceptable name", second.Tools[2], "fs_read")
	for i, call := range second.Messages[2].ToolCalls {
		equal(t, "the name in the history", call.Name, second.Tools[i])
	}
}

func TestSchemasAreNormalisedForTheWire(t *testing.T) {
	const empty = `{"type":"object","properties":{}}`
	for schema, want := range map[string]string{
		``:                                  empty,
		`true`:                              empty,
		`{"type":"object","required":null}`: empty,
		`{"anyOf":[{"$ref":"#/anyOf"},{"$ref":"https://example.com"}]}`:                                                              empty,
		`{"properties":{"items":{"type":["array","null"],"default":{"type":"array"}},"any":true}}`:                                   `{"type":"object","properties":{"items":{"type":["array","null"],"default":{"type":"array"},"items":{}},"any":{}}}`,
		`{"properties":{"n":{"anyOf":[{"type":"array","items":{"type":"array"}},{"const":9007199254740993}]}}}`:                      `{"type":"object","properties":{"n":{"anyOf":[{"type":"array","items":{"type":"array","items":{}}},{"const":9007199254740993}]}}}`,
		`{"allOf":[{"properties":{"a":{}},"required":["a"]},{"properties":{"b":{}},"required":["b"]}]}`:                              `{"type":"object","properties":{"a":{},"b":{}},"required":["a","b"]}`,
		`{"oneOf":[{"properties":{"k":{"const":1},"a":{}},"required":["k","a"]},{"properties":{"k":{"const":2}},"required":["k"]}]}`: `{"type":"object","properties":{"a":{},"k":{"anyOf":[{"const":1},{"const":2}]}},"required":["k"]}`,
		`{"$ref":"#/$defs/in","$defs":{"in":{"$ref":"#/$defs/in","properties":{"a":{}}}}}`:                                           `{"type":"object","properties":{"a":{}},"$defs":{"in":{"$ref":"#/$defs/in","properties":{"a":{}}}}}`,
	} {
		server := modeltest.Raw(t, done)
		req := loop.Request{Tools: []loop.Tool{{Name: "t", InputSchema: json.RawMessage(schema)}}}
		newAgent(t, server.URL, model.Config{}).send(req)
		equal(t, schema, at(server.Requests()[0].Body, "tools", 0, "function", "parameters"), canonical([]byte(want)))
	}
}

func TestSoundSchemaKeepsItsOrder(t *testing.T) {
	const schema = `{"type":"object","properties":{"z":{"type":"string"},"a":{"type":"string"}},"required":["z"]}`
	contains(t, sent(t, model.Config{}, loop.Request{Tools: []loop.Tool{{Name: "t", InputSchema: json.RawMessage(schema)}}}).Body, schema)
}

func TestSchemaThatIsNoObjectNamesItsTool(t *testing.T) {
	a := newAgent(t, modeltest.Raw(t, done).URL, model.Config{})
	a.tools = []loop.Tool{{Name: "odd", InputSchema: json.RawMessage("[]")}}
	_, err := a.run()
	contains(t, err, `the tool "odd"`)
}
