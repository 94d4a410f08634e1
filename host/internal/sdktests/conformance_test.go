package sdktests

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"foundry/host"
	"foundry/host/internal/cache"
	"foundry/host/internal/model/modeltest"
	"foundry/host/internal/plugin"
	"foundry/host/internal/run"
	"foundry/host/internal/testenv"
	"foundry/sdk/api"
)

type object = map[string]any

// awkward has what each step from JSON to a language's strings and back can get wrong.
const awkward = "quote \" backslash \\ slash / tab \t line \n bell \a zero \x00 %s é 中 😀 \u2028 \\u0041"

func load(t *testing.T, wasm []byte) *plugin.Module {
	m, err := plugin.Load(t.Context(), wasm, plugin.Options{Name: "kit", Cache: must(cache.Open(testenv.CacheDir())), Limits: plugin.Limits{LoadTimeout: patience, CallTimeout: patience}})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(m.Close)
	return m
}

func TestEachSDKWritesTheSameManifest(t *testing.T) {
	inEach(t, languages[1:], func(t *testing.T, language string, wasm []byte) {
		want := load(t, module(t, "testdata/go")).Manifest
		if !slices.Contains(fullLanguages, language) {
			want.Agents, want.Tools = want.Agents[:1], want.Tools[:len(want.Agents[0].Tools)]
			want.Hooks, want.Skills, want.Policies, want.Webhooks, want.Deliveries = nil, nil, nil, nil, nil
		}
		got := load(t, wasm).Manifest
		for _, tools := range [][]api.Tool{got.Tools, want.Tools} { // each agent's own list keeps its order
			slices.SortFunc(tools, func(a, b api.Tool) int { return strings.Compare(a.Name, b.Name) })
		}
		sameJSON(t, encode(got), strings.ReplaceAll(encode(want), "_go", "_"+language))
	})
}

func TestEachSDKConforms(t *testing.T) {
	inEach(t, languages, func(t *testing.T, language string, wasm []byte) {
		mirror := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("X-Kind", "mirror")
			if r.Header.Get("Authorization") == "Bearer "+secret {
				w.WriteHeader(http.StatusTeapot)
			}
			_, _ = io.Copy(w, bytes.NewReader(must(io.ReadAll(r.Body))))
		}))
		t.Cleanup(mirror.Close)
		address := mirror.Listener.Addr().String()
		s := newStage(t, "basic_"+language, pluginTable(t, "kit", wasm, fmt.Sprintf(`
			net = ["POST %s/open"]
			secrets = { TOKEN = [%[1]q] }
			config = { region = "süd" }
			browser = true`, address)))
		for name, test := range map[string]func(*testing.T, *stage){
			"text": testText, "numbers": testNumbers, "JSON": testJSON, "parts": testParts, "failures": testFailures,
			"run": testRun, "time and randomness": testTimeAndRandomness, "state": testState, "events": testEvents,
			"context": testContext, "approval": testApproval, "script": testScript,
			"HTTP": func(t *testing.T, s *stage) { testHTTP(t, s, mirror.URL) },
		} {
			s.request = host.Request{Agent: "basic_" + language, Message: "Go on."}
			t.Run(name, func(t *testing.T) { test(t, s) })
		}
	})
}

func testText(t *testing.T, s *stage) {
	texts := []string{awkward, strings.Repeat(awkward, 1000)}
	for size := 1; size <= 8; size++ { // blocks are copied eight bytes at a time
		texts = append(texts, strings.Repeat("x", size))
	}
	var calls []modeltest.Call
	for _, text := range texts {
		calls = append(calls, call("echo", object{"text": text}))
	}
	calls = append(calls, call("echo", ` { "te\u0078t" : "\ud83d\ude00\u00e9\/" } `))
	same(t, s.do(t, calls...), append(texts, "😀é/")...)
}

func testNumbers(t *testing.T, s *stage) {
	same(t, s.do(t,
		call("add", `{"a": 2, "b": 3}`), call("add", `{"a": -1.5e2, "b": 0.25}`),
		call("next", `{"n": 9007199254740992}`), call("next", `{"n": 9223372036854775806}`), call("next", `{"n": -9223372036854775808}`),
		call("next", `{"n": 3.0}`), call("next", `{"n": 1e3}`), call("next", `{"n": 0}`),
	), "5", "-149.75", "9007199254740993", "9223372036854775807", "-9223372036854775807", "4", "1001", "1")
	sameJSON(t, s.do(t, call("add", `{"a": 0.1, "b": 0.2}`))[0], "0.30000000000000004")
}

