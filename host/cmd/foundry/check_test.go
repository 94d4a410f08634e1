package main_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"foundry/host/internal/testenv"
)

// speaker returns a module with this manifest, whose foundry_call is the given code. That may
// use (call $say N) to output the Nth text, and (call $ask N) to send it to the host.
func speaker(t *testing.T, manifest, code string, texts ...string) string {
	t.Helper()
	return string(testenv.WAT(t, speakerText(manifest, code, texts...)))
}

func speakerText(manifest, code string, texts ...string) string {
	var data strings.Builder
	for i, text := range append([]string{manifest}, texts...) {
		fmt.Fprintf(&data, `(data (i32.const %d) "`, i<<12)
		for _, b := range []byte(text) {
			fmt.Fprintf(&data, `\%02x`, b)
		}
		data.WriteString("\")\n")
	}
	return `(module
		(import "extism:host/env" "alloc" (func $alloc (param i64) (result i64)))
		(import "extism:host/env" "length" (func $length (param i64) (result i64)))
		(import "extism:host/env" "store_u8" (func $store (param i64 i32)))
		(import "extism:host/env" "input_load_u8" (func $input (param i64) (result i32)))
		(import "extism:host/env" "output_set" (func $output (param i64 i64)))
		(import "foundry:host/v1" "call" (func $host (param i64) (result i64)))
		(memory 1)` + data.String() + `
		(func $block (param $at i32) (result i64) (local $n i32) (local $block i64)
			(local.set $at (i32.shl (local.get $at) (i32.const 12)))
			(loop $measure (br_if $measure (i32.load8_u (i32.add (local.get $at) (local.tee $n (i32.add (local.get $n) (i32.const 1)))))))
			(local.set $block (call $alloc (i64.extend_i32_u (local.get $n))))
			(loop $copy
				(local.set $n (i32.sub (local.get $n) (i32.const 1)))
				(call $store (i64.add (local.get $block) (i64.extend_i32_u (local.get $n))) (i32.load8_u (i32.add (local.get $at) (local.get $n))))
				(br_if $copy (local.get $n)))
			(local.get $block))
		(func $say (param i32) (local $block i64)
			(call $output (local.tee $block (call $block (local.get 0))) (call $length (local.get $block))))
		(func $ask (param i32) (drop (call $host (call $block (local.get 0)))))
		(func (export "foundry_manifest") (result i32) (call $say (i32.const 0)) (i32.const 0))
		(func (export "foundry_call") (result i32) ` + code + ` (i32.const 0)))`
}

const (
	sayFirst    = "(call $say (i32.const 1))"
	soundTool   = `{"abi":1,"tools":[{"name":"t","description":"d"}]}`
	soundResult = `{"output":{"content":[{"type":"text","text":"ok"}]}}`
)

// findings checks a module, and returns each finding as "SEVERITY WHERE: MESSAGE".
func (p *project) findings(module string, args ...string) []string {
	p.t.Helper()
	p.write("p.wasm", module)
	r := p.run(append([]string{"check", "p.wasm", "--json"}, args...)...)
	report := decode[struct {
		OK       bool
		Errors   int
		Findings []map[string]string
	}](p.t, r.stdout)
	equal(p.t, "ok", report.OK, report.Errors == 0)
	r.exits(min(report.Errors, 1) * 2)
	var lines []string
	for _, f := range report.Findings {
		lines = append(lines, f["severity"]+" "+f["where"]+": "+f["message"])
	}
	return lines
}

