package model_test

import (
	"slices"
	"strings"
	"testing"

	"foundry/host/internal/loop"
	"foundry/host/internal/model"
	"foundry/host/internal/model/modeltest"
)

func cut(res modeltest.Response) modeltest.Response {
	res.Cut = true
	return res
}

func TestAnswerIsReadInEveryFraming(t *testing.T) {
	hi, stop := says("Hi."), finish("stop")
	whole := `{"choices":[{"message":{"role":"assistant","content":"Hi."}}]}`
	stream := modeltest.Stream
	for name, res := range map[string]modeltest.Response{
		"only [DONE]":                     stream(hi, "[DONE]"),
		"only a finish reason":            stream(hi, stop),
		"cut after the finish reason":     cut(stream(hi, stop)),
		"cut inside the usage":            cut(status(200, stream(hi, stop).Body+`data: {"usage":{"pro`)),
		"left open after [DONE]":          {Body: stream(hi, stop, "[DONE]").Body, Hang: true},
		"junk after [DONE]":               stream(hi, "[DONE]", says("More."), "{"),
		"no line ending at the end":       status(200, "data: "+hi+"\n\ndata: [DONE]"),
		"no blank lines":                  status(200, "data: "+hi+"\ndata: "+stop+"\ndata: [DONE]\n"),
		"bare CR and a byte-order mark":   status(200, "\uFEFFdata:"+hi+"\r\rdata:"+stop+"\r\r"),
		"data over several lines":         status(200, "data: {\"choices\":\r\n: wait\r\ndata: [{\"delta\":{\"content\":\"Hi.\"}}]}\r\n\r\ndata: [DONE]\r\n\r\n"),
		"keep-alives":                     status(200, ": hi\n\nretry: 5\n\nevent: ping\n\ndata:\n\ndata\n\nid: 1\nevent: ping\ndata: ping\n\ndata: null\n\n"+stream(hi, stop).Body),
		"chunks with nothing in them":     stream(`{}`, `{"choices":null}`, `{"choices":[{}]}`, `{"choices":[{"delta":null,"finish_reason":""}]}`, hi, stop),
		"error fields that are empty":     stream(`{"error":null}`, `{"error":{}}`, `{"error":""}`, `{"error":{"code":0,"message":""}}`, hi, stop),
		"plain JSON labelled as a stream": {Headers: stream().Headers, Body: "\n \n" + whole},
		"a stream labelled as JSON":       {Headers: map[string]string{"Content-Type": "application/json"}, Body: stream(hi, stop).Body},
		"JSON lines":                      status(200, hi+"\n"+stop+"\n"),
		"whole message inside a stream":   stream(whole),
		"whole message after its pieces":  stream(hi, whole, "[DONE]"),
		"content as parts":                stream(delta(`"content":[{"type":"text","text":"H"},{"type":"reference"},{"type":"text","text":"i."}]`), delta(`"content":null`), stop),
		"a refusal":                       stream(delta(`"refusal":"Hi."`), stop),
	} {
		t.Run(name, func(t *testing.T) {
			a := newAgent(t, modeltest.Raw(t, res).URL, model.Config{MaxAttempts: 1})
			equal(t, "answer", a.mustRun(), "Hi.")
			equal(t, "streamed", a.shown(loop.ProgressText), "Hi.")
		})
	}
}

func TestPlainJSONCarriesCalls(t *testing.T) {
	now := piece(0, "", "now", "")
	a := newAgent(t, modeltest.Raw(t, status(200, `{"choices":[{"message":{"content":null,"tool_calls":[`+now+","+now+","+piece(0, "", "add", one)+`]},"finish_reason":"tool_calls"}]}`), done).URL, model.Config{})
	a.mustRun()
	equal(t, "calls", a.ran, []string{"now{}", "now{}", "add" + one})
}

