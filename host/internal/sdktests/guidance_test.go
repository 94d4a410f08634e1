package sdktests

import (
	"slices"
	"strings"
	"testing"
)

func TestRustGuidesAsGoDoes(t *testing.T) {
	inEach(t, fullLanguages, func(t *testing.T, language string, wasm []byte) {
		s := newStage(t, "guided_"+language, pluginTable(t, "kit", wasm, ""))
		offered := func(prefix string) bool {
			return slices.ContainsFunc(s.lastRequest().Tools, func(tool string) bool { return strings.HasPrefix(tool, prefix) })
		}
		s.request.Context = object{"plan": "free"}
		if s.start(t); offered("file") || offered("form") {
			t.Errorf("a hook and the assembly left the tools %v", s.lastRequest().Tools)
		}
		s.request.Context = nil

		// The one conversation has a failed check, and the other a completed form.
		for amount, want := range map[int]string{
			2000: `{"complete": false, "round": 2, "reason": "", "problems": 1}`,
			500:  `{"complete": true, "round": 2, "reason": "covered", "problems": 0}`,
		} {
			s.request.ConversationID = ""
			run := s.start(t, call("settle", "{}"))
			sameJSON(t, s.results()[0], `{"old": "Paid 5.", "found": ["Paid 6."], "value": 6, "by": "plugin", "goals": 2, "conflict": true, "items": ["declined", "done"]}`)
			same(t, s.await(t, run, "plugin.kit.hook", 1), `"goal open of intake"`)
			if !offered("file") || !offered("form") {
				t.Errorf("after the goal, the tools are %v", s.lastRequest().Tools)
			}

			s.request.ConversationID = run.ConversationID
			run = s.start(t, call("file", object{"a": 1, "b": amount}), call("review", "{}"))
			same(t, s.results()[1:2], "filed")
			sameJSON(t, s.results()[2], want)
			if amount == 500 {
				same(t, s.await(t, run, "plugin.kit.hook", 3), `"form kind"`, `"form loss"`, `"form "`)
			}
		}
	})
}
