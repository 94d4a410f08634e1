package model_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"foundry/host/internal/loop"
	"foundry/host/internal/model"
	"foundry/host/internal/model/modeltest"
	"foundry/sdk/api"
)

func TestLastingFailureIsNotRetriedAndGivesTheRemedy(t *testing.T) {
	const wrongURL = "correct base_url under [models.main] in foundry.toml"
	for name, c := range map[string]struct {
		provider string
		res      modeltest.Response
		want     []string
	}{
		"wrong key":            {"openai", refusal(401, "Nope."), []string{"model openai/test-model: HTTP 401: Nope; check that TEST_KEY holds a valid key"}},
		"wrong key as a 400":   {"gemini", status(400, `[{"error":{"code":400,"message":"API key not valid. Please pass a valid API key.","status":"INVALID_ARGUMENT"}}]`), []string{"400: API key not valid", "TEST_KEY"}},
		"wrong key in stream":  {"openrouter", modeltest.Stream(`{"error":{"code":401,"message":"No auth"}}`), []string{"No auth", "TEST_KEY"}},
		"no access":            {"openai", status(403, "Forbidden"), []string{"access to this model"}},
		"spent quota":          {"openai", status(429, `{"error":{"message":"Check your plan.","code":"insufficient_quota"}}`), []string{"quota or credit is spent"}},
		"spent credit":         {"deepseek", refusal(402, "Insufficient Balance"), []string{"credit is spent"}},
		"unknown model":        {"openai", refusal(404, "The model `x` does not exist or you do not have access to it."), []string{"model under [models.main]"}},
		"model not pulled":     {"ollama", refusal(404, `model "test-model" not found, try pulling it first`), []string{"ollama pull test-model"}},
		"unknown deployment":   {"azure", status(404, `{"error":{"code":"DeploymentNotFound","message":"No such thing."}}`), []string{"deployment's name"}},
		"invalid model":        {"mistral", status(400, `{"object":"error","message":"Invalid model: x"}`), []string{"Invalid model: x", "model under [models.main]"}},
		"no tools in model":    {"ollama", refusal(400, "library/gemma:2b does not support tools"), []string{"a model that can call tools"}},
		"no tools in route":    {"openrouter", refusal(404, "No endpoints found that support tool use."), []string{"a model that can call tools"}},
		"no tools in llama":    {"llamacpp", refusal(500, "tools param requires --jinja flag"), []string{"start llama-server with --jinja"}},
		"no tools in vLLM":     {"vllm", refusal(400, `"auto" tool choice requires --enable-auto-tool-choice`), []string{"start vLLM with"}},
		"no vision":            {"llamacpp", refusal(500, "image input is not supported - hint: provide the mmproj"), []string{"a model with vision"}},
		"no vision at OpenAI":  {"openai", refusal(400, "Invalid content type. image_url is only supported by certain models."), []string{"a model with vision"}},
		"wrong path":           {"openai", status(404, "404 page not found"), []string{wrongURL, "/v1"}},
		"wrong method":         {"openai", status(405, ""), []string{wrongURL}},
		"web page":             {"openai", status(200, "<!DOCTYPE html><title>My app</title><script>x</script>"), []string{"web page (My app)", wrongURL}},
		"wrong path as a 200":  {"openai", status(200, `{"error":"Unexpected endpoint or method. (POST /chat/completions)"}`), []string{wrongURL}},
		"schema by position":   {"gemini", refusal(400, "tools[0].function_declarations[1].parameters: bad"), []string{`the tool "now"`}},
		"schema by name":       {"openai", refusal(400, "Invalid schema for function 'add': bad"), []string{`the tool "add"`}},
		"limit too high":       {"openai", refusal(400, "max_tokens is too large"), []string{"max_output_tokens under"}},
		"filtered":             {"azure", reply("content_filter", says("Well")), []string{"content_filter", "reword"}},
		"upstream's own words": {"openrouter", status(400, `{"error":{"message":"Provider returned error","metadata":{"raw":"{\"error\":{\"message\":\"odd input\"}}"}}}`), []string{"Provider returned error: odd input"}},
		"validation error":     {"mistral", status(422, `{"message":{"detail":[{"loc":["body","seed"],"msg":"Extra inputs"}]}}`), []string{"Extra inputs at [body seed]"}},
		"unknown shape":        {"openai", status(400, `{"why":"odd"}`), []string{`{"why":"odd"}`}},
		"terminal controls":    {"openai", status(400, "one\x1b[2J\ntwo"+strings.Repeat("x", 1<<20)), []string{"one [2J two", "x…"}},
	} {
		t.Run(name, func(t *testing.T) {
			server := modeltest.Raw(t, c.res)
			a := newAgent(t, server.URL, model.Config{Provider: c.provider})
			asked := []loop.Message{{Role: loop.RoleUser, Content: []api.Content{picture}}}
			_, err := a.Generate(t.Context(), loop.Request{Tools: a.tools, Messages: asked})
			contains(t, err, c.want...)
			equal(t, "requests", len(server.Requests()), 1)
			equal(t, "overflow", errors.Is(err, loop.ErrContextOverflow), false)
		})
	}
}