func TestFailedAttemptIsDiscardedAndTriedAgain(t *testing.T) {
	begun := modeltest.Stream(says("Half"), calls(piece(0, "x", "add", one))).Body
	after := func(rest string) modeltest.Response { return status(200, begun+rest) }
	then := func(data ...string) modeltest.Response { return after(modeltest.Stream(data...).Body) }
	for name, c := range map[string]struct {
		res  modeltest.Response
		want string
	}{
		"clean end with no end mark": {after(""), "ended before"},
		"dropped connection":         {cut(after("")), "connection broke"},
		"end inside an event":        {after(`data: {"choices":[{"del`), "malformed"},
		"empty body":                 {status(200, ""), "ended before"},
		"cut plain JSON":             {status(200, `{"choices":[{"message":{"content":"Half`), "connection broke"},
		"malformed event":            {then(`{"choices":[`, finish("stop")), "malformed"},
		"calls of the wrong type":    {then(delta(`"tool_calls":"add"`), finish("stop")), "malformed"},
		"error object":               {then(`{"error":{"message":"boom","type":"server_error"}}`, "[DONE]"), "boom"},
		"error string":               {then(`{"error":"boom"}`, "[DONE]"), "boom"},
		"error in an array":          {then(`[{"error":{"code":503,"message":"boom"}}]`, "[DONE]"), "boom"},
		"error as the object":        {then(`{"object":"error","message":"boom"}`, "[DONE]"), "boom"},
		"error in a choice":          {then(`{"choices":[{"error":{"message":"boom"}}]}`, "[DONE]"), "boom"},
		"error after the finish":     {then(finish("stop"), `{"error":{"message":"boom"}}`), "boom"},
		"error from Groq":            {then(`{"x_groq":{"error":"boom"}}`, "[DONE]"), "boom"},
		"error event":                {after("event: error\ndata: boom\n\n"), "boom"},
		"error field":                {after("error: {\"message\":\"boom\"}\n\ndata: [DONE]\n\n"), "boom"},
		"error outside any field":    {after(`{"error":{"message":"boom"}}`), "boom"},
		"error as plain JSON":        {status(200, `{"error":{"message":"boom"}}`), "boom"},
		"finish reason error":        {then(finish("error"), "[DONE]"), "reason: error"},
		"native finish reason":       {then(`{"choices":[{"finish_reason":"stop","native_finish_reason":"network_error"}]}`, "[DONE]"), "network_error"},
		"server out of resources":    {then(finish("insufficient_system_resource"), "[DONE]"), "insufficient_system_resource"},
		"500":                        {refusal(500, "boom"), "HTTP 500: boom"},
		"gateway's page":             {status(502, "<html><title>Bad Gateway</title></html>"), "Bad Gateway"},
		"503 with no body":           {status(503, ""), "Service Unavailable"},
		"408":                        {status(408, "slow"), "slow"},
		"429 with no advice":         {refusal(429, "too many tokens: this would exceed the context limit per minute"), "per minute"},
		"Groq's malformed call":      {status(400, `{"error":{"message":"Failed to call a function.","code":"tool_use_failed"}}`), "Failed to call"},
	} {
		t.Run(name, func(t *testing.T) {
			a := newAgent(t, modeltest.Raw(t, c.res, done).URL, model.Config{})
			equal(t, "answer", a.mustRun(), "Done.")
			equal(t, "streamed", a.shown(loop.ProgressText), "Done.")
			equal(t, "calls", a.ran, nil)
			contains(t, a.shown(loop.ProgressRetry), c.want)

			server := modeltest.Raw(t, c.res)
			_, err := newAgent(t, server.URL, model.Config{MaxAttempts: 3}).run()
			contains(t, err, c.want, "tried 3 times")
			equal(t, "requests", len(server.Requests()), 3)
		})
	}
}