func testParts(t *testing.T, s *stage) {
	contains(t, s.do(t, call("parts", "{}"))[0], "A chart:\n[true,false]")
	contains(t, string(s.lastRequest().Body), "data:image/gif;base64,R0lGODlhAQABAAD/ADs=")
}

func testFailures(t *testing.T, s *stage) {
	run := s.start(t, call("count", "{}"), call("fail", object{"text": `no "such" thing`}), call("count", "{}"), call("crash", "{}"), call("count", "{}"))
	got := s.results()
	// An error keeps the instance and its memory, and a crash does not.
	same(t, []string{got[0], got[2], got[4]}, "1", "2", "1")
	failures := s.await(t, run, "tool.failed", 2)
	same(t, []string{decode[struct{ Error string }](t, failures[0]).Error}, `no "such" thing`)
	contains(t, got[3], "panic: out of cheese")
}

func testRun(t *testing.T, s *stage) {
	s.request.Owner, s.request.Context = "first", object{"plan": object{"seats": 3}}
	run := s.start(t, call("whoami", "{}"))
	got := decode[object](t, s.results()[0])
	if token, _ := got["token"].(string); !strings.Contains(token, "TOKEN") || strings.Contains(token, secret) {
		t.Errorf("the secret's placeholder is %q", token)
	}
	delete(got, "token")
	sameJSON(t, encode(got), encode(object{"run": run.RunID, "owner": "first", "plan": object{"seats": 3}, "region": "süd"}))
}

func testTimeAndRandomness(t *testing.T, s *stage) {
	var seen []uint32
	for range 3 {
		before := time.Now().Unix()
		got := decode[struct {
			Seconds int64
			Random  uint32
		}](t, s.do(t, call("sample", "{}"))[0])
		if got.Seconds < before || got.Seconds > time.Now().Unix() || slices.Contains(seen, got.Random) {
			t.Errorf("got %+v at %d, after the random numbers %v", got, before, seen)
		}
		seen = append(seen, got.Random)
	}
}

func testState(t *testing.T, s *stage) {
	swap := func(tool, text string, version int) modeltest.Call {
		return call(tool, object{"text": text, "version": version})
	}
	s.request.ConversationID = s.start(t, swap("swap", awkward, 0), swap("swap", "lost", 0), swap("sneak", "refused", 1)).ConversationID
	s.start(t, swap("swap", "second", 1))
	same(t, s.results(), "nothing", "conflict", "denied", awkward)
}

func testHTTP(t *testing.T, s *stage, url string) {
	every := make([]byte, 256)
	for i := range every {
		every[i] = byte(i)
	}
	for _, body := range [][]byte{{}, every[:254], every[:255], every} { // each length of padding
		got := s.do(t, call("post", object{"url": url + "/open", "body": body}))[0]
		sameJSON(t, got, encode(object{"status": http.StatusTeapot, "kind": "mirror", "body": body}))
	}
	contains(t, s.do(t, call("post", object{"url": url + "/shut", "body": ""}))[0], "not granted")
}

func testEvents(t *testing.T, s *stage) {
	run := s.start(t, call("announce", object{"text": "héllo"}), call("fail", object{"text": "oops"}))
	sameJSON(t, s.await(t, run, "plugin.kit.news", 1)[0], `{"text": "héllo"}`)
	var lines []string
	for _, data := range s.await(t, run, "log.written", 4) {
		line := decode[struct{ Level, Message string }](t, data)
		lines = append(lines, line.Level+" "+line.Message)
	}
	same(t, lines, "debug héllo", "info héllo", "warn héllo", "error héllo")
	// The subscriber passes over the tool.completed before it.
	sameJSON(t, s.await(t, run, "plugin.kit.seen", 1)[0], `{"type": "tool.failed", "data": `+s.await(t, run, "tool.failed", 1)[0]+`}`)
}