func TestOverflowIsTypedInEveryWordingAndNeverRetried(t *testing.T) {
	for _, res := range []modeltest.Response{
		status(400, `{"error":{"message":"Too much.","code":"context_length_exceeded"}}`),
		refusal(400, "This model's maximum context length is 8192 tokens, and max_tokens is 99."),
		refusal(400, "Your input exceeds the context window of this model."),
		refusal(400, "Prompt contains 40000 tokens, too large for model with 32768 maximum context length"),
		refusal(400, "Please reduce the length of the messages or completion."),
		refusal(400, "prompt is too long: 210000 tokens > 200000 maximum"),
		refusal(400, "The input (9000 tokens) is longer than the model's context length (8192 tokens)."),
		refusal(500, "Context size has been exceeded."),
		status(400, `[{"error":{"message":"The input token count (2000000) exceeds the maximum number of tokens allowed"}}]`),
		status(400, `{"error":"The number of tokens to keep from the initial prompt is greater than the context length."}`),
		status(413, "<html>Request Entity Too Large</html>"),
		modeltest.Stream(`{"error":{"type":"exceed_context_size_error","message":"no room"}}`),
	} {
		server := modeltest.Raw(t, res)
		_, err := newAgent(t, server.URL, model.Config{MaxOutputTokens: 99}).run()
		if !errors.Is(err, loop.ErrContextOverflow) || len(server.Requests()) != 1 {
			t.Errorf("%s: after %d requests got %v", res.Body, len(server.Requests()), err)
		}
	}
}

func TestPromptOverTheConfiguredWindowIsNotSent(t *testing.T) {
	server := modeltest.Raw(t, done)
	a := newAgent(t, server.URL, model.Config{ContextWindow: 1000})
	a.mustRun()
	a.history = append(a.history, user(strings.Repeat("one more word ", 1000)))
	if _, err := a.run(); !errors.Is(err, loop.ErrContextOverflow) {
		t.Errorf("got %v", err)
	}
	equal(t, "requests", len(server.Requests()), 1)
}

