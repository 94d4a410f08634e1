package plugin

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"foundry/host/internal/event"
	"foundry/sdk/api"
)

// otherHosts are the two formats, with their exports and the input of a call.
var otherHosts = []otherHost{
	{"mcp.run servlet", "describe", "call", `{"params":{"arguments":%s,"name":"t"}}`},
	{"hyper-mcp v2", "list_tools", "call_tool", `{"context":{"id":1,"_meta":{}},"request":{"arguments":%s,"name":"t"}}`},
}

type otherHost struct{ format, list, call, input string }

const (
	oneTool   = `(call $output <<{"tools":[{"name":"t"}]}>>)`
	noContent = `(call $output <<{"content":[]}>>)`
)

func (h otherHost) guest(list, call string) watGuest {
	const export = "(func (export %q) (result i32) %s (i32.const 0))"
	return watGuest{foreign: true, fields: `(global $n (mut i32) (i32.const 0))` + fmt.Sprintf(export, h.list, list) + fmt.Sprintf(export, h.call, call)}
}

func eachHost(t *testing.T, test func(t *testing.T, h otherHost)) {
	for _, h := range otherHosts {
		t.Run(h.format, func(t *testing.T) { test(t, h) })
	}
}

func TestOtherHostsToolsAreListed(t *testing.T) {
	eachHost(t, func(t *testing.T, h otherHost) {
		for listing, want := range map[string]string{
			`{"tools":[{"name":"a b","description":"First.","inputSchema":{"type":"object"}},{"name":"c","inputSchema":null,"annotations":{"readOnlyHint":true}}]}`: `[{"name":"a b","description":"First.","inputSchema":{"type":"object"}},{"name":"c","idempotent":true}]`,

			`{"name":"bare","description":"Old.","inputSchema":{}}`: `[{"name":"bare","description":"Old.","inputSchema":{}}]`,
		} {
			m := h.guest(`(call $output <<`+listing+`>>)`, "").load(t, Limits{})
			wantOutput(t, h.format+want)(m.Format+string(event.Marshal(m.Manifest.Tools)), nil)
		}
		for listing, want := range map[string]string{`{"tools":[]}`: "lists 0 tools", `tools`: "cannot be read", `{"tools":[{"name":"t"},{"name":"t"}]}`: "used twice"} {
			wantRefusal(t, h.guest(`(call $output <<`+listing+`>>)`, "").build(t), want)
		}
	})
}

func TestOtherHostsGetTheirOwnInput(t *testing.T) {
	// An error is a way for the guest to show what it was given.
	const showInput = `(call $error_set (call $input_offset))`
	eachHost(t, func(t *testing.T, h otherHost) {
		u := open(t, h.guest(oneTool, showInput).load(t, Limits{}), &Grants{})
		for arguments, want := range map[string]string{`{"a":1}`: `{"a":1}`, ``: `{}`, `null`: `{}`} {
			call := api.Call{Kind: api.KindTool, Name: "t"}
			if arguments != "" {
				call.Input = json.RawMessage(arguments)
			}
			_, err := u.session.Call(t.Context(), call, u.host)
			wantError(t, err, fmt.Sprintf(h.input, want))
		}
	})
	_, err := Load(t.Context(), otherHosts[1].guest(showInput, "").build(t), Options{})
	wantError(t, err, `{"context":{"id":1,"_meta":{}}}`)
}

func TestOtherHostsResults(t *testing.T) {
	eachHost(t, func(t *testing.T, h otherHost) {
		for _, c := range []struct{ reply, want, wantErr string }{
			{reply: `{"content":[{"type":"text","text":"hi"}],"structuredContent":{"a":1},"isError":null}`, want: `{"type":"text","text":"hi"}`},
			{reply: `{"content":[],"structuredContent":{"a":1}}`, want: `{"type":"json","json":{"a":1}}`},
			{reply: `{"content":[{"type":"image","mimeType":"image/gif","data":"R0lGOA=="}]}`, want: `{"type":"image","mimeType":"image/gif","data":"R0lGOA=="}`},
			{reply: `{"content":[{"type":"resource","resource":{"uri":"a:b","text":"inside"}}]}`, want: `{"type":"text","text":"inside"}`},
			{reply: `{"content":[{"type":"audio","data":"AA=="}]}`, want: `{"type":"text","text":"[Content of the type \"audio\" was left out.]"}`},
			{reply: `{"content":[{"type":"text","text":"no such city"}],"isError":true}`, wantErr: "no such city"},
			{reply: `{"isError":true}`, wantErr: "no message"},
			{reply: ``, wantErr: "reply is not"},
		} {
			got, err := h.guest(oneTool, `(call $output <<`+c.reply+`>>)`).run(t)
			if c.wantErr != "" {
				wantError(t, err, c.wantErr)
			} else {
				wantOutput(t, `{"content":[`+c.want+`]}`)(got, err)
			}
		}
	})
}

func TestOtherHostsReadSettings(t *testing.T) {
	setting := func(name string) string { return `(call $return (call $config_get (call $block <<` + name + `>>)))` }
	settings := map[string]string{"tools": `{"name":"set"}`, "reply": `{"content":[{"type":"text","text":"eu"}]}`}
	eachHost(t, func(t *testing.T, h otherHost) {
		m := load(t, h.guest(setting("tools"), setting("reply")).build(t), Options{Settings: settings})
		wantOutput(t, "eu")(open(t, m, &Grants{Settings: settings}).call(m.Manifest.Tools[0].Name, input{}))
	})
}

func TestMemoryAndVariablesLastForTheSession(t *testing.T) {
	// The first call sets the variable, the second reads and deletes it, and the third finds none.
	const call = `(call $log_info (call $var_get (call $block <<v>>)))
		(call $var_set (call $block <<v>>) (if (result i64) (global.get $n) (then (i64.const 0)) (else (call $block <<kept>>))))
		(global.set $n (i32.const 1))` + noContent
	eachHost(t, func(t *testing.T, h otherHost) {
		m := h.guest(oneTool, call).load(t, Limits{})
		for range 2 {
			u := open(t, m, &Grants{})
			for _, want := range []string{`""`, `"kept"`, `""`} {
				u.host.events = nil
				u.must("t", input{})
				wantText(t, u.host.log(), `"message":`+want)
			}
		}
	})
}

func TestEveryImportOfOtherHostsLinks(t *testing.T) {
	for _, c := range []struct{ names, use, logs string }{
		{names: "create_elicitation create_message get_access_token get_keyring_secret", use: `(drop (call $%s (call $block <<{}>>)))`},
		{names: "list_roots", use: `(drop (call $%s))`},
		{"notify_logging_message notify_progress notify_resource_updated notify_url_elicitation_completed", `(call $%s (call $block <<half way>>))`, "half way"},
		{"notify_tool_list_changed notify_prompt_list_changed notify_resource_list_changed", `(call $%s) (call $log_info (call $block <<went on>>))`, "went on"},
	} {
		for name := range strings.FieldsSeq(c.names) {
			t.Run(name, func(t *testing.T) {
				if _, ok := offered()[[2]string{"extism:host/user", name}]; !ok {
					t.Fatal("it is not in extism:host/user")
				}
				u := open(t, otherHosts[1].guest(oneTool, fmt.Sprintf(c.use, name)+noContent).load(t, Limits{}), &Grants{})
				if _, err := u.raw(); c.logs == "" {
					wantError(t, err, name, "does not offer")
				} else {
					wantOutput(t, true)(fmt.Sprint(strings.Contains(u.host.log(), c.logs)), err)
				}
			})
		}
	}
}
