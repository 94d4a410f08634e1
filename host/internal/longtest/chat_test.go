package longtest

import (
	"strings"
	"testing"

	"foundry/host/internal/model/modeltest"
)

// stream returns the text that a client of the OpenAI-compatible endpoint is streamed.
func (s *server) stream(agent string) (text string) {
	s.t.Helper()
	body := map[string]any{"model": agent, "stream": true, "messages": []map[string]string{{"role": "user", "content": "Go."}}}
	for line := range strings.Lines(s.do("POST", "/v1/chat/completions", body)) {
		if data, ok := strings.CutPrefix(line, "data: {"); ok {
			lacks(s.t, data, `"error"`)
			for _, choice := range decode[struct {
				Choices []struct{ Delta struct{ Content string } }
			}](s.t, "{"+data).Choices {
				text += choice.Delta.Content
			}
		}
	}
	return text
}

func TestChatStreamShowsNoTextTwiceAfterAFallback(t *testing.T) {
	t.Parallel()
	p := newProject(t, func(request) turn { return turn{Text: "Half ", Cut: true} },
		setup{model: "max_attempts = 1\nfallback = 'spare'", rest: modelTable("spare", modeltest.Func(t, inTurn("Half and whole.")))})
	equal(t, "the text", p.serve().stream("lead"), "Half and whole.")
}

func TestChatStreamOfAStructuredAgentIsJustTheCheckedJSON(t *testing.T) {
	t.Parallel()
	p := newProject(t, inTurn("Quite good.", "```json\n{\"score\": 7}\n```"), setup{})
	equal(t, "the text", p.serve().stream("judge"), `{"score":7}`)
}
