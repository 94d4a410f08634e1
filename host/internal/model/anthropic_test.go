package model_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"

	"foundry/host/internal/loop"
	"foundry/host/internal/model"
	"foundry/host/internal/model/modeltest"
)

var (
	claude     = model.Config{Provider: "anthropic"}
	claudeDone = message("end_turn", textBlock(0, "Done."))
)

type anthropicServer struct {
	url    string
	mu     sync.Mutex
	bodies [][]byte
}

func (s *anthropicServer) requests() [][]byte {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.bodies)
}

// serveAnthropic sends the responses in order, and fails the test on a request that the API would refuse.
func serveAnthropic(t *testing.T, responses ...modeltest.Response) *anthropicServer {
	s := &anthropicServer{}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		equal(t, "request", []string{r.URL.Path, r.Header.Get("X-Api-Key"), r.Header.Get("Anthropic-Version")}, []string{"/v1/messages", testKey, "2023-06-01"})
		if err := checkAnthropic(body); err != nil {
			t.Errorf("%v in %s", err, body)
		}
		s.mu.Lock()
		res := responses[min(len(s.bodies), len(responses)-1)]
		s.bodies = append(s.bodies, body)
		s.mu.Unlock()
		res.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	s.url = server.URL
	return s
}

func checkAnthropic(body []byte) error {
	var req struct {
		Messages []struct {
			Role    string
			Content []struct {
				Type, Text, ID, Signature string
				Answers                   string `json:"tool_use_id"`
				Input                     map[string]any
				Thinking                  *string
			}
		}
	}
	if err := json.Unmarshal(body, &req); err != nil {
		return err
	}
	var open []string
	for i, m := range req.Messages {
		if m.Role != []string{"user", "assistant"}[i%2] || len(m.Content) == 0 {
			return fmt.Errorf("message %d is empty or out of turn", i)
		}
		for _, b := range m.Content {
			switch {
			case b.Type == "tool_result" && len(open) > 0 && b.Answers == open[0]:
				open = open[1:]
			case b.Type == "tool_result" || m.Role == "user" && len(open) > 0:
				return fmt.Errorf("message %d does not begin with the results", i)
			case b.Type == "tool_use" && b.Input != nil && !slices.Contains(open, b.ID):
				open = append(open, b.ID)
			case b.Type == "tool_use", b.Type == "text" && strings.TrimSpace(b.Text) == "", b.Type == "thinking" && (b.Signature == "" || b.Thinking == nil):
				return fmt.Errorf("message %d has a malformed %s block", i, b.Type)
			}
		}
	}
	if len(open) > 0 || len(req.Messages)%2 == 0 || strings.Count(string(body), "cache_control") > 4 {
		return errors.New("it has open calls, ends with the assistant, or has too many cache marks")
	}
	return nil
}

func events(data ...string) modeltest.Response {
	res := modeltest.Stream()
	for _, d := range data {
		res.Body += "event: " + strings.Trim(at([]byte(d), "type"), `"`) + "\ndata: " + d + "\n\n"
	}
	return res
}

func block(index int, start string, deltas ...string) []string {
	all := []string{fmt.Sprintf(`{"type":"content_block_start","index":%d,"content_block":%s}`, index, start)}
	for _, d := range deltas {
		all = append(all, fmt.Sprintf(`{"type":"content_block_delta","index":%d,"delta":%s}`, index, d))
	}
	return append(all, fmt.Sprintf(`{"type":"content_block_stop","index":%d}`, index))
}

func textBlock(index int, text string) []string {
	return block(index, `{"type":"text","text":""}`, `{"type":"text_delta","text":`+toJSON(text)+`}`)
}

func thinkingBlock(index int, thinking, signature string) []string {
	return block(index, `{"type":"thinking","thinking":"","signature":""}`,
		`{"type":"thinking_delta","thinking":`+toJSON(thinking)+`}`, `{"type":"signature_delta","signature":"`+signature+`"}`)
}

func toolBlock(index int, name string, pieces ...string) []string {
	for i, p := range pieces {
		pieces[i] = `{"type":"input_json_delta","partial_json":` + toJSON(p) + `}`
	}
	return block(index, `{"type":"tool_use","id":"toolu_1","name":"`+name+`","input":{}}`, pieces...)
}

const messageStart = `{"type":"message_start","message":{"content":[],"usage":{"input_tokens":10,"cache_read_input_tokens":200,"cache_creation_input_tokens":30,"output_tokens":1}}}`