func TestUsageIsReadWhereverItComes(t *testing.T) {
	for name, c := range map[string]struct {
		chunks []string
		want   *loop.Usage
	}{
		"none":  {[]string{`{"usage":null}`}, nil},
		"zeros": {[]string{`{"usage":{"prompt_tokens":0,"completion_tokens":0}}`}, nil},
		"OpenAI": {
			[]string{`{"choices":[],"usage":{"prompt_tokens":90,"completion_tokens":9,"total_tokens":99,"prompt_tokens_details":{"cached_tokens":50,"cache_write_tokens":7},"completion_tokens_details":{"reasoning_tokens":4}}}`},
			&loop.Usage{InputTokens: 90, OutputTokens: 9, CacheReadTokens: 50, CacheWriteTokens: 7, ReasoningTokens: 4},
		},
		"DeepSeek":       {[]string{`{"usage":{"prompt_tokens":90,"completion_tokens":9,"prompt_cache_hit_tokens":64}}`}, &loop.Usage{InputTokens: 90, OutputTokens: 9, CacheReadTokens: 64}},
		"Groq":           {[]string{`{"x_groq":{"usage":{"prompt_tokens":90,"completion_tokens":9}}}`}, &loop.Usage{InputTokens: 90, OutputTokens: 9}},
		"Gemini":         {[]string{`{"usage":{"prompt_tokens":90,"completion_tokens":9,"total_tokens":119}}`}, &loop.Usage{InputTokens: 90, OutputTokens: 29, ReasoningTokens: 20}},
		"running totals": {[]string{`{"usage":{"prompt_tokens":90,"completion_tokens":1}}`, `{"usage":{"completion_tokens":9.0,"prompt_tokens_details":"none"}}`}, &loop.Usage{InputTokens: 90, OutputTokens: 9}},
	} {
		a := newAgent(t, modeltest.Raw(t, modeltest.Stream(slices.Concat([]string{says("Hi."), finish("stop")}, c.chunks)...)).URL, model.Config{})
		a.mustRun()
		equal(t, name, a.last.Usage, c.want)
	}
}

func TestAnswerThatIsCutOrEmptyComesWithAWarning(t *testing.T) {
	a := newAgent(t, modeltest.Raw(t, reply("length", says("The start"))).URL, model.Config{})
	equal(t, "answer", a.mustRun(), "The start")
	equal(t, "truncated", a.last.Truncated, true)
	contains(t, a.shown(loop.ProgressWarning), "max_output_tokens under [models.main]")

	a = newAgent(t, modeltest.Raw(t, reply("stop")).URL, model.Config{})
	equal(t, "answer", a.mustRun(), "")
	contains(t, a.shown(loop.ProgressWarning), "empty")
}

func TestPromptThatTheServerShortenedComesWithAWarning(t *testing.T) {
	long := loop.Request{Messages: []loop.Message{user(strings.Repeat("one more word ", 5000))}}
	for read, warns := range map[string]bool{"4096": true, "15000": false} {
		a := newAgent(t, modeltest.Raw(t, reply("stop", says("Hi."), `{"usage":{"prompt_tokens":`+read+`}}`)).URL, model.Config{Provider: "ollama"})
		a.send(long)
		equal(t, "warning at "+read, strings.Contains(a.shown(loop.ProgressWarning), "OLLAMA_CONTEXT_LENGTH"), warns)
	}
}

func TestWhatAServerSendsIsBounded(t *testing.T) {
	megabyte := strings.Repeat("x", 1<<20)
	var manyCalls, manyDetails []string
	for i := range 5000 {
		manyCalls = append(manyCalls, piece(i, "", "now", ""))
		manyDetails = append(manyDetails, `{"type":"reasoning.encrypted","data":"x"}`)
	}
	for want, res := range map[string]modeltest.Response{
		"an event of over 32 MiB": {Body: "data: " + strings.Repeat(megabyte, 33), Hang: true},
		"a reply of over 32 MiB":  reply("stop", slices.Repeat([]string{says(megabyte)}, 33)...),
		"over 512 tool calls":     reply("stop", calls(manyCalls...)),
		"over 4096 parts":         reply("stop", delta(`"reasoning_details":[`+strings.Join(manyDetails, ",")+`]`)),
	} {
		server := modeltest.Raw(t, res)
		_, err := newAgent(t, server.URL, model.Config{}).run()
		contains(t, err, want)
		equal(t, "requests", len(server.Requests()), 1)
	}
}
