package sdktests

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"foundry/host"
	"foundry/host/internal/testenv"
)

func TestRustHasAllThatGoHas(t *testing.T) {
	inEach(t, fullLanguages, func(t *testing.T, language string, wasm []byte) {
		work := t.TempDir()
		s := newStage(t, "full_"+language, pluginTable(t, "kit", wasm, fmt.Sprintf(`write = { "/work" = %q }`, work)))
		for name, test := range map[string]func(*testing.T, *stage){
			"assembly": testAssembly, "hooks and skills": testHooksAndSkills, "policy and approval": testPolicyAndApproval,
			"subagent": func(t *testing.T, s *stage) {
				sameJSON(t, s.do(t, call("judge_"+language, object{"message": "Is it good?"}))[0], `{"good": true}`)
			},
			"listing": func(t *testing.T, s *stage) {
				sameJSON(t, s.do(t, call("ledger", "{}"))[0], `{"keys": 109, "last": "n108", "first": 2}`)
			},
			"sleep": func(t *testing.T, s *stage) { same(t, s.do(t, call("nap", "{}")), "true") },
			"files": func(t *testing.T, s *stage) { testFiles(t, s, work) },
		} {
			s.request = host.Request{Agent: "full_" + language, Message: "Go on."}
			t.Run(name, func(t *testing.T) { test(t, s) })
		}
	})
}

func testAssembly(t *testing.T, s *stage) {
	for plan, prompt := range map[string]string{"pro": "Do more.", "free": "Do less."} {
		s.request.Context = object{"plan": plan}
		s.start(t)
		req := s.lastRequest()
		if contains(t, req.Messages[0].Text, prompt); slices.Contains(req.Tools, "order") != (plan == "pro") || !slices.Contains(req.Tools, "nap") {
			t.Errorf("the plan %s has the tools %v", plan, req.Tools)
		}
	}
}

func testHooksAndSkills(t *testing.T, s *stage) {
	s.request.Message = "/say answer no model needed"
	same(t, []string{s.start(t).Output}, "no model needed")
	for message, sent := range map[string]string{"/say rewrite in other words": `"in other words"`, "/say nothing": `"/say nothing"`, "/manners": "Say please."} {
		s.request.Message = message
		s.start(t)
		contains(t, string(s.lastRequest().Body), sent)
	}
}

func testPolicyAndApproval(t *testing.T, s *stage) {
	got := s.do(t, call("order", `{"size": "small", "count": 10}`), call("order", `{"size": "small", "note": "poison"}`))
	contains(t, got[0], "10 small")
	contains(t, got[1], "not on the menu")

	s.allow(t, s.start(t, call("order", `{"size": "large", "count": 11.0}`)))
	same(t, s.results(), "11 large")

	run := s.start(t, call("order", `{"size": "small", "note": "gold"}`))
	contains(t, s.await(t, run, "approval.requested", 1)[0], "that is dear")
}

func testFiles(t *testing.T, s *stage, work string) {
	const others = 150 // with these names, more than one read of a folder returns
	for i := range others {
		testenv.WriteFile(t, work, fmt.Sprintf("%0100d", i), "")
	}
	text := strings.Repeat(awkward, 2000)
	testenv.WriteFile(t, work, "in.txt", text)
	sameJSON(t, s.do(t, call("files", "{}"))[0], encode(object{"entries": others + 1, "gone": true, "refused": true}))
	if copied, err := os.ReadFile(filepath.Join(work, "out", "copy.txt")); err != nil || string(copied) != text {
		t.Errorf("the copy has %d of %d bytes: %v", len(copied), len(text), err)
	}
}
