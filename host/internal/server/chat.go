package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"reflect"

	"foundry/host/internal/access"
	"foundry/host/internal/event"
	"foundry/host/internal/run"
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