func testContext(t *testing.T, s *stage) {
	s.do(t, call("count", "{}"))
	body := string(s.lastRequest().Body)
	if contains(t, body, "Do as you are told.", "This is turn 2."); strings.Contains(body, "This is turn 1.") {
		t.Error("the first turn's context was kept")
	}
	s.request.Message = "break"
	_, err := s.Run(t.Context(), s.request)
	contains(t, fmt.Sprint(err), "the provider broke")
}

func testApproval(t *testing.T, s *stage) {
	s.allow(t, s.start(t, call("guarded", object{"text": "let through"})))
	same(t, s.results(), "let through")
}

// These scripts open no page, so no browser is started.
func testScript(t *testing.T, s *stage) {
	got := s.do(t, call("script", object{"text": "({twice: args.n * 2})"}), call("script", object{"text": `throw new Error("no luck")`}))
	sameJSON(t, got[0], `{"twice": 42}`)
	contains(t, got[1], "no luck")
}

// bareHost serves a call that asks for no operation.
type bareHost struct{ run.Host }

func (bareHost) ReadOnly() bool               { return false }
func (bareHost) Record(string, []byte) string { return "" }

func TestEachSDKAnswersTheSameOnTheWire(t *testing.T) {
	inEach(t, languages, func(t *testing.T, _ string, wasm []byte) {
		session := load(t, wasm).Open(&plugin.Grants{})
		defer session.Close()
		answer := func(tool string, on api.Run) api.Result {
			output, err := session.Call(t.Context(), api.Call{Kind: api.KindTool, Name: tool, Input: []byte("{}"), Run: on}, bareHost{})
			if err != nil {
				t.Fatal(err)
			}
			return decode[api.Result](t, string(output))
		}
		sameJSON(t, encode(answer("count", api.Run{})), `{"content": [{"type": "json", "json": 1}]}`)
		sameJSON(t, encode(answer("parts", api.Run{})), `{"pin": true, "content": [
			{"type": "text", "text": "A chart:"},
			{"type": "json", "json": [true, false]},
			{"type": "image", "mimeType": "image/gif", "data": "R0lGODlhAQABAAD/ADs="}]}`)

		for own, want := range map[string]string{`{"other": 1}`: `"plan":"free"`, `{"plan": "pro"}`: `"plan":"pro"`} {
			got := answer("whoami", api.Run{InstanceContext: []byte(`{"plan": "free"}`), Context: []byte(own)})
			contains(t, api.PlainText(got.Content), want)
		}

		_, err := session.Call(t.Context(), api.Call{Kind: api.KindContext, Name: "add"}, bareHost{})
		contains(t, fmt.Sprint(err), `nothing of kind "context" named "add"`)
	})
}

func TestOneAgentUsesToolsInFourLanguages(t *testing.T) {
	t.Parallel()
	config := fmt.Sprintf("[agents.polyglot]\nplugins = %s\n", encode(languages))
	var calls []modeltest.Call
	for i, language := range languages {
		config += pluginTable(t, language, module(t, "testdata/"+language), fmt.Sprintf("prefix = %q", language+"_"))
		calls = append(calls, call(language+"_add", object{"a": 40, "b": i}))
	}
	s := newStage(t, "polyglot", config)
	run := s.start(t, calls...)
	same(t, s.results(), "40", "41", "42", "43")
	var plugins []string
	for _, data := range s.await(t, run, "tool.completed", 4) {
		plugins = append(plugins, decode[struct{ Plugin string }](t, data).Plugin)
	}
	same(t, plugins, languages...)
}

func TestRunningOutOfMemoryNamesTheLimitAndThePlace(t *testing.T) {
	inEach(t, []string{"rust", "assemblyscript"}, func(t *testing.T, language string, wasm []byte) {
		s := newStage(t, "basic_"+language, pluginTable(t, "kit", wasm, "memory_mib = 8\nconfig = { region = 'west' }"))
		run := s.start(t, call("reparse", object{"texts": []string{"[" + strings.Repeat("1,", 300_000) + "1]"}}))
		failure := decode[struct{ Error, Stack string }](t, s.await(t, run, "tool.failed", 1)[0])
		contains(t, failure.Error, "out of memory", "memory_mib")
		contains(t, failure.Stack, "foundry_call")
	})
}