func stopFor(reason string) string {
	return `{"type":"message_delta","delta":{"stop_reason":"` + reason + `"},"usage":{"input_tokens":null,"output_tokens":42,"output_tokens_details":{"thinking_tokens":5}}}`
}

func message(reason string, blocks ...[]string) modeltest.Response {
	return events(slices.Concat([]string{messageStart, `{"type":"ping"}`, `{"type":"novelty","delta":7}`}, slices.Concat(blocks...), []string{stopFor(reason), `{"type":"message_stop"}`})...)
}

func TestAnthropicCallsToolsAndCountsTheCacheAsInput(t *testing.T) {
	server := serveAnthropic(t, message("tool_use", textBlock(0, "Let me see. "), toolBlock(1, "add", "", oneHead, oneTail), toolBlock(2, "now", "")), claudeDone)
	a := newAgent(t, server.url+"/v1/", claude)
	equal(t, "answer", a.mustRun(), "Done.")
	equal(t, "streamed", a.shown(loop.ProgressText), "Let me see. Done.")
	equal(t, "calls", a.ran, []string{"add" + one, "now{}"})
	equal(t, "usage", a.last.Usage, &loop.Usage{InputTokens: 240, OutputTokens: 42, CacheReadTokens: 200, CacheWriteTokens: 30, ReasoningTokens: 5})
	second := server.requests()[1]
	equal(t, "result", at(second, "messages", 2, "content", 0, "content"), `[{"text":"3","type":"text"}]`)
	equal(t, "schema", at(second, "tools", 1, "input_schema"), `{"properties":{},"type":"object"}`)
}

func TestAnthropicThinkingGoesBackUnchangedAndInOrder(t *testing.T) {
	server := serveAnthropic(t, message("tool_use",
		thinkingBlock(0, "", "sig-empty"), block(1, `{"type":"redacted_thinking","data":"opaque"}`), textBlock(2, "First é."), toolBlock(3, "now"),
		thinkingBlock(4, "Unsigned. ", ""), thinkingBlock(5, "Signed <&>.", "sig"), textBlock(6, "\n"), textBlock(7, "Second."), toolBlock(8, "add", one),
	), claudeDone)
	a := newAgent(t, server.url, model.Config{Provider: "anthropic", ThinkingBudget: 2000})
	a.mustRun()
	equal(t, "shown", a.shown(loop.ProgressThinking), "Unsigned. Signed <&>.")
	second := server.requests()[1]
	id := func(i int) string { return at(second, "messages", 1, "content", i, "id") }
	equal(t, "blocks", at(second, "messages", 1, "content"), canonical([]byte(`[
		{"type":"thinking","thinking":"","signature":"sig-empty"}, {"type":"redacted_thinking","data":"opaque"},
		{"type":"text","text":"First é."}, {"type":"tool_use","id":`+id(3)+`,"name":"now","input":{}},
		{"type":"thinking","thinking":"Signed <&>.","signature":"sig"},
		{"type":"text","text":"Second."}, {"type":"tool_use","id":`+id(6)+`,"name":"add","input":`+one+`}]`)))
	contains(t, second, `"thinking":{"budget_tokens":2000,"type":"enabled"}`, `"max_tokens":18384`)

	lacks(t, sent(t, model.Config{}, loop.Request{Messages: a.history}).Body, "sig", "opaque")
}

func TestAnthropicCutToolInputNeverRuns(t *testing.T) {
	for name, c := range map[string]struct {
		res  modeltest.Response
		want string
	}{
		"in the middle":   {message("max_tokens", toolBlock(0, "add", oneHead)), "output limit"},
		"before it began": {message("max_tokens", toolBlock(0, "add")), "output limit"},
		"not streamed":    {status(200, `{"type":"message","stop_reason":"max_tokens","content":[{"type":"tool_use","name":"add","input":{"a":1}}]}`), "output limit"},
		"called complete": {message("tool_use", toolBlock(0, "add", oneHead)), "not a valid JSON object"},
	} {
		t.Run(name, func(t *testing.T) {
			server := serveAnthropic(t, c.res, claudeDone)
			a := newAgent(t, server.url, claude)
			a.mustRun()
			equal(t, "calls", a.ran, nil)
			contains(t, server.requests()[1], c.want, `"is_error":true`, `"input":{}`)
		})
	}
}

