package server

import (
	"bufio"
	"cmp"
	"context"
	"fmt"
	"math"
	"mime"
	"net/http"
	"reflect"
	"slices"
	"strconv"

	"foundry/host/internal/access"
	"foundry/host/internal/event"
	"foundry/host/internal/ids"
	"foundry/host/internal/run"
	"foundry/host/internal/store"
)

// ConversationPage is a page of conversations, the last used first.
type ConversationPage struct {
	Conversations []store.Conversation `json:"conversations"`
	Next          string               `json:"next,omitempty"`
}

// MessagePage is a page of messages in their order. The first page holds the latest.
type MessagePage struct {
	Messages []store.Message `json:"messages"`
	Next     string          `json:"next,omitempty" doc:"The cursor of the messages before these."`
}

// Export is a whole conversation.
type Export struct {
	Conversation store.Conversation `json:"conversation"`
	Messages     []store.Message    `json:"messages"`
	Runs         []run.Run          `json:"runs" doc:"Newest first."`
	Guidance     *GuidanceExport    `json:"guidance,omitempty" doc:"Absent if there is none, or if it is the instance's."`
}

// NewConversation is the body that creates an empty conversation.
type NewConversation struct {
	Target
	Title string `json:"title,omitempty" maxLength:"200"`
}

// ConversationChange is the body that renames a conversation.
type ConversationChange struct {
	Title string `json:"title" minLength:"1" maxLength:"200"`
}

type listConversationsInput struct {
	Paging
	Agent      string `query:"agent" maxLength:"128"`
	InstanceID string `query:"instanceId" maxLength:"128"`
	Owner      string `query:"owner" maxLength:"256"`
}

type messagesInput struct {
	ByID
	Paging
}

func (s *Server) conversationRoutes() {
	handle(s, route{pattern: "GET /api/conversations", id: "listConversations", summary: "List conversations", role: access.Read, owners: true}, s.listConversations)
	handle(s, route{pattern: "POST /api/conversations", id: "createConversation", summary: "Create an empty conversation", role: access.Run, owners: true, status: http.StatusCreated}, s.createConversation)
	handle(s, route{pattern: "GET /api/conversations/{id}", id: "getConversation", summary: "Get a conversation", role: access.Read, owners: true},
		func(ctx context.Context, c access.Caller, in *ByID) (store.Conversation, error) {
			return s.conversation(ctx, c, in.ID)
		})
	handle(s, route{pattern: "PATCH /api/conversations/{id}", id: "renameConversation", summary: "Rename a conversation", role: access.Run, owners: true},
		func(ctx context.Context, c access.Caller, in *bodyFor[ConversationChange]) (store.Conversation, error) {
			if _, err := s.conversation(ctx, c, in.ID); err != nil {
				return store.Conversation{}, err
			}
			return s.Store.RenameConversation(ctx, in.ID, in.Body.Title)
		})
	handleEmpty(s, route{pattern: "DELETE /api/conversations/{id}", id: "deleteConversation", summary: "Stop a conversation's runs, and erase it with its events, records and state", role: access.Run, owners: true},
		func(ctx context.Context, c access.Caller, in *ByID) error {
			if _, err := s.conversation(ctx, c, in.ID); err != nil {
				return err
			}
			return s.DeleteConversation(ctx, in.ID)
		})
	handle(s, route{pattern: "GET /api/conversations/{id}/messages", id: "listMessages", summary: "List a conversation's messages", role: access.Read, owners: true}, s.listMessages)
	s.handleRaw(route{pattern: "GET /api/conversations/{id}/export", id: "exportConversation", summary: "Download a whole conversation", role: access.Read, owners: true},
		rawDoc{response: reflect.TypeFor[Export]()}, s.export)
}

func (s *Server) conversation(ctx context.Context, c access.Caller, id string) (store.Conversation, error) {
	conversation, err := s.Store.Conversation(ctx, id)
	return conversation, found("conversation", c, conversation.Owner, err)
}