func TestCheckSaysPreciselyWhatIsWrong(t *testing.T) {
	t.Parallel()
	withSchema := func(schema string) string {
		return `{"abi":1,"tools":[{"name":"t","description":"d","inputSchema":` + schema + `}]}`
	}
	type lines = []string
	for name, c := range map[string]struct {
		manifest, code, reply string
		// want has the start of each finding, with ... for any text.
		want lines
	}{
		"sound":             {soundTool, sayFirst, soundResult, nil},
		"no output":         {soundTool, "", "", nil},
		"error of its own":  {soundTool, sayFirst, `{"error":{"message":"no such order"}}`, nil},
		"manifest not JSON": {`{"abi":1,"tools":[,]}`, "", "", lines{"error manifest: it is not JSON...byte 19"}},
		"newer ABI":         {`{"abi":2,"tools":7}`, "", "", lines{"error manifest: it needs plugin ABI 2"}},
		"no ABI":            {`{"tools":[{"name":"t"}]}`, "", "", lines{"error manifest: its manifest does not give its ABI"}},
		"wrong types": {`{"abi":1,"tools":[{"name":"t","readOnly":"yes"}],"agents":{}}`, "", "", lines{
			"error manifest.agents: it must be a list", `error manifest.tools[t].readOnly: it must be true or false, not "yes"`}},
		"every fault of a manifest": {
			`{"abi":1,"agents":[{"name":"a","tools":["refnd"]}],"tools":[{"name":"refund","needs_approval":true},{"name":"b c"},{"name":"s","inputSchema":{"type":"string"}}],
			"permissions":{"files":[{"path":"data"}]},"subscribers":[{"name":"s","events":["tool"]}]}`, "", "", lines{
				`warning manifest.tools[refund]: the host ignores the field "needs_approval"; did you mean "needsApproval"?`,
				`error manifest.tools[1]: the tool name "b c"`, "error manifest.tools[s]: the input schema",
				`error manifest.agents[a]: names the tool "refnd"...did you mean "refund"`, "error manifest.permissions.files[0]: the folder",
				`warning manifest.subscribers[s]: "tool" matches no event`, "warning manifest.tools[1].name: providers take"}},
		"refused property": {withSchema(`{"properties":{"filter[id]":{"type":"string"}}}`), "", "", lines{`error manifest.tools[t].inputSchema.properties: Anthropic refuses..."filter[id]"`}},
		"unknown type":     {withSchema(`{"properties":{"n":{"type":"int"}}}`), "", "", lines{`error manifest.tools[t].inputSchema.properties.n.type: "int" is not a type`}},
		"mended schema": {withSchema(`{"anyOf":[{"properties":{"l":{"type":"array"},"e":{"enum":[1]}}}],"required":["x"]}`), "", "", lines{
			"warning manifest.tools[t]: it was not called", "warning manifest.tools[t].inputSchema.anyOf: OpenAI and Anthropic", `warning manifest.tools[t].inputSchema.required: "x"`,
			"warning manifest.tools[t].inputSchema.anyOf[0].properties.e.enum", "warning manifest.tools[t].inputSchema.anyOf[0].properties.l: ...without items"}},
		"trap":             {soundTool, "unreachable", "", lines{"error tool call of t: given {}...unreachable"}},
		"bare status":      {soundTool, "(return (i32.const 7))", "", lines{"warning tool call of t: the plugin returned the status 7"}},
		"own memory":       {soundTool, "(call $output (i64.const 60000) (i64.const 9))", "", lines{"error tool call of t: ...copy it into a block"}},
		"reply not JSON":   {soundTool, sayFirst, "ok", lines{"error tool call of t: reply: it is not JSON"}},
		"unwrapped reply":  {soundTool, sayFirst, `{"content":[]}`, lines{"error tool call of t: reply: ...wrap it"}},
		"error as text":    {soundTool, sayFirst, `{"error":"no"}`, lines{"error tool call of t: reply.error: it must be an object"}},
		"output as text":   {soundTool, sayFirst, `{"output":"ok"}`, lines{"error tool call of t: output: it must be an object"}},
		"output as a bare": {soundTool, sayFirst, `{"output":{"sum":5}}`, lines{"warning tool call of t: output: the host ignores", "error tool call of t: output: it has no content"}},
		"unknown part":     {soundTool, sayFirst, `{"output":{"content":[{"type":"audio"}]}}`, lines{`error tool call of t: output.content[0]: a part of the type "audio"`}},
		"read-only write": {`{"abi":1,"contextProviders":[{"name":"c"}]}`, "(call $ask (i32.const 1))", `{"op":"state.set","scope":"plugin","key":"k","value":1}`,
			lines{"error context call of c: it is read-only, but tried state.set"}},
		"no ruling":      {`{"abi":1,"policies":[{"name":"p"}]}`, sayFirst, `{"output":{"decision":"yes"}}`, lines{`error policy call of p: output: its decision is "yes"`}},
		"added tool":     {`{"abi":1,"agents":[{"name":"a","assemble":true}]}`, sayFirst, `{"output":{"tools":["x"]}}`, lines{`error assemble call of a: output: names the tool "x"`}},
		"no approval":    {`{"abi":1,"tools":[{"name":"t","description":"d","approvalCheck":true}]}`, "", "", lines{"error approval call of t: output: it must be"}},
		"strict decoder": {soundTool, `(if (i32.ne (call $input (i64.const 2)) (i32.const 107)) (then unreachable))`, "", lines{"error tool call of t: it fails when the call has a field"}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			wantFindings(t, newProject(t).findings(speaker(t, c.manifest, c.code, c.reply)), c.want...)
		})
	}
}