func TestAnthropicReplyNeedsOnlyOneEndMark(t *testing.T) {
	for name, res := range map[string]modeltest.Response{
		"a stop reason": cut(events(append(textBlock(0, "Hi."), stopFor("end_turn"))...)),
		"message_stop":  events(append(textBlock(0, "Hi."), `{"type":"message_stop"}`)...),
		"plain JSON":    status(200, `{"type":"message","content":[{"type":"text","text":"Hi."}],"stop_reason":"end_turn"}`),
	} {
		equal(t, name, newAgent(t, serveAnthropic(t, res).url, claude).mustRun(), "Hi.")
	}
}

func TestAnthropicFailedAttemptIsDiscardedAndTriedAgain(t *testing.T) {
	const overloaded = `{"type":"error","error":{"type":"overloaded_error","message":"Overloaded"}}`
	begun := slices.Concat([]string{messageStart}, thinkingBlock(0, "Hm", "stale"), textBlock(1, "Half"), toolBlock(2, "add", one))
	for want, res := range map[string]modeltest.Response{
		"ended before":         events(begun...),
		"connection broke":     cut(events(begun...)),
		"an error: Overloaded": events(slices.Concat(begun, []string{overloaded})...),
		"HTTP 529: Overloaded": status(529, overloaded),
	} {
		a := newAgent(t, serveAnthropic(t, res, claudeDone).url, claude)
		a.mustRun()
		equal(t, "streamed", a.shown(loop.ProgressText), "Done.")
		equal(t, "stored", a.history[1], assistant("Done."))
		contains(t, a.shown(loop.ProgressRetry), want)
	}
}

func TestAnthropicLastingFailureGivesTheRemedy(t *testing.T) {
	failure := func(kind, message string) string {
		return `{"type":"error","error":{"type":"` + kind + `","message":"` + message + `"}}`
	}
	for want, res := range map[string]modeltest.Response{
		"TEST_KEY":                      status(401, failure("authentication_error", "invalid x-api-key")),
		"model under [models.main]":     status(404, failure("not_found_error", "model: test-model")),
		"credit is spent":               status(400, failure("invalid_request_error", "Your credit balance is too low")),
		`the tool "now"`:                status(400, failure("invalid_request_error", "tools.1.custom.input_schema: bad")),
		loop.ErrContextOverflow.Error(): status(400, failure("invalid_request_error", "prompt is too long: 3 tokens > 2 maximum")),
		"an error: odd":                 events(failure("invalid_request_error", "odd")),
		"refusal":                       message("refusal", textBlock(0, "Well")),
	} {
		server := serveAnthropic(t, res)
		_, err := newAgent(t, server.url, claude).run()
		contains(t, err, want)
		equal(t, "requests", len(server.requests()), 1)
	}
}

func TestAnthropicContextComesAfterTheCacheBreakpoint(t *testing.T) {
	server := serveAnthropic(t, claudeDone)
	req := roundWithImages
	req.Tools = testTools
	newAgent(t, server.url, claude).send(req)
	body := server.requests()[0]
	for _, path := range [][]any{{"tools", 1}, {"system", 0}, {"messages", 0, "content", 0}, {"messages", 2, "content", 1}} {
		equal(t, fmt.Sprint(path), at(body, append(path, "cache_control")...), `{"type":"ephemeral"}`)
	}
	equal(t, "context", at(body, "messages", 2, "content", 2), `{"text":"It is noon.","type":"text"}`)
	equal(t, "image", at(body, "messages", 2, "content", 0, "content"), `[{"source":{"data":"cG5n","media_type":"image/png","type":"base64"},"type":"image"}]`)
}

func TestAnthropicThinkingThatIsRefusedIsDroppedForThatRequest(t *testing.T) {
	round := message("tool_use", thinkingBlock(0, "Hm", "stale"), toolBlock(1, "now"))
	server := serveAnthropic(t, round, refusal(400, "messages.1.content.0: Invalid `signature` in `thinking` block"), claudeDone)
	a := newAgent(t, server.url, model.Config{Provider: "anthropic", ThinkingBudget: 2000})
	a.mustRun()
	a.mustRun()
	lacks(t, server.requests()[2], "thinking")
	contains(t, server.requests()[3], "stale", "budget_tokens")
}

func TestAnthropicModelThatTakesNoBudgetThinksAdaptively(t *testing.T) {
	server := serveAnthropic(t, refusal(400, `"thinking.type.enabled" is not supported for this model. Use "thinking.type.adaptive".`), claudeDone)
	a := newAgent(t, server.url, model.Config{Provider: "anthropic", ThinkingBudget: 2000})
	a.mustRun()
	equal(t, "thinking", at(server.requests()[1], "thinking"), `{"type":"adaptive"}`)
	contains(t, a.shown(loop.ProgressWarning), "thinking_budget")
}
