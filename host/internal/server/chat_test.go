package server_test

import (
	"os"
	"os/exec"
	"strings"
	"testing"

	"foundry/host/internal/model/modeltest"
	"foundry/host/internal/testenv"
)

const completions = "/v1/chat/completions"

func chatBody(content any) object {
	return object{"model": "default", "messages": []object{{"role": "user", "content": content}}, "temperature": 0.2}
}

func streamChat(c client, message string) feed {
	c.t.Helper()
	body := chatBody(message)
	body["stream"], body["stream_options"] = true, object{"include_usage": true}
	return c.listen("POST "+completions, body)
}

func streamedText(chunks []doc) string {
	return strings.Join(fields(chunks, "choices.0.delta.content"), "")
}

// lastHistory returns what the model was last sent, after the system prompt.
func lastHistory(s *site) (lines []string) {
	for _, m := range s.lastRequest().Messages[1:] {
		lines = append(lines, m.Role+": "+m.Text)
	}
	return lines
}

func TestChatAnswersWithTheUsageOfAllTurns(t *testing.T) {
	t.Parallel()
	s := newSite(t, "")
	instance := s.post("/api/instances", `{"agent":"other"}`).is(201).at("id")
	equal(t, "models", s.get("/v1/models").each("data", "id"), []string{"default", "other", instance})
	body := chatBody("call tally")
	body["model"], body["user"] = instance, "first"
	r := s.post(completions, body).is(200)
	r.has("object", "chat.completion", "model", instance, "choices.0.message.content", "tally 1", "choices.0.finish_reason", "stop",
		"usage", `{"prompt_tokens":20,"completion_tokens":10,"total_tokens":30}`, "conversation_id", r.header.Get("X-Conversation-Id"))
	s.get("/api/runs/"+r.at("id")).has("instanceId", instance, "owner", "first")
}

func TestChatStreamsTextAsItComes(t *testing.T) {
	t.Parallel()
	model, resume := pausingModel(t, "One ", "two.")
	feed := streamChat(newSiteOn(t, model, "").client, "Hi.")
	_, chunk := feed.next()
	chunk.has("choices.0.delta.role", "assistant", "object", "chat.completion.chunk")
	_, chunk = feed.next()
	chunk.has("choices.0.delta.content", "One ")
	close(resume)
	equal(t, "the rest", streamedText(feed.rest()), "two.")
}

func TestChatStreamsEachTurnAndThenTheUsage(t *testing.T) {
	t.Parallel()
	s := newSiteOn(t, modeltest.Script(t, modeltest.Turn{Text: "Let me count.", Calls: []modeltest.Call{{Name: "tally", Arguments: "{}"}}}, modeltest.Turn{Text: "One."}), "")
	chunks := streamChat(s.client, "Hi.").rest()
	equal(t, "the text", streamedText(chunks), "Let me count.\n\nOne.")
	end := chunks[len(chunks)-3:]
	end[0].has("choices.0.finish_reason", "stop", "usage", "")
	end[1].has("choices", "[]", "usage.total_tokens", "30")
	equal(t, "the end", end[2].text, "[DONE]")
}

func TestChatTakesItsHistoryFromTheClientOrTheConversation(t *testing.T) {
	t.Parallel()
	s := newSite(t, "")
	body := object{"model": "default", "conversation_id": "c", "messages": []object{
		{"role": "system", "content": "Be brief."},
		{"role": "assistant", "content": nil, "tool_calls": []object{{"id": "1"}}}, {"role": "tool", "content": "Not ours."},
		{"role": "assistant", "content": "Earlier."}, {"role": "user", "content": "Now."},
	}}
	s.post(completions, body).is(200)
	want := []string{"user: Be brief.", "assistant: Earlier.", "user: Now."}
	equal(t, "the history", lastHistory(s), want)
	contains(t, s.lastRequest().Messages[0].Text, "own prompt")

	delete(body, "conversation_id")
	s.with("X-Conversation-Id", "c").post(completions, body).is(200).has("conversation_id", "c")
	equal(t, "the stored history", lastHistory(s), append(want, "assistant: Heard: Now.", "user: Now."))
}

func TestChatTakesImagesOnlyAsData(t *testing.T) {
	t.Parallel()
	s := newSite(t, "")
	look := func(url string) reply {
		return s.post(completions, chatBody([]object{{"type": "text", "text": "Look."}, {"type": "image_url", "image_url": object{"url": url}}}))
	}
	look("data:image/png;base64," + pixel).is(200)
	equal(t, "images", s.lastRequest().Messages[1].Images, []string{"data:image/png;base64," + pixel})
	look(s.model.URL + "/dot.png").is(400)
	s.post(completions, object{"messages": []object{{"role": "assistant", "content": "Hi."}}}).is(400)
}