func wantFindings(t *testing.T, got []string, want ...string) {
	t.Helper()
	if len(got) != len(want) {
		t.Fatalf("want %d findings, got:\n%s", len(want), strings.Join(got, "\n"))
	}
	for i := range want {
		contains(t, got[i], strings.Split(want[i], "...")...)
	}
}

func TestCheckListsEveryFaultOfAModule(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	wantFindings(t, p.findings("<html>"), "error module: ...give a .wasm file")
	wantFindings(t, p.findings(string(testenv.WAT(t, `(module
		(import "env" "abort" (func)) (import "extism:host/env" "alloc" (func (param i32) (result i32)))
		(memory 5000) (func (export "foundry_call") (param i32)))`))),
		"AssemblyScript", `"alloc"...declare it as (i64) -> (i64)`, "memory_mib", "foundry_call has the type (i32) -> ()", "but not foundry_manifest")
	p.run("check", "gone.wasm").exits(2).notes("does not exist")
}

func TestCheckTakesAPluginForAnotherHost(t *testing.T) {
	t.Parallel()
	servlet := func(reply string) string {
		module := speakerText(`{"tools":[{"name":"t","description":"d"}]}`, sayFirst, reply)
		return string(testenv.WAT(t, strings.NewReplacer("foundry_manifest", "describe", "foundry_call", "call").Replace(module)))
	}
	p := newProject(t)
	wantFindings(t, p.findings(servlet(`{"content":[]}`)))
	wantFindings(t, p.findings(servlet("ok")), "error tool call of t: the plugin's reply is not")
}

func TestCheckStopsCallingAPluginThatHangs(t *testing.T) {
	t.Parallel()
	module := speaker(t, `{"abi":1,"hooks":[{"name":"a"},{"name":"b"},{"name":"c"}]}`, "(loop $l (br $l))")
	wantFindings(t, newProject(t).findings(module, "--call-timeout", "50ms"), "error hook call of a...timed out", "error hook call of b", "no more were made")
}

func TestCheckGrantsAndStoresNothingAndStrictFailsOnAWarning(t *testing.T) {
	t.Parallel()
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("the plugin reached the server") }))
	defer server.Close()
	p := newProject(t)
	p.configure("[plugins.p]\nsource = 'p.wasm'\nnet = [%q]", server.Listener.Addr())
	p.write("p.wasm", speaker(t, `{"abi":1,"tools":[{"name":"t"}],"\u001b[2J":1}`, "(call $ask (i32.const 1))", `{"op":"http","request":{"url":"`+server.URL+`"}}`))

	p.run("check", "p").exits(0).prints("no description", "Passed: 0 errors, 2 warnings, 2 trial calls.").hides("\x1b")
	p.run("check", "p", "--strict").exits(2).prints("Failed")
	p.lacksFile(".foundry")
}

func TestPluginOfTheGoSDKPassesTheCheck(t *testing.T) {
	t.Parallel()
	newProject(t).run("check", "--strict", "memory").exits(0).prints("Passed")
}
