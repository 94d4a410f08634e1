package model_test

import (
	"errors"
	"strings"
	"testing"

	"foundry/host/internal/loop"
	"foundry/host/internal/model"
	"foundry/host/internal/model/modeltest"
)

const (
	one, oneHead, oneTail = `{"a":1,"b":2}`, `{"a":1,`, `"b":2}`
	two, twoHead, twoTail = `{"a":3,"b":4}`, `{"a":3,`, `"b":4}`
)

// apart puts each piece in a chunk of its own.
func apart(pieces ...string) []string {
	for i, p := range pieces {
		pieces[i] = calls(p)
	}
	return pieces
}

func TestPiecesBecomeTheCallsThatTheModelMeant(t *testing.T) {
	first, both := []string{"add" + one}, []string{"add" + one, "add" + two}
	for name, c := range map[string]struct{ chunks, want []string }{
		"no index":                       {apart(piece(nil, "x", "add", oneHead), piece(nil, "", "", oneTail), piece(nil, "y", "add", two)), both},
		"no index and no id":             {apart(piece(nil, "", "add", one), piece(nil, "", "add", two)), both},
		"no index, interleaved by id":    {apart(piece(nil, "x", "add", oneHead), piece(nil, "y", "add", twoHead), piece(nil, "x", "", oneTail), piece(nil, "y", "", twoTail)), both},
		"index only at the start":        {apart(piece(0, "x", "add", oneHead), piece(nil, "", "", oneTail)), first},
		"index only after the start":     {apart(piece(nil, "x", "add", ""), piece(0, "", "", oneHead), piece(0, "", "", oneTail)), first},
		"null index":                     {apart(`{"index":null,"id":"x","function":{"name":"add"}}`, piece(nil, "", "", one)), first},
		"index as a string, numeric id":  {apart(`{"index":"0","id":7,"function":{"name":"add"}}`, piece(0, "", "", one)), first},
		"all index 0, in pieces":         {apart(piece(0, "x", "add", oneHead), piece(0, "", "", oneTail), piece(0, "y", "add", twoHead), piece(0, "", "", twoTail)), both},
		"all index 0, no ids":            {apart(piece(0, "", "add", one), piece(0, "", "add", two)), both},
		"all index 0, no ids, in pieces": {apart(piece(0, "", "add", ""), piece(0, "", "", one), piece(0, "", "add", ""), piece(0, "", "", twoHead), piece(0, "", "", twoTail)), both},
		"all index 0, one id":            {[]string{calls(piece(0, "x", "add", one), piece(0, "x", "add", two))}, both},
		"all index 0, two tools":         {apart(piece(0, "", "now", ""), piece(0, "", "add", one)), []string{"now{}", "add" + one}},
		"one tool twice, bare":           {[]string{calls(piece(nil, "", "now", ""), piece(nil, "", "now", ""))}, []string{"now{}", "now{}"}},
		"negative index":                 {apart(piece(-1, "x", "add", oneHead), piece(-1, "", "", oneTail)), first},
		"gaps, falling, interleaved":     {apart(piece(1<<40, "x", "add", oneHead), piece(1, "y", "add", twoHead), piece(1<<40, "", "", oneTail), piece(1, "", "", twoTail)), both},
		"new index for each piece":       {apart(piece(0, "x", "add", ""), piece(1, "", "", oneHead), piece(2, "", "", oneTail)), first},
		"one id for two calls":           {apart(piece(0, "x", "add", one), piece(1, "x", "add", two)), both},
		"new id for each piece":          {apart(piece(0, "x", "add", ""), piece(0, "y", "", oneHead), piece(0, "z", "", oneTail)), first},
		"id comes late":                  {apart(piece(0, "", "add", oneHead), piece(0, "x", "add", oneTail)), first},
		"name comes late":                {apart(piece(0, "x", "", oneHead), piece(0, "", "add", oneTail)), first},
		"name in pieces":                 {apart(piece(0, "x", "a", ""), piece(0, "", "dd", ""), piece(0, "", "", one)), first},
		"name again after the end":       {apart(piece(0, "x", "add", one), piece(0, "x", "add", "")), first},
		"name again at a nested object":  {apart(piece(0, "", "now", `{"a":`), piece(0, "", "now", `{"a":1}`), piece(0, "", "now", `}`)), []string{`now{"a":{"a":1}}`}},
		"empty and null fields": {[]string{
			calls(piece(0, "x", "add", oneHead)), delta(`"tool_calls":null`), calls(), calls(`{"index":0,"function":null}`), calls(`{"index":5}`),
			calls(`{"index":0,"id":"","function":{"name":"","arguments":null}}`), calls(`{"index":0,"id":null,"function":{"name":null,"arguments":"\"b\":2}"}}`),
		}, first},
		"equal pieces":             {apart(piece(0, "x", "add", `{"a":`), piece(0, "", "", "1"), piece(0, "", "", "1"), piece(0, "", "", `,"b":2}`)), []string{`add{"a":11,"b":2}`}},
		"all so far in each piece": {apart(piece(0, "x", "add", `{"a"`), piece(0, "", "", oneHead), piece(0, "", "", one)), first},
		"all again at the end":     {apart(piece(0, "x", "add", oneHead), piece(0, "", "", oneTail), piece(0, "x", "add", one)), first},
		"whole call sent twice":    {apart(piece(0, "x", "add", one), piece(0, "x", "add", one)), first},
		"placeholder first":        {apart(piece(0, "x", "add", "{}"), piece(0, "", "", oneHead), piece(0, "", "", oneTail)), first},
		"placeholder last":         {apart(piece(0, "x", "add", one), piece(0, "", "", "{}")), first},
		"no arguments, four ways":  {apart(`{"index":0,"function":{"name":"now"}}`, piece(1, "", "now", "null"), piece(2, "", "now", " "), `{"index":3,"function":{"name":"now","arguments":{}}}`), []string{"now{}", "now{}", "now{}", "now{}"}},
		"object after empty start": {apart(piece(0, "x", "add", ""), `{"index":0,"function":{"arguments":`+one+`}}`), first},
		"arguments encoded twice":  {apart(piece(0, "x", "add", toJSON(one))), first},
		"old function_call field":  {[]string{delta(`"function_call":{"name":"add","arguments":""}`), delta(`"function_call":{"arguments":` + toJSON(one) + `}`)}, first},
		"integer above 2^53":       {apart(`{"function":{"name":"now","arguments":{"n":9007199254740993}}}`), []string{`now{"n":9007199254740993}`}},
		"call after a finish":      {[]string{calls(piece(0, "x", "add", one)), finish("stop"), calls(piece(1, "y", "add", two))}, both},
		"event of two megabytes":   {apart(piece(0, "x", "add", oneHead+strings.Repeat(" ", 2<<20)+oneTail)), first},
	} {
		t.Run(name, func(t *testing.T) {
			a := newAgent(t, modeltest.Raw(t, reply("tool_calls", c.chunks...), done).URL, model.Config{})
			equal(t, "answer", a.mustRun(), "Done.")
			equal(t, "calls", a.ran, c.want)
			equal(t, "calls stored", len(a.history[1].Calls), len(c.want))
		})
	}
}