func TestChatAnswersAtOnceWhenTheRunWaits(t *testing.T) {
	t.Parallel()
	s := newSite(t, "")
	keyed := s.with("Idempotency-Key", "k")
	r := keyed.post(completions, chatBody("call pay")).is(200)
	approval := s.pending(r.doc).has("id", r.at("approval_id"))
	contains(t, r.at("choices.0.message.content"), approval.at("id"))
	chunks := streamChat(keyed, "call pay").rest()
	contains(t, streamedText(chunks), approval.at("id"))
	chunks[len(chunks)-2].has("approval_id", approval.at("id"))

	s.decide(approval, "allow_once").is(200)
	keyed.post(completions, chatBody("call pay")).is(200).has("id", r.at("id"), "approval_id", "", "choices.0.message.content", "pay 1")
}

func TestChatReportsARunThatFails(t *testing.T) {
	t.Parallel()
	s := newSite(t, "")
	r := s.post(completions, chatBody("loop")).is(502)
	contains(t, r.at("error.message"), r.header.Get("X-Run-Id"), "turns")
	chunks := streamChat(s.client, "loop").rest()
	chunks[len(chunks)-1].has("error.code", "bad_gateway")
}

func TestChatNeverShowsTextTwiceAfterARetry(t *testing.T) {
	t.Parallel()
	for retry, void := range map[string]bool{"It is sunny today.": false, "Rain, I think.": true, "It is": true} {
		t.Run(retry, func(t *testing.T) {
			t.Parallel()
			cut := modeltest.Stream(delta("It is sunny"))
			cut.Cut = true
			s := newSiteOn(t, modeltest.Raw(t, cut, modeltest.Stream(delta(retry), finish, "[DONE]")), "")
			chunks := streamChat(s.client, "Hi.").rest()
			if last := chunks[len(chunks)-1]; void {
				equal(t, "the text", streamedText(chunks), "It is sunny")
				contains(t, last.at("error.message"), "void")
			} else {
				equal(t, "the text and the end", streamedText(chunks)+last.text, retry+"[DONE]")
			}
		})
	}
}

func TestChatEndsWithItsClientOrItsConversation(t *testing.T) {
	t.Parallel()
	s := newSite(t, "")
	feed := streamChat(s.client, "hang")
	_, chunk := feed.next()
	check(t, feed.Close())
	s.await(chunk, "cancelled")

	s.say("This keeps the cursor valid.")
	feed = streamChat(s.client, "call hold")
	_, chunk = feed.next()
	<-s.held
	s.do("DELETE /api/conversations/"+chunk.at("conversation_id"), nil).is(204)
	equal(t, "the end", fields(feed.rest(), "error.code"), []string{"conflict"})
}

func TestTheOfficialOpenAIClientChatsWithAnAgent(t *testing.T) {
	t.Parallel()
	node, npm, dir := testenv.Program(t, "node"), testenv.Program(t, "npm"), t.TempDir()
	check(t, os.CopyFS(dir, os.DirFS("testdata/openai")))
	install := exec.CommandContext(t.Context(), npm, "install", "--prefer-offline", "--ignore-scripts", "--no-audit", "--no-fund", "--fetch-retries=0", "--fetch-timeout=30000")
	install.Dir = dir
	if output, err := install.CombinedOutput(); err != nil && os.Getenv("CI") == "true" {
		t.Fatalf("npm install: %v\n%s", err, output)
	} else if err != nil {
		t.Skipf("npm install: %v\n%s", err, output)
	}

	s := newSite(t, "")
	chat := exec.CommandContext(t.Context(), node, "chat.js")
	chat.Dir, chat.Stderr = dir, t.Output()
	chat.Env = append(os.Environ(), "OPENAI_BASE_URL="+s.url+"/v1", "OPENAI_API_KEY="+s.named("chat", "run").token)
	output, err := chat.Output()
	check(t, err)
	got := doc{t, string(output)}
	got.has("models", `["default","other"]`,
		"whole.choices.0.message.content", "tally 1", "whole.usage.total_tokens", "30",
		"streamed.text", "Heard: And again.", "streamed.usage.total_tokens", "15", "streamed.conversation", got.at("whole.conversation_id"),
		"assembled.choices.0.message.content", "Heard: Once more.", "unknown.status", "404", "failed.status", "502")
	contains(t, got.at("unknown.message"), "there is no agent")
	equal(t, "failed runs, which the client must not repeat", len(s.get("/api/runs?status=failed").each("runs", "id")), 1)
}
