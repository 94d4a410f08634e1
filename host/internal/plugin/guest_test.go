package plugin

import (
	"cmp"
	"encoding/json"
	"fmt"
	"regexp"
	"strings"
	"testing"

	"foundry/host/internal/cache"
	"foundry/host/internal/event"
	"foundry/host/internal/testenv"
	"foundry/sdk/api"
)

// watGuest is a module in the text format. In its parts, <<text>> stands for the
// address and the length of that text, and NAME of $NAME may be any import.
type watGuest struct {
	// call and manifest are the bodies of the two exports, which then return 0.
	// They have the locals $i (i32) and $b (i64).
	call, manifest string
	// fields are more of the module. With foreign set, they hold its only exports.
	fields  string
	foreign bool
	pages   int
}

const plainManifest = `(call $output <<{"abi":1,"tools":[{"name":"t"}]}>>)`

// The first page is free for a test's own use. Texts start at the second.
const watHelpers = `
(func $block (param $at i32) (param $n i32) (result i64) (local $b i64)
  (local.set $b (call $alloc (i64.extend_i32_u (local.get $n))))
  (loop $next (if (local.get $n) (then
    (local.set $n (i32.sub (local.get $n) (i32.const 1)))
    (call $store_u8 (i64.add (local.get $b) (i64.extend_i32_u (local.get $n))) (i32.load8_u (i32.add (local.get $at) (local.get $n))))
    (br $next))))
  (local.get $b))
(func $return (param i64) (call $output_set (local.get 0) (call $length (local.get 0))))
(func $output (param i32 i32) (call $return (call $block (local.get 0) (local.get 1))))
;; $number outputs an unsigned number, after the spaces that JSON allows.
(func $number (param $n i32) (local $b i64) (local $at i64)
  (local.set $b (call $block <<{"output":          }>>))
  (local.set $at (i64.add (local.get $b) (i64.const 19)))
  (loop $next
    (call $store_u8 (local.get $at) (i32.add (i32.const 48) (i32.rem_u (local.get $n) (i32.const 10))))
    (local.set $at (i64.sub (local.get $at) (i64.const 1)))
    (br_if $next (local.tee $n (i32.div_u (local.get $n) (i32.const 10)))))
  (call $return (local.get $b)))
;; $open opens a file in the first folder to read and write, and leaves its descriptor at address 0.
(func $open (param i32 i32) (param $oflags i32) (result i32)
  (call $path_open (i32.const 3) (i32.const 1) (local.get 0) (local.get 1) (local.get $oflags) (i64.const 66) (i64.const 0) (i32.const 0) (i32.const 0)))
(func $write (param $fd i32) (param i32 i32) (result i32)
  (i32.store (i32.const 8) (local.get 1))
  (i32.store (i32.const 12) (local.get 2))
  (call $fd_write (local.get $fd) (i32.const 8) (i32.const 1) (i32.const 16)))
(func $sleep (param i64)
  (i64.store (i32.const 88) (local.get 0))
  (drop (call $poll_oneoff (i32.const 64) (i32.const 128) (i32.const 1) (i32.const 16))))
`

var watText = regexp.MustCompile(`<<(?s:.*?)>>`)

func (g watGuest) build(t testing.TB) []byte {
	t.Helper()
	body := watHelpers + g.fields
	if !g.foreign {
		const export = "\n(func (export %q) (result i32) (local $i i32) (local $b i64) %s\n(i32.const 0))"
		body += fmt.Sprintf(export, exportManifest, cmp.Or(g.manifest, plainManifest)) + fmt.Sprintf(export, exportCall, g.call)
	}
	var data, imports strings.Builder
	address := pageSize
	body = watText.ReplaceAllStringFunc(body, func(text string) string {
		text = text[2 : len(text)-2]
		for _, b := range []byte(text) {
			fmt.Fprintf(&data, `\%02x`, b)
		}
		address += len(text)
		return fmt.Sprintf("(i32.const %d) (i32.const %d)", address-len(text), len(text))
	})
	words := map[string]bool{}
	for _, word := range strings.FieldsFunc(body, func(r rune) bool { return strings.ContainsRune(" \t\n()", r) }) {
		words[word] = true
	}
	for name, sig := range offered() {
		if words["$"+name[1]] {
			types := strings.NewReplacer(",", "", " -> (", " (result ").Replace(sig.String())
			fmt.Fprintf(&imports, "(import %q %q (func $%s (param %s))\n", name[0], name[1], name[1], types[1:])
		}
	}
	return testenv.WAT(t, fmt.Sprintf("(module %s (memory (export \"memory\") %d) %s\n(data (i32.const %d) \"%s\"))",
		&imports, cmp.Or(g.pages, 2), body, pageSize, &data), "--debug-names")
}

