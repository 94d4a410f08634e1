package model_test

import (
	"strings"
	"testing"

	"foundry/host/internal/loop"
	"foundry/host/internal/model"
	"foundry/host/internal/model/modeltest"
)

// sentBack runs a round with a call, and returns the assistant's message in the next request.
func sentBack(t *testing.T, provider string, chunks ...string) (*agent, []byte) {
	t.Helper()
	server := modeltest.Raw(t, reply("tool_calls", chunks...), done)
	a := newAgent(t, server.URL, model.Config{Provider: provider})
	a.mustRun()
	return a, []byte(at(server.Requests()[1].Body, "messages", 2))
}

var addOne = calls(piece(0, "x", "add", one))

func TestThoughtSignatureStaysWithItsCall(t *testing.T) {
	const google, vertex = `{"google":{"thought_signature":"c2ln"}}`, `{"vertex":{"thought_signature":"dmVy"}}`
	_, m := sentBack(t, "gemini",
		addOne, calls(`{"extra_content":`+google+`}`), calls(`{"index":0,"extra_content":null}`), calls(`{"index":0,"extra_content":{"google":{"thought_signature":""}}}`),
		calls(piece(1, "y", "now", "")),
		calls(piece(2, "z", "add", two)), calls(`{"index":2,"extra_content":`+vertex+`}`),
		delta(`"extra_content":`+google))
	for i, want := range []string{google, "null", vertex} {
		equal(t, "extra_content", at(m, "tool_calls", i, "extra_content"), want)
	}
	equal(t, "the message's own", at(m, "extra_content"), google)
}

func TestReasoningIsShownOnceAndSentBackInTheFieldThatItsProviderTakes(t *testing.T) {
	for _, c := range []struct{ provider, fields, wantContent, wantReasoning string }{
		{"deepseek", `"reasoning_content":"Hm."`, `"Hm."`, "null"},
		{"openai", `"reasoning_content":"Hm.","reasoning":"Hm."`, `"Hm."`, "null"},
		{"vllm", `"reasoning":"Hm."`, "null", `"Hm."`},
		{"ollama", `"reasoning":"Hm.","content":""`, "null", `"Hm."`},
		{"groq", `"reasoning":"Hm."`, "null", "null"},
		{"mistral", `"content":[{"type":"thinking","thinking":[{"type":"text","text":"Hm."}]}]`, "null", "null"},
	} {
		t.Run(c.provider, func(t *testing.T) {
			a, m := sentBack(t, c.provider, delta(c.fields), addOne)
			equal(t, "shown", a.shown(loop.ProgressThinking), "Hm.")
			equal(t, "stored", a.history[1].Thinking, "Hm.")
			equal(t, "content", at(m, "content"), "null")
			equal(t, "reasoning_content", at(m, "reasoning_content"), c.wantContent)
			equal(t, "reasoning", at(m, "reasoning"), c.wantReasoning)
		})
	}
}

func TestReasoningDetailsAreJoinedAndFollowTheirCallsNewID(t *testing.T) {
	details := func(entry string) string { return delta(`"reasoning_details":[` + entry + `]`) }
	a, m := sentBack(t, "openrouter",
		details(`{"type":"reasoning.text","index":0,"text":"One ","signature":"","format":"f"}`),
		details(`{"type":"reasoning.text","index":0,"text":"two.","signature":null}`),
		details(`{"type":"reasoning.text","index":0,"signature":"sig"}`),
		details(`{"type":"reasoning.summary","index":1,"summary":" In"}`),
		details(`{"type":"reasoning.summary","index":1,"summary":" short."}`),
		details(`{"type":"reasoning.encrypted","index":0,"id":"x","data":"AAA"}`),
		details(`{"type":"reasoning.encrypted","index":0,"id":"rs_1","data":"BBB"}`),
		addOne)
	equal(t, "thinking", a.history[1].Thinking, "One two. In short.")
	equal(t, "details", at(m, "reasoning_details"), canonical([]byte(`[
		{"type":"reasoning.text","index":0,"text":"One two.","signature":"sig","format":"f"},
		{"type":"reasoning.summary","index":1,"summary":" In short."},
		{"type":"reasoning.encrypted","index":0,"id":`+at(m, "tool_calls", 0, "id")+`,"data":"AAA"},
		{"type":"reasoning.encrypted","index":0,"id":"rs_1","data":"BBB"}]`)))
}

func TestOneProvidersReasoningNeverReachesAnother(t *testing.T) {
	first, _ := sentBack(t, "openai", delta(`"reasoning_content":"private"`), addOne, calls(`{"extra_content":{"google":{"thought_signature":"private"}}}`))
	next := func(provider, host string) []byte {
		server := modeltest.Raw(t, done)
		a := newAgent(t, strings.Replace(server.URL, "127.0.0.1", host, 1), model.Config{Provider: provider})
		a.history = first.history
		a.mustRun()
		return server.Requests()[0].Body
	}
	contains(t, next("openai", "127.0.0.1"), "private")
	lacks(t, next("openai", "localhost"), "private")
	lacks(t, next("mistral", "127.0.0.1"), "private", "reasoning", "extra_content")
	equal(t, "DeepSeek's stand-in", at(next("deepseek", "127.0.0.1"), "messages", 2, "reasoning_content"), `""`)
	contains(t, next("gemini", "127.0.0.1"), "skip_thought_signature_validator")
}

func TestReasoningIsLeftOutWhenTheServerRefusesIt(t *testing.T) {
	server := modeltest.Raw(t, reply("tool_calls", delta(`"reasoning_content":"Hm."`), addOne), refusal(400, "property 'reasoning_content' is unsupported"), done)
	newAgent(t, server.URL, model.Config{}).mustRun()
	lacks(t, server.Requests()[2].Body, "reasoning_content")
}