func (s *Server) listConversations(ctx context.Context, c access.Caller, in *listConversationsInput) (out ConversationPage, err error) {
	if out.Conversations = []store.Conversation{}; !c.Sees(cmp.Or(in.Owner, c.Owner)) {
		return out, nil
	}
	all, err := s.Store.Conversations(ctx, store.ConversationQuery{Agent: in.Agent, InstanceID: in.InstanceID, Owner: cmp.Or(c.Owner, in.Owner), Before: in.Cursor, Limit: in.Limit + 1})
	out.Conversations, out.Next = page(all, in.Paging, store.Conversation.Cursor)
	return out, err
}

func (s *Server) createConversation(ctx context.Context, c access.Caller, in *struct{ Body NewConversation }) (store.Conversation, error) {
	instance, owner, err := s.resolve(ctx, c, in.Body.Target, "")
	if err != nil {
		return store.Conversation{}, err
	}
	return s.Store.CreateConversation(ctx, store.Conversation{ID: ids.Timed("conv"), InstanceID: instance.ID, Agent: instance.Agent, Owner: owner, Title: in.Body.Title})
}

// messages reads messages as the API shows them: without what only the provider
// needs, and without the model's thinking unless the config shows it.
func (s *Server) messages(ctx context.Context, id string, position int64, backwards bool, limit int) ([]store.Message, error) {
	messages, err := s.Store.Messages(ctx, id, position, backwards, limit)
	for i := range messages {
		if messages[i].Native = nil; !s.Config.Server.ShowThinking {
			messages[i].Thinking = ""
		}
	}
	return messages, err
}

func (s *Server) listMessages(ctx context.Context, c access.Caller, in *messagesInput) (out MessagePage, err error) {
	if _, err := s.conversation(ctx, c, in.ID); err != nil {
		return out, err
	}
	before, err := strconv.ParseInt(cmp.Or(in.Cursor, strconv.FormatInt(math.MaxInt64, 10)), 10, 64)
	if err != nil {
		return out, run.Invalidf("the cursor is not one that this list gave")
	}
	out.Messages, err = s.messages(ctx, in.ID, before, true, in.Limit)
	if slices.Reverse(out.Messages); len(out.Messages) > 0 && out.Messages[0].Position > 1 {
		out.Next = strconv.FormatInt(out.Messages[0].Position, 10)
	}
	return out, err
}

// export writes an [Export] a page at a time, since a conversation can be large.
func (s *Server) export(w http.ResponseWriter, r *http.Request, c access.Caller) error {
	ctx := r.Context()
	conversation, err := s.conversation(ctx, c, r.PathValue("id"))
	if err != nil {
		return err
	}
	guidance, err := s.exportGuidance(ctx, c, conversation)
	if err != nil {
		return err
	}
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Content-Disposition", mime.FormatMediaType("attachment", map[string]string{"filename": conversation.ID + ".json"}))
	out := bufio.NewWriter(w)
	fmt.Fprintf(out, `{"conversation":%s,"messages":`, event.Marshal(conversation))
	writeAll(out, func(last store.Message) ([]store.Message, error) {
		return s.messages(ctx, conversation.ID, last.Position, false, 100)
	})
	fmt.Fprint(out, `,"runs":`)
	writeAll(out, func(last run.Run) ([]run.Run, error) {
		return s.Store.Runs(ctx, store.RunQuery{ConversationID: conversation.ID, Before: last.ID, Limit: 20})
	})
	if guidance != nil {
		fmt.Fprintf(out, `,"guidance":%s`, event.Marshal(guidance))
	}
	fmt.Fprintln(out, "}")
	_ = out.Flush() // it fails only when the client has gone
	return nil
}

// writeAll writes every page as one JSON array. Next is given the zero value first.
func writeAll[T any](out *bufio.Writer, next func(last T) ([]T, error)) {
	var last T
	fmt.Fprint(out, "[")
	for separator := ""; ; {
		items, err := next(last)
		if err != nil {
			panic(http.ErrAbortHandler) // a broken connection, so that half an export cannot pass for a whole one
		}
		if len(items) == 0 {
			break
		}
		for _, last = range items {
			fmt.Fprintf(out, "%s\n%s", separator, event.Marshal(last))
			separator = ","
		}
	}
	fmt.Fprint(out, "]")
}
