package scripting_test

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"foundry/scripting"
)

var table = []scripting.Function{
	{
		Name: "test.echo", Description: "Gives its input back.", InputSchema: json.RawMessage(`{"type":"object"}`),
		Call: func(_ context.Context, input json.RawMessage) (json.RawMessage, error) { return input, nil },
	},
	{Name: "test.fail", Call: func(context.Context, json.RawMessage) (json.RawMessage, error) { return nil, errors.New("no luck") }},
	{Name: "nothing", Call: func(context.Context, json.RawMessage) (json.RawMessage, error) { return nil, nil }},
}

func start(t testing.TB, limits scripting.Limits) *scripting.Interpreter {
	in := scripting.New(limits)
	t.Cleanup(in.Close)
	return in
}

// patient has no time limit that a starved machine could reach.
var patient = scripting.Limits{Compute: 5 * time.Minute}

// roomy also leaves space for the race detector, whose memory counts against the cap.
var roomy = scripting.Limits{Compute: patient.Compute, MemoryBytes: 2 << 30}

func wantValue(t *testing.T, in *scripting.Interpreter, source, want string) {
	t.Helper()
	if value, err := in.Run(t.Context(), scripting.Script{Source: source, Functions: table}); err != nil || string(value) != want {
		t.Errorf("%s\ngave %s, %v; want %s", source, value, err, want)
	}
}

func wantFailure(t *testing.T, in *scripting.Interpreter, source, want string) (killed bool) {
	t.Helper()
	value, err := in.Run(t.Context(), scripting.Script{Source: source, Functions: table})
	failure, ok := errors.AsType[*scripting.Error](err)
	if !ok {
		t.Fatalf("%s\ngave %.100s, %v; want a failure", source, value, err)
	}
	if !strings.Contains(failure.Error(), want) {
		t.Errorf("%s\nfailed with %q; want %q", source, failure, want)
	}
	return failure.Killed
}

func TestTheLastExpressionIsTheValue(t *testing.T) {
	in := start(t, patient)
	for source, want := range map[string]string{
		``:                            `null`,
		`const b = 1, c = 2; {b, c};`: `{"b":1,"c":2}`,
		"nothing()\n{\n  x: {y: 1},\n  z: 2\n} // it":    `{"x":{"y":1},"z":2}`,
		`{ const d = 7; d }`:                             `7`,
		"if (true)\n{ NaN }":                             `null`,
		`const a = 1`:                                    `null`,
		`1; (2 + 3) * 2;; // the end`:                    `10`,
		`"<é>"`:                                          `"<é>"`,
		"#!/usr/bin/env foundry\n1":                      `1`,
		`test.echo({n: 1}).n`:                            `1`,
		`(await test.echo({n: 2})).n`:                    `2`,
		`test.echo()`:                                    `{}`,
		`typeof nothing()`:                               `"undefined"`,
		`if (true) return 1; 2`:                          `1`,
		`if (false) { 1 } else { 2 }`:                    `2`,
		`if (false) 1`:                                   `null`,
		`f(); function f() { return 3 }`:                 `3`,
		`(async () => test.echo({a: 4}))()`:              `{"a":4}`,
		`await Promise.all([test.echo({}), 1])`:          `[{},1]`,
		`try { test.fail() } catch (e) { e }`:            `"Error: test.fail: no luck"`,
		`[new Set([1]), new Map([["a", 2n]])]`:           `[[1],{"a":"2"}]`,
		`sleep(1); fns().map(f => f.name)`:               `["test.echo","test.fail","nothing"]`,
		`describe("test.echo")`:                          `{"name":"test.echo","description":"Gives its input back.","inputSchema":{"type":"object"}}`,
		`await new Promise(r => setTimeout(r, 1, 5))`:    `5`,
		`"use strict"; (function () { return !this })()`: `true`,
	} {
		wantValue(t, in, source, want)
	}
}