func TestCallsRunWhateverTheFinishReason(t *testing.T) {
	for _, reason := range []string{"stop", "STOP", "function_call", "length", ""} {
		a := newAgent(t, modeltest.Raw(t, reply(reason, calls(piece(0, "x", "add", one))), done).URL, model.Config{})
		a.mustRun()
		equal(t, reason, a.ran, []string{"add" + one})
	}
	a := newAgent(t, modeltest.Raw(t, reply("tool_calls", says("None."))).URL, model.Config{})
	equal(t, "answer with no calls", a.mustRun(), "None.")
}

func TestIDsThatRepeatAcrossRoundsBecomeUniqueAndStable(t *testing.T) {
	round := reply("tool_calls", calls(piece(0, "call_0", "add", one)))
	server := modeltest.Raw(t, round, round, done)
	a := newAgent(t, server.URL, model.Config{})
	a.mustRun()
	equal(t, "calls", a.ran, []string{"add" + one, "add" + one})
	requests := server.Requests()
	equal(t, "the first call, sent again", requests[2].Messages[2].ToolCalls, requests[1].Messages[2].ToolCalls)
}

func TestUnreadableArgumentsNeverRunAndTheModelIsToldWhy(t *testing.T) {
	for name, c := range map[string]struct {
		reason string
		chunks []string
		want   string
	}{
		"unfinished":             {"tool_calls", apart(piece(0, "x", "add", oneHead)), "not a valid JSON object"},
		"trailing text":          {"stop", apart(piece(0, "x", "add", one+" ok")), "not a valid JSON object"},
		"two objects":            {"stop", apart(piece(0, "x", "add", one), piece(0, "", "", two)), "not a valid JSON object"},
		"cut after inner object": {"stop", apart(piece(0, "x", "add", `{"x":`), piece(0, "", "", one)), "not a valid JSON object"},
		"an array":               {"stop", apart(`{"function":{"name":"add","arguments":[1,2]}}`), "another kind of value"},
		"no name":                {"stop", apart(piece(0, "x", "", one)), "named no tool"},
		"cut by the limit":       {"length", apart(piece(0, "x", "add", oneHead)), "output limit"},
		"cut before they began":  {"length", apart(piece(0, "x", "now", "")), "output limit"},
		"cut, like a repeat":     {"length", apart(piece(0, "x", "add", `{"a":`), piece(0, "", "", one)), "output limit"},
		"cut, in Mistral's word": {"model_length", apart(piece(0, "x", "add", oneHead)), "output limit"},
	} {
		t.Run(name, func(t *testing.T) {
			server := modeltest.Raw(t, reply(c.reason, c.chunks...), done)
			a := newAgent(t, server.URL, model.Config{})
			a.mustRun()
			equal(t, "calls", a.ran, nil)
			sent := server.Requests()[1].Messages
			equal(t, "arguments sent back", sent[2].ToolCalls[0].Arguments, "{}")
			contains(t, sent[3].Text, c.want)
		})
	}
}

func TestWholeCallsBeforeACutOneRunAndThreeCutsEndTheRun(t *testing.T) {
	server := modeltest.Raw(t, reply("length", apart(piece(0, "x", "add", one), piece(1, "y", "add", twoHead))...), reply("length", calls(piece(0, "y", "add", twoHead))))
	a := newAgent(t, server.URL, model.Config{})
	if _, err := a.run(); !errors.Is(err, loop.ErrOutputLimit) {
		t.Errorf("got %v", err)
	}
	equal(t, "calls", a.ran, []string{"add" + one})
	equal(t, "requests", len(server.Requests()), 3)
}
