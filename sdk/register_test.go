package sdk

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"foundry/sdk/internal/guest"
)

func pluginOf(parts ...Part) *guest.Plugin {
	r := newRegistry(guest.NewPlugin())
	for _, part := range parts {
		part.addTo(r)
	}
	return r.Plugin
}

func returning[Out any](name string, out Out, opts ...ToolOption) Tool {
	return NewTool(name, "", func(context.Context, any) (Out, error) { return out, nil }, opts...)
}

// saying is not inlined, so that all its closures share their code.
//
//go:noinline
func saying(text string) ContextProvider {
	return ContextProvider{Name: "p", Provide: func(context.Context, ContextRequest) (string, error) { return text, nil }}
}

func TestManifestListsSharedPartsOnce(t *testing.T) {
	tool, provider := returning("t", "", ReadOnly(), Idempotent(), NeedsApproval()), saying("")
	subscriber := Subscriber{Name: "s", Events: []string{"run.*"}, Handle: func(context.Context, Event) error { return nil }}
	got, err := json.Marshal(pluginOf(
		Info{Name: "n", Version: "1"}, tool,
		Agent{Name: "a", Prompt: "P", Model: "m", MaxTurns: 3, Tools: []Tool{tool, tool}, ContextProviders: []ContextProvider{provider}},
		Agent{Name: "b", ContextProviders: []ContextProvider{provider}, Subscribers: []Subscriber{subscriber}, Assemble: func(context.Context, *Assembly) error { return nil }},
		Setting{Name: "k", Default: "v"}, Secret{Name: "S", Hosts: []string{"h"}},
		Net{Rule: "h"}, Net{Rule: "h"}, Folder{Path: "/w", Write: true}, Payloads{Reason: "r"}, NoSnapshot{},
	).Manifest)
	const want = `{"abi":1,"name":"n","version":"1","agents":[` +
		`{"name":"a","prompt":"P","model":"m","tools":["t"],"contextProviders":["p"],"maxTurns":3},` +
		`{"name":"b","contextProviders":["p"],"subscribers":["s"],"assemble":true}],` +
		`"tools":[{"name":"t","inputSchema":{"type":"object"},"readOnly":true,"idempotent":true,"needsApproval":true}],` +
		`"contextProviders":[{"name":"p"}],"subscribers":[{"name":"s","events":["run.*"]}],"settings":[{"name":"k","default":"v"}],` +
		`"permissions":{"net":[{"rule":"h"}],"files":[{"path":"/w","write":true}],"secrets":[{"name":"S","hosts":["h"]}],"payloads":{"reason":"r"}},"snapshot":false}`
	if err != nil || string(got) != want {
		t.Errorf("got  %s, %v\nwant %s", got, err, want)
	}
}