func TestVariablesLastAndMayBeDeclaredAgain(t *testing.T) {
	in := start(t, patient)
	wantValue(t, in, `const {a, b: [c = 3], ...rest} = await test.echo({a: 1, b: [], d: 4}); let n = 0; var v = 5; function up() { return ++n }; class K {}`, `null`)
	wantValue(t, in, `up(); n += 10; [a, c, rest.d, up(), v, typeof K]`, `[1,3,4,12,5,"function"]`)
	wantValue(t, in, `const a = "again"; a`, `"again"`)
	wantValue(t, in, `var v = v ?? 0, w = w ?? 1; var up; function up() { return 7 }; [v, w, up()]`, `[5,1,7]`)
	wantFailure(t, in, `test.fail(); var v = "never"`, "no luck")
	wantValue(t, in, `v`, `5`)
	wantFailure(t, in, `const reached = 1; test.fail(); const a = "never"`, "no luck")
	wantValue(t, in, `[a, reached]`, `["again",1]`)
	wantValue(t, in, `const test = "hidden"`, `null`)
	wantValue(t, in, `test.echo({})`, `{}`)
}

func TestAFailureGivesItsLine(t *testing.T) {
	in := start(t, roomy)
	for source, want := range map[string]string{
		"1\ntest.fail()\n3":                          "line 2: test.fail: no luck",
		"await 1\n\nawait test.fail()":               "line 3: test.fail: no luck",
		"function f() {\n  null.x\n}\nf()":           "line 2: TypeError",
		"1\nthrow {code: 7}":                         `line 2: {"code":7}`,
		"1\nlet = = 2":                               "line 2: SyntaxError",
		"if (1) {\n":                                 "line 1: SyntaxError",
		"let a\nlet a":                               "line 2: SyntaxError",
		"}); (function () {":                         "SyntaxError",
		"\ntest.echo('text')":                        "line 2: TypeError: test.echo takes one object",
		"async function f() {\ntest.fail() }\nf();1": "line 2: test.fail: no luck",
		"await new Promise(() => {})":                "nothing will settle",
		"const o = {}; o.o = o; o":                   "cannot be JSON",
		"describe('test.ech')":                       "it has [test.echo, test.fail, nothing]",
		"sleep('long')":                              "milliseconds",
		"\nfunction f() { f() }\nf()":                "line 2: the script nested or recursed too deeply",
		"'x'.repeat(17 << 20)":                       "value is over 16 MiB",
		"test.echo({a: 'x'.repeat(17 << 20)})":       "argument is over 16 MiB",
		strings.Repeat(" ", 1<<20+1):                 "over 1 MiB",
	} {
		if wantFailure(t, in, source, want) {
			t.Errorf("%.100s\nkilled the child", source)
		}
	}
}

func TestARunawayScriptIsOnlyAnError(t *testing.T) {
	const memory, deep, slow = "more than 256 MiB of memory", "too deeply", "computed for more than"
	hasty := scripting.Limits{Compute: 200 * time.Millisecond}
	for _, c := range []struct {
		source, want string
		limits       scripting.Limits
	}{
		{`'x'.repeat(1<<30)`, memory, patient},
		{`new Uint8Array(1<<30).fill(1)`, memory, patient},
		{`const all = []; for (;;) all.push(new Uint8Array(1<<20))`, memory, patient},
		{`JSON.parse('['.repeat(1e7))`, deep, roomy},
		{`const a = []; a.push(a); a.flat(Infinity)`, deep, roomy},
		{`/^(a+)+(?=b)$/.test('a'.repeat(100))`, slow, hasty},
		{`Array.prototype.indexOf.call({length: 2**50}, 1)`, slow, hasty},
		{`7n**100000000n`, slow, hasty},
		{`for (;;) try { for (;;); } catch {}`, slow, hasty},
		{`for (;;) await 1`, slow, hasty},
		{`({toJSON() { for (;;); }})`, slow, hasty},
		{`for (;;) try { test.fail() } catch {}`, "more than 50 calls", scripting.Limits{Calls: 50, Compute: patient.Compute}},
	} {
		t.Run(c.source, func(t *testing.T) {
			t.Parallel()
			in := start(t, c.limits)
			wantFailure(t, in, c.source, c.want)
			if c.limits != hasty {
				wantValue(t, in, `1 + 1`, `2`)
			}
		})
	}
}