func TestRetryAfterIsHonouredUpToAMinute(t *testing.T) {
	limited := func(header, value string) *agent {
		res := modeltest.Response{Status: 429, Headers: map[string]string{header: value}, Body: "slow down"}
		return newAgent(t, modeltest.Raw(t, res, done).URL, model.Config{})
	}
	for _, c := range []struct {
		header, value string
		want          time.Duration
	}{{"Retry-After", "60", time.Minute}, {"Retry-After", "1.5", 1500 * time.Millisecond}, {"Retry-After-Ms", "2500", 2500 * time.Millisecond}} {
		a := limited(c.header, c.value)
		a.mustRun()
		equal(t, c.value, a.slept, []time.Duration{c.want})
		equal(t, "progress", a.progress[0], loop.Progress{Kind: loop.ProgressRetry, Text: "HTTP 429: slow down", Attempt: 1, Delay: c.want})
	}
	for _, value := range []string{"soon", "-5", "NaN", "Mon, 01 Jan 2001 00:00:00 GMT"} {
		a := limited("Retry-After", value)
		a.mustRun()
		if a.slept[0] <= 0 || a.slept[0] > time.Second {
			t.Errorf("%s: waited %v", value, a.slept)
		}
	}
	for value, want := range map[string]string{"61": "until 2", "1e30": "until 2", "Fri, 01 Jan 2100 00:00:30 GMT": "until 2100-01-01 00:00 UTC"} {
		a := limited("Retry-After", value)
		_, err := a.run()
		contains(t, err, want)
		equal(t, "waits", a.slept, nil)
	}
}

func TestStoppedLocalServerFailsAtOnce(t *testing.T) {
	server := httptest.NewServer(http.NotFoundHandler())
	server.Close()
	a := newAgent(t, server.URL+"?key=private-value", model.Config{Provider: "ollama"})
	_, err := a.run()
	contains(t, err, "nothing is listening at "+server.URL+"/v1;", "ollama serve")
	equal(t, "waits", a.slept, nil)
}

func TestHTTPSToAPlainServerSaysSo(t *testing.T) {
	_, err := newAgent(t, strings.Replace(modeltest.Raw(t, done).URL, "http", "https", 1), model.Config{}).run()
	contains(t, err, "write http://")
}

func TestCredentialsThatAServerEchoesAreHidden(t *testing.T) {
	const token = "gateway-token-0123"
	for _, res := range []modeltest.Response{
		refusal(401, "bad key "+testKey),
		refusal(500, "bad token "+token),
		refusal(400, strings.Repeat("x", 590)+testKey),
		status(400, `{"key":"`+strings.ReplaceAll(testKey, "/", `\/`)+`"}`),
		modeltest.Stream(`{"error":"` + testKey + `"}`),
		modeltest.Stream(`{` + testKey),
	} {
		a := newAgent(t, modeltest.Raw(t, res).URL, model.Config{Headers: map[string]string{"X-Gateway": "Bearer " + token}})
		_, err := a.run()
		contains(t, err, "[redacted")
		lacks(t, fmt.Sprint(err, a.progress), testKey[:7], token)
	}
}

func TestRedirectIsFollowedOnlyWithinTheServer(t *testing.T) {
	other := modeltest.Raw(t, done)
	redirect := func(to string) modeltest.Response {
		return modeltest.Response{Status: http.StatusTemporaryRedirect, Headers: map[string]string{"Location": to}}
	}
	_, err := newAgent(t, modeltest.Raw(t, redirect(other.URL+"/chat/completions")).URL, model.Config{Provider: "azure"}).run()
	contains(t, err, "redirects to "+other.URL, "base_url")
	equal(t, "requests to the other server", len(other.Requests()), 0)

	a := newAgent(t, modeltest.Raw(t, redirect("/v1/chat/completions?again"), done).URL, model.Config{})
	equal(t, "answer", a.mustRun(), "Done.")
}

func TestCancellingInMidStreamReturnsTheCause(t *testing.T) {
	server := modeltest.Script(t, modeltest.Turn{Text: "Half", Hang: true})
	ctx, cancel := context.WithCancelCause(t.Context())
	cause := errors.New("the user pressed Ctrl-C")
	_, err := newAgent(t, server.URL, model.Config{}).model.Generate(ctx, loop.Request{OnProgress: func(loop.Progress) { cancel(cause) }})
	if !errors.Is(err, cause) {
		t.Errorf("got %v", err)
	}
	equal(t, "requests", len(server.Requests()), 1)
}
