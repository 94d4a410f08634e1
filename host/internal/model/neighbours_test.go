package model_test

import (
	"testing"

	"foundry/host/internal/model"
	"foundry/host/internal/model/modeltest"
)

func TestAnswerIsFoundWhereverAServerPutsIt(t *testing.T) {
	for name, res := range map[string]modeltest.Response{
		"message beside an empty delta": modeltest.Stream(`{"choices":[{"delta":{},"message":{"content":"a😀"},"finish_reason":"stop"}]}`),
		"message that repeats the deltas": modeltest.Stream(
			`{"choices":[{"delta":{"content":"a"},"message":{"content":"a"}}]}`,
			`{"choices":[{"delta":{"content":"😀"},"message":{"content":"a😀"},"finish_reason":"stop"}]}`),
		"chunks in an array":       status(200, "["+says("a")+","+says("😀")+","+finish("stop")+"]"),
		"a list for a delta":       reply("stop", `{"choices":[{"delta":[]}]}`, says("a😀")),
		"a character in two":       reply("stop", delta(`"content":"a\ud83d"`), delta(`"content":""`), delta(`"content":"\ude00"`)),
		"an object before choices": reply("stop", `{"id":"x"}`, says("a😀")),
	} {
		t.Run(name, func(t *testing.T) {
			equal(t, "answer", newAgent(t, modeltest.Raw(t, res).URL, model.Config{}).mustRun(), "a😀")
		})
	}
}

func TestCallIsFoundHoweverAServerSplitsIt(t *testing.T) {
	const one, two = `{"a":1,"b":2}`, `{"a":3,"b":4}`
	for name, c := range map[string]struct {
		res  modeltest.Response
		want []string
	}{
		"the name and a new id on every piece": {
			reply("tool_calls", calls(piece(0, "a", "add", `{"a":`)), calls(piece(0, "b", "add", `1,"b"`)), calls(piece(0, "c", "add", `:2}`)), calls(piece(0, "d", "add", two))),
			[]string{one, two},
		},
		"begun with no index and continued with one": {
			reply("tool_calls", calls(piece(nil, "a", "add", ""), piece(nil, "b", "add", "")), calls(piece(0, "", "", one)), calls(piece(1, "", "", two))),
			[]string{one, two},
		},
		"an object for the list": {reply("tool_calls", delta(`"tool_calls":`+piece(0, "a", "add", one))), []string{one}},
		"in a message beside an empty delta": {
			status(200, `{"choices":[{"delta":{"content":""},"message":{"tool_calls":[`+piece(nil, "a", "add", one)+`]},"finish_reason":"tool_calls"}]}`),
			[]string{one},
		},
	} {
		t.Run(name, func(t *testing.T) {
			var got []string
			for _, call := range newAgent(t, modeltest.Raw(t, c.res).URL, model.Config{}).send(hello).Message.Calls {
				got = append(got, string(call.Input))
			}
			equal(t, "arguments", got, c.want)
		})
	}
}

func TestJSONThatIsNoReplyFailsAtOnceAndIsQuoted(t *testing.T) {
	for body, want := range map[string][]string{
		`{"code":401,"message":"invalid api key"}`: {"invalid api key", "holds a valid key"},
		`{"service":"something else"}`:             {"something else", "base_url"},
	} {
		server := modeltest.Raw(t, status(200, body))
		_, err := newAgent(t, server.URL, model.Config{}).run()
		contains(t, err, want...)
		equal(t, "requests", len(server.Requests()), 1)
	}
}

func TestStreamWithOnlyItsEndMarkIsTriedAgain(t *testing.T) {
	server := modeltest.Raw(t, modeltest.Stream("[DONE]"), reply("stop", says("Here.")))
	equal(t, "answer", newAgent(t, server.URL, model.Config{}).mustRun(), "Here.")
}
