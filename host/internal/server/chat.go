package server

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"reflect"
	"strings"

	"foundry/host/internal/access"
	"foundry/host/internal/event"
	"foundry/host/internal/run"
	"foundry/sdk/api"
)

// ChatModels lists agents and instances as OpenAI's clients list models.
type ChatModels struct {
	Object string      `json:"object"`
	Data   []ChatModel `json:"data"`
}

// ChatModel is an agent or an instance.
type ChatModel struct {
	ID      string `json:"id"`
	Object  string `json:"object"`
	Created int64  `json:"created"`
	OwnedBy string `json:"owned_by"`
}

// ChatCompletion is a reply in OpenAI's form, or a chunk of one.
type ChatCompletion struct {
	ID      string       `json:"id" doc:"The run's id."`
	Object  string       `json:"object"`
	Created int64        `json:"created"`
	Model   string       `json:"model"`
	Choices []ChatChoice `json:"choices"`
	Usage   *ChatUsage   `json:"usage,omitempty"`

	ConversationID string `json:"conversation_id"`
	ApprovalID     string `json:"approval_id,omitempty" doc:"Set when the run waits for this approval."`
}

// ChatChoice holds Message in a reply, and Delta in a chunk.
type ChatChoice struct {
	Index        int       `json:"index"`
	Message      *ChatText `json:"message,omitempty"`
	Delta        *ChatText `json:"delta,omitempty"`
	FinishReason *string   `json:"finish_reason"`
}

// ChatText is an assistant's text.
type ChatText struct {
	Role    string `json:"role,omitempty"`
	Content string `json:"content"`
}

// ChatUsage counts the tokens of all the run's turns.
type ChatUsage struct {
	PromptTokens     int64 `json:"prompt_tokens"`
	CompletionTokens int64 `json:"completion_tokens"`
	TotalTokens      int64 `json:"total_tokens"`
}

func (s *Server) chatRoutes() {
	handle(s, route{pattern: "GET /v1/models", id: "listChatModels", summary: "List agents and instances as models", role: access.Read, owners: true},
		func(ctx context.Context, c access.Caller, _ *none) (ChatModels, error) {
			listed, err := s.listInstances(ctx, c, &listInstancesInput{Paging: Paging{Limit: 1000}})
			models := ChatModels{Object: "list", Data: []ChatModel{}}
			for _, i := range listed.Instances {
				models.Data = append(models.Data, ChatModel{ID: i.ID, Object: "model", Created: max(0, i.CreatedAt.Unix()), OwnedBy: "foundry"})
			}
			return models, err
		})
	s.handleRaw(route{pattern: "POST /v1/chat/completions", id: "chat", summary: "Chat with an agent as with a model", role: access.Run, owners: true, large: true},
		rawDoc{request: reflect.TypeFor[ChatRequest](), response: reflect.TypeFor[ChatCompletion]()}, s.chat)
}

func (s *Server) chat(w http.ResponseWriter, r *http.Request, c access.Caller) error {
	if !s.enterStream() {
		return errShuttingDown
	}
	defer s.streams.Done()
	body, started, err := s.startChat(r, c)
	if err != nil {
		return err
	}
	w.Header().Set("X-Run-Id", started.ID)
	w.Header().Set("X-Conversation-Id", started.ConversationID)
	w.Header().Set("X-Should-Retry", "false") // OpenAI's clients would run the tools again
	reply := &chatReply{completion: ChatCompletion{ID: started.ID, Object: "chat.completion", Created: started.CreatedAt.Unix(), Model: body.Model, ConversationID: started.ConversationID}}
	reply.pending = func(id string) bool {
		approval, err := s.Store.Approval(r.Context(), id)
		return err != nil || approval.Status == run.ApprovalPending
	}
	if body.Stream {
		out := startSSE(w)
		// The events of a server that redacts do not hold the answer, so it goes whole.
		reply.out, reply.live, reply.completion.Object = &out, !s.Redactor.Active(), "chat.completion.chunk"
		_ = reply.chunk(ChatChoice{Delta: &ChatText{Role: "assistant"}}) // a failure shows again at the next write
	}
	q := event.Query{RunID: started.ID, Categories: []string{"run", "model", "approval"}}
	err = s.stream(r.Context(), c, q, reply, func() error { return s.checkAlive(r.Context(), started.ID) })
	if errors.Is(err, errSettled) {
		err = s.conclude(r.Context(), reply)
	} else if s.closed.Err() == nil && r.Header.Get("Idempotency-Key") == "" {
		// For these clients, hanging up is the stop button.
		_ = s.Engine.Cancel(context.WithoutCancel(r.Context()), started.ID)
	}
	switch {
	case body.Stream && err != nil:
		if _, gone := errors.AsType[net.Error](err); !gone {
			_ = reply.out.frame("data: %s\n\n", event.Marshal(s.classify(r.Context(), err)))
		}
	case body.Stream:
		reply.endStream(body.StreamOptions.IncludeUsage)
	case err != nil:
		return err
	default:
		reply.completion.Choices = []ChatChoice{{Message: &ChatText{Role: "assistant", Content: reply.answer}, FinishReason: new("stop")}}
		writeJSON(w, http.StatusOK, reply.completion)
	}
	return nil
}