func TestNestedQuantifiersEnd(t *testing.T) {
	// Which of its two engines goja gives this to decides whether it is quick or is stopped.
	value, err := start(t, scripting.Limits{Compute: 200 * time.Millisecond}).Run(t.Context(), scripting.Script{Source: `/^(a+)+$/.test('a'.repeat(5000) + '!')`})
	if string(value) != "false" && (err == nil || !strings.Contains(err.Error(), "computed for more than")) {
		t.Errorf("it gave %s, %v", value, err)
	}
}

func TestGarbageDoesNotCountAgainstTheCap(t *testing.T) {
	wantValue(t, start(t, scripting.Limits{Compute: patient.Compute, MemoryBytes: 1 << 30}), `let n = 0; for (let i = 0; i < 400; i++) n += new Uint8Array(4 << 20).length; n >> 20`, `1600`)
}

func TestTheContextEndsAScript(t *testing.T) {
	for _, rest := range []string{`for (;;);`, `sleep(1e7)`} {
		in := start(t, patient)
		ctx, cancel := context.WithCancelCause(t.Context())
		enough := errors.New("enough")

		_, err := in.Run(ctx, scripting.Script{Source: "const a = 1; console.log();" + rest, Log: func(string) { cancel(enough) }})

		if failure, ok := errors.AsType[*scripting.Error](err); !ok || !failure.Killed || !errors.Is(err, enough) {
			t.Errorf("%s ended with %#v", rest, err)
		}
		wantValue(t, in, `typeof a`, `"undefined"`)
	}
}

func TestAScriptHasNothingButItsTable(t *testing.T) {
	in := start(t, patient)
	wantValue(t, in, `["require", "process", "fetch", "XMLHttpRequest", "Deno", "os"].filter(name => name in globalThis)`, `[]`)

	// A parser that read this would fail, since it is no source map.
	path := filepath.Join(t.TempDir(), "private.map")
	if err := os.WriteFile(path, []byte("private"), 0o600); err != nil {
		t.Fatal(err)
	}
	comment := "//# sourceMappingURL=file://" + filepath.ToSlash(path)
	wantValue(t, in, `eval("1\n`+comment+`")`+"\n"+comment, `1`)

	wantValue(t, in, `const kept = test.echo`, `null`)
	if _, err := in.Run(t.Context(), scripting.Script{Source: `kept({})`}); err == nil || !strings.Contains(err.Error(), `no function "test.echo"`) {
		t.Errorf("a function of an earlier table gave %v", err)
	}
}

func TestGlobalsAndTheLog(t *testing.T) {
	var lines []string
	_, err := start(t, patient).Run(t.Context(), scripting.Script{
		Source:  `console.log("hello", args, undefined); for (let i = 0; i < 9; i++) console.error("x".repeat(600000))`,
		Globals: map[string]json.RawMessage{"args": json.RawMessage(`{"a":1}`)},
		Log:     func(line string) { lines = append(lines, line[max(0, len(line)-26):]) },
	})
	if want := []string{`hello {"a":1} undefined`, strings.Repeat("x", 26), "[The log is cut at 1 MiB.]"}; err != nil || !slices.Equal(lines, want) {
		t.Errorf("the log is %q, %v", lines, err)
	}
}

func BenchmarkStart(b *testing.B) {
	in := start(b, patient)
	for b.Loop() {
		if _, err := in.Run(b.Context(), scripting.Script{Source: `1`}); err != nil {
			b.Fatal(err)
		}
		in.Close()
	}
}

func BenchmarkThousandCalls(b *testing.B) {
	in := start(b, patient)
	for b.Loop() {
		if _, err := in.Run(b.Context(), scripting.Script{Source: `for (let i = 0; i < 1000; i++) test.echo({i})`, Functions: table}); err != nil {
			b.Fatal(err)
		}
	}
}