func TestMistakesPanicByName(t *testing.T) {
	raw := func(context.Context, json.RawMessage) (Result, error) { return nil, nil }
	for want, mistake := range map[string]func(){
		`tool "t" is registered twice`:              func() { pluginOf(returning("t", 1), returning("t", 2)) },
		`context provider "p" is registered twice`:  func() { pluginOf(saying("a"), saying("b")) },
		`agent "a" is registered twice`:             func() { pluginOf(Agent{Name: "a"}, Agent{Name: "a", Prompt: "b"}) },
		`setting or secret "K" is registered twice`: func() { pluginOf(Setting{Name: "K"}, Secret{Name: "K"}) },
		`Info is registered twice`:                  func() { pluginOf(Info{}, Info{}) },
		`every agent needs a name`:                  func() { pluginOf(Agent{}) },
		`a Tool is empty`:                           func() { pluginOf(Agent{Name: "a", Tools: make([]Tool, 1)}) },
		`subscriber "s" has no Handle`:              func() { pluginOf(Subscriber{Name: "s"}) },
		`context provider "p" has no Provide`:       func() { pluginOf(ContextProvider{Name: "p"}) },
		`hook "h" has no Handle`:                    func() { pluginOf(Hook{Name: "h"}) },
		`skill "s" has no Instructions`:             func() { pluginOf(Skill{Name: "s"}) },
		`policy "p" has no Check`:                   func() { pluginOf(Policy{Name: "p"}) },
		`needs an absolute Path`:                    func() { pluginOf(Folder{Path: "work"}) },
		`needs a Rule`:                              func() { pluginOf(Net{}) },
		`tool "a b": models accept only`:            func() { returning("a b", "") },
		`tool "t": its schema is not a JSON object`: func() { NewRawTool("t", "", []byte(" []"), raw) },
		`tool "t" has no function`:                  func() { NewTool[any, any]("t", "", nil) },
		`reading "k": there is no host`:             func() { Setting{Name: "k"}.Get(t.Context()) },
		`tool "t": field C: type chan int`: func() {
			NewTool("t", "", func(context.Context, struct{ C chan int }) (string, error) { return "", nil })
		},
	} {
		func() {
			defer func() {
				if got := fmt.Sprint(recover()); !strings.Contains(got, want) {
					t.Errorf("the panic is %s, want %s", got, want)
				}
			}()
			mistake()
		}()
	}
}

func TestReplies(t *testing.T) {
	only, provider := returning("text", "a<b"), saying("")
	plugin := pluginOf(
		only, provider,
		returning("json", map[string]int64{"n": 1<<53 + 1}),
		returning("parts", Result{Text("a"), JSON(nil), Image("image/png", []byte("png"))}),
		returning("part", Text("a")),
		returning("none", Result(nil)),
		returning("unencodable", make(chan int)),
		Agent{Name: "a", Assemble: func(_ context.Context, run *Assembly) error {
			run.Drop(only, provider)
			run.Prompt = fmt.Sprint(run.Context)
			return nil
		}},
	)
	for call, want := range map[string]string{
		`{"kind":"tool","name":"text","newField":1}`: `{"output":{"content":[{"type":"text","text":"a<b"}]}}`,
		`{"kind":"tool","name":"json","input":null}`: `{"output":{"content":[{"type":"json","json":{"n":9007199254740993}}]}}`,
		`{"kind":"tool","name":"parts"}`:             `{"output":{"content":[{"type":"text","text":"a"},{"type":"json","json":null},{"type":"image","mimeType":"image/png","data":"cG5n"}]}}`,
		`{"kind":"tool","name":"part"}`:              `{"output":{"content":[{"type":"text","text":"a"}]}}`,
		`{"kind":"tool","name":"none"}`:              `{"output":{"content":[]}}`,
		`{"kind":"tool","name":"unencodable"}`:       `{"error":{"message":"the result cannot be sent as JSON: json: unsupported type: chan int"}}`,
		`{"kind":"context","name":"p","input":{}}`:   `{"output":{"content":[]}}`,
		`{"kind":"hook","name":"text"}`:              `{"error":{"code":"invalid","message":"the plugin has nothing of kind \"hook\" named \"text\""}}`,
		`{`:                                          `{"error":{"code":"invalid","message":"the call is malformed: unexpected end of JSON input"}}`,
		`{"kind":"assemble","name":"a","input":{"tools":["text","other"],"contextProviders":["p"]},` +
			`"run":{"instanceContext":{"a":1,"b":1},"context":{"b":9007199254740993}}}`: `{"output":{"prompt":"map[a:1 b:9007199254740993]","model":"","tools":["other"],"contextProviders":[]}}`,
	} {
		if got := plugin.Serve(t.Context(), nil, []byte(call)); string(got) != want {
			t.Errorf("%s\ngot  %s\nwant %s", call, got, want)
		}
	}
}

func TestHostCallOutsideACallSaysWhy(t *testing.T) {
	if err := PluginState.Set(t.Context(), "k", 1); err == nil || !strings.Contains(err.Error(), "sdktest") {
		t.Errorf("got %v", err)
	}
}