func (g watGuest) load(t testing.TB, limits Limits) *Module {
	t.Helper()
	return load(t, g.build(t), Options{Limits: limits})
}

// run makes one call with no grants.
func (g watGuest) run(t testing.TB) (string, error) {
	t.Helper()
	return open(t, g.load(t, Limits{}), &Grants{}).raw()
}

// repeat is a loop that runs n times, and counts in $i.
func repeat(n int, body string) string {
	return fmt.Sprintf(`(local.set $i (i32.const 0))
		(loop $again %s (br_if $again (i32.lt_u (local.tee $i (i32.add (local.get $i) (i32.const 1))) (i32.const %d))))`, body, n)
}

func forever(body string) string { return "(loop $forever " + body + " (br $forever))" }

func load(t testing.TB, module []byte, opts Options) *Module {
	t.Helper()
	opts.Name = "guest"
	m, err := Load(t.Context(), module, opts)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(m.Close)
	return m
}

// probe is the Go guest, loaded once. Tests share its compiled code, and may give it other time limits.
var probe *Module

func loadProbe(t testing.TB) *Module {
	t.Helper()
	if probe == nil {
		m, err := Load(t.Context(), testenv.GoPlugin(t, "./testdata/probe"), probeOptions(t))
		if err != nil {
			t.Fatal(err)
		}
		probe = m
	}
	m := *probe
	return &m
}

func probeOptions(t testing.TB) Options {
	t.Helper()
	shared, err := cache.Open(testenv.CacheDir())
	if err != nil {
		t.Fatal(err)
	}
	return Options{Name: "guest", Cache: shared, Limits: Limits{MemoryMiB: 64}}
}

// input is that of every tool of the probe.
type input struct {
	Path   string `json:"path,omitempty"`
	Text   string `json:"text,omitempty"`
	Method string `json:"method,omitempty"`
	URL    string `json:"url,omitempty"`
	N      int    `json:"n,omitempty"`
}

// user is a session with the host that its calls are given.
type user struct {
	t       testing.TB
	session *Session
	host    *testHost
}

func open(t testing.TB, m *Module, grants *Grants) *user {
	u := &user{t, m.Open(grants), newTestHost()}
	t.Cleanup(u.session.Close)
	return u
}

func toolCall(name string, in any) api.Call {
	return api.Call{Kind: api.KindTool, Name: name, Input: event.Marshal(in), Run: api.Run{CallID: "call_1"}}
}

// raw calls a guest that has one tool, and returns its output as it is.
func (u *user) raw() (string, error) {
	output, err := u.session.Call(u.t.Context(), toolCall("t", input{}), u.host)
	return string(output), err
}

// call returns the text of a tool's result.
func (u *user) call(tool string, in input) (string, error) {
	output, err := u.session.Call(u.t.Context(), toolCall(tool, in), u.host)
	if err != nil {
		return "", err
	}
	var result api.Result
	err = json.Unmarshal(output, &result)
	return api.PlainText(result.Content), err
}

func (u *user) must(tool string, in input) string {
	u.t.Helper()
	text, err := u.call(tool, in)
	if err != nil {
		u.t.Fatalf("%s %+v: %v", tool, in, err)
	}
	return text
}

func wantError(t testing.TB, err error, parts ...string) {
	t.Helper()
	if err == nil {
		t.Fatalf("got no error, want one with %q", parts)
	}
	wantText(t, err.Error(), parts...)
}

func wantText(t testing.TB, got string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(got, part) {
			t.Errorf("got %.1000q, want it to have %q", got, part)
		}
	}
}

// wantOutput returns a check for the two results of a call.
func wantOutput(t testing.TB, want any) func(string, error) {
	return func(got string, err error) {
		t.Helper()
		if err != nil || got != fmt.Sprint(want) {
			t.Errorf("got %.200q and the error %v, want %.200q", got, err, fmt.Sprint(want))
		}
	}
}