// checkAlive finds the ends of a run that no event tells of: it was deleted, or
// its failure could not be stored.
func (s *Server) checkAlive(ctx context.Context, id string) error {
	stored, err := s.Store.Run(ctx, id)
	switch {
	case errors.Is(err, run.ErrNotFound):
		return fail(http.StatusConflict, "run %s was deleted", id)
	case err == nil && s.Engine.Current(stored).Status != stored.Status:
		return errSettled
	}
	return err
}

// conclude reads the answer and the usage from the run.
func (s *Server) conclude(ctx context.Context, reply *chatReply) error {
	r, err := s.Store.Run(ctx, reply.completion.ID)
	if err != nil {
		return cmp.Or(s.checkAlive(ctx, reply.completion.ID), err)
	}
	r = s.Engine.Current(r)
	if u := r.Usage; u != nil {
		reply.completion.Usage = &ChatUsage{PromptTokens: u.InputTokens, CompletionTokens: u.OutputTokens, TotalTokens: u.InputTokens + u.OutputTokens}
	}
	switch {
	case reply.completion.ApprovalID != "":
		reply.answer = fmt.Sprintf("This needs approval (%s). Run %s goes on once that is decided.", reply.completion.ApprovalID, r.ID)
	case r.Status == run.Completed:
		reply.answer = r.Output
	case r.Status == run.Cancelled:
		return fail(http.StatusConflict, "run %s was cancelled", r.ID)
	default:
		return fail(http.StatusBadGateway, "run %s failed: %s", r.ID, r.Error)
	}
	return nil
}

// errSettled ends the reading of a run's events.
var errSettled = errors.New("the run is over or waits")

var errVoid = fail(http.StatusBadGateway, "the model failed in mid-answer, so the text so far is void; send the message again")

// chatReply is the [eventSink] that turns a run's events into a completion.
type chatReply struct {
	completion ChatCompletion
	answer     string
	// pending reports whether an approval still waits. A repeated request reads old events.
	pending func(approvalID string) bool
	// out is nil unless the reply streams, and live unless the text must wait for the end.
	out  *sse
	live bool
	// shown is what the client has of this turn's text, and attempt what the model has given of it.
	shown, attempt string
	spoken         bool
}

func (c *chatReply) send(entries []*event.Entry) error {
	for _, e := range entries {
		if err := c.take(e.Event); err != nil {
			return err
		}
	}
	return nil
}

func (c *chatReply) take(e api.Event) error {
	var data struct {
		event.Model
		ApprovalID string `json:"approvalId"`
		Structured bool   `json:"structured"`
	}
	_ = json.Unmarshal(e.Data, &data) // a plugin's data may have any shape, and is not read
	switch e.Type {
	case event.ApprovalRequested:
		if c.pending(data.ApprovalID) {
			c.completion.ApprovalID = data.ApprovalID
			return errSettled
		}
	case event.RunCompleted, event.RunFailed, event.RunCancelled:
		return errSettled
	case event.RunAssembled:
		c.live = c.live && !data.Structured
	case event.ModelRetry, event.ModelFallback, event.RunResumed:
		c.attempt = ""
	case event.ModelCompleted:
		if data.Purpose != "" {
			return nil
		}
		if len(c.attempt) < len(c.shown) {
			return errVoid
		}
		if len(data.Tools) > 0 {
			c.shown, c.attempt = "", ""
		}
	case event.ModelDelta:
		if c.attempt += data.Text; c.live {
			return c.show(c.attempt)
		}
	}
	return nil
}

// show brings the client up to this much of the turn's text. A stream cannot take
// text back, so a retry that says something else ends it.
func (c *chatReply) show(text string) error {
	if strings.HasPrefix(c.shown, text) {
		return nil
	}
	more, ok := strings.CutPrefix(text, c.shown)
	if !ok {
		return errVoid
	}
	if c.shown == "" && c.spoken {
		more = "\n\n" + more
	}
	c.shown, c.spoken = text, true
	return c.chunk(ChatChoice{Delta: &ChatText{Content: more}})
}

func (c *chatReply) ping() error {
	if c.out == nil {
		return nil
	}
	return c.out.ping()
}

func (c *chatReply) chunk(choices ...ChatChoice) error {
	chunk := c.completion
	if chunk.Choices = append([]ChatChoice{}, choices...); len(choices) > 0 && choices[0].FinishReason == nil {
		chunk.Usage = nil
	}
	return c.out.frame("data: %s\n\n", event.Marshal(chunk))
}

// endStream ignores failures to write, since there is nobody left to tell.
func (c *chatReply) endStream(usageApart bool) {
	if c.completion.ApprovalID != "" {
		c.shown = ""
	}
	_ = c.show(c.answer)
	usage := c.completion.Usage
	if usageApart {
		c.completion.Usage = nil
	}
	_ = c.chunk(ChatChoice{Delta: &ChatText{}, FinishReason: new("stop")})
	if c.completion.Usage = usage; usageApart && usage != nil {
		_ = c.chunk()
	}
	_ = c.out.frame("data: [DONE]\n\n")
}
