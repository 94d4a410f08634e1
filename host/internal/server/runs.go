package server

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"time"

	"foundry/host/internal/access"
	"foundry/host/internal/app"
	"foundry/host/internal/run"
	"foundry/host/internal/store"
	"foundry/sdk/api"
)

// Target says who is spoken to, and for whom. With neither an agent nor an
// instance it is the conversation's, or the default agent.
type Target struct {
	Agent      string `json:"agent,omitempty" maxLength:"128"`
	InstanceID string `json:"instanceId,omitempty" maxLength:"128"`
	Owner      string `json:"owner,omitempty" maxLength:"256" doc:"The end user whom the conversation belongs to."`
}

// Said is a user's message.
type Said struct {
	Message     string       `json:"message"`
	Attachments []Attachment `json:"attachments,omitempty" maxItems:"20"`
}

// Attachment is an image, a PDF or a text file. Its type is read from its bytes.
type Attachment struct {
	Name     string `json:"name,omitempty" maxLength:"256"`
	MIMEType string `json:"mimeType,omitempty" maxLength:"256" doc:"Ignored."`
	Data     []byte `json:"data"`
}

// NewRun is the body that starts a run.
type NewRun struct {
	Target
	Said
	ConversationID string `json:"conversationId,omitempty" maxLength:"128" doc:"Continues this conversation. A caller who is not an owner can also start one under an id of their own."`
	Pin            bool   `json:"pin,omitempty" doc:"Keeps the message word for word when the conversation is compacted."`
	Context        object `json:"context,omitempty" doc:"Given to the plugins. An owner's comes from their token."`
}

// RunPage is a page of runs, newest first. Long texts are cut; a run's own route has them whole.
type RunPage struct {
	Runs []run.Run `json:"runs"`
	Next string    `json:"next,omitempty"`
}

type startInput struct {
	IdempotencyKey string `header:"Idempotency-Key" maxLength:"256" doc:"A repeat of the request with this key returns the same run."`
	Body           NewRun
}

type steerInput struct {
	ByID
	IdempotencyKey string `header:"Idempotency-Key" maxLength:"256"`
	Body           Said
}

type listRunsInput struct {
	Paging
	Agent          string `query:"agent" maxLength:"128"`
	InstanceID     string `query:"instanceId" maxLength:"128"`
	ConversationID string `query:"conversationId" maxLength:"128"`
	Owner          string `query:"owner" maxLength:"256"`
	ParentRunID    string `query:"parentRunId" maxLength:"128" doc:"Lists the subagents of this run, which are otherwise left out."`
	Status         string `query:"status" enum:"queued,running,waiting,completed,failed,cancelled"`
	Search         string `query:"q" maxLength:"256" doc:"A text that the id, agent, message, output or error holds."`
}

func (s *Server) runRoutes() {
	handle(s, route{pattern: "POST /api/runs", id: "startRun", summary: "Start a run", role: access.Run, owners: true, large: true, status: http.StatusAccepted}, s.startRun)
	handle(s, route{pattern: "GET /api/runs", id: "listRuns", summary: "List runs", role: access.Read, owners: true}, s.listRuns)
	handle(s, route{pattern: "GET /api/runs/{id}", id: "getRun", summary: "Get a run", role: access.Read, owners: true},
		func(ctx context.Context, c access.Caller, in *ByID) (run.Run, error) { return s.run(ctx, c, in.ID) })
	handle(s, route{pattern: "POST /api/runs/{id}/cancel", id: "cancelRun", summary: "Stop a run", role: access.Run, owners: true}, s.cancelRun)
	handle(s, route{pattern: "POST /api/runs/{id}/steer", id: "steerRun", summary: "Stop a run, and start a linked one in its conversation", role: access.Run, owners: true, large: true, status: http.StatusAccepted}, s.steerRun)
}

func (s *Server) run(ctx context.Context, c access.Caller, id string) (run.Run, error) {
	r, err := s.Store.Run(ctx, id)
	return s.Engine.Current(r), found("run", c, r.Owner, err)
}

func (s *Server) listRuns(ctx context.Context, c access.Caller, in *listRunsInput) (out RunPage, err error) {
	if out.Runs = []run.Run{}; !c.Sees(cmp.Or(in.Owner, c.Owner)) {
		return out, nil
	}
	if in.Cursor != "" {
		if _, err := s.run(ctx, c, in.Cursor); err != nil {
			return out, cursorError(err)
		}
	}
	all, err := s.Store.Runs(ctx, store.RunQuery{
		Agent: in.Agent, InstanceID: in.InstanceID, ConversationID: in.ConversationID, Owner: cmp.Or(c.Owner, in.Owner),
		Status: run.Status(in.Status), Search: in.Search, ParentRunID: in.ParentRunID, Before: in.Cursor, Limit: in.Limit + 1, Brief: true,
	})
	for i, r := range all {
		all[i] = s.Engine.Current(r)
	}
	out.Runs, out.Next = page(all, in.Paging, func(r run.Run) string { return r.ID })
	return out, err
}

// resolve finds the instance and the owner of a message, as far as the caller may choose them.
func (s *Server) resolve(ctx context.Context, c access.Caller, t Target, conversationID string) (instance store.Instance, owner string, err error) {
	if !c.Sees(cmp.Or(t.Owner, c.Owner)) {
		return instance, "", fail(http.StatusForbidden, "an owner's token cannot act for another owner")
	}
	id, owner := cmp.Or(t.InstanceID, t.Agent), cmp.Or(c.Owner, t.Owner)
	if conversationID != "" {
		conversation, err := s.Store.Conversation(ctx, conversationID)
		// An owner cannot choose an id, since that would tell which ids others have.
		if isNew := errors.Is(err, run.ErrNotFound) && c.Owner == ""; !isNew {
			if err := found("conversation", c, conversation.Owner, err); err != nil {
				return instance, "", err
			}
			if owner = cmp.Or(owner, conversation.Owner); id == "" || t.InstanceID == "" && t.Agent == conversation.Agent {
				id = conversation.InstanceID
			}
		}
	}
	if instance, err = s.instance(ctx, c, id); err != nil {
		return instance, "", err
	}
	if t.InstanceID != "" && t.Agent != "" && t.Agent != instance.Agent {
		return instance, "", run.Invalidf("instance %s is of the agent %q; give agent or instanceId, not both", instance.ID, instance.Agent)
	}
	owner, err = app.OwnerFor(instance, owner)
	return instance, owner, err
}

func (m Said) content() ([]api.Content, error) {
	content := api.Text(m.Message)
	for _, file := range m.Attachments {
		part, err := run.Attachment(file.Name, file.Data)
		if err != nil {
			return nil, err
		}
		content = append(content, part)
	}
	return content, nil
}

var errShuttingDown = fail(http.StatusServiceUnavailable, "the server is shutting down; try again")

// start queues a run for the caller.
func (s *Server) start(ctx context.Context, c access.Caller, t Target, req run.Request) (run.Run, error) {
	if s.draining.Err() != nil {
		return run.Run{}, errShuttingDown
	}
	instance, owner, err := s.resolve(ctx, c, t, req.ConversationID)
	if err != nil {
		return run.Run{}, err
	}
	if req.Owner = owner; c.Owner != "" {
		req.Setup.Context = c.Context
	}
	r, err := s.Start(ctx, instance, req)
	if err == nil {
		s.log(ctx).Info("run accepted", "run", r.ID, "conversation", r.ConversationID, "agent", r.Agent)
	}
	return r, err
}

var errOwnersContext = fail(http.StatusForbidden, "plugins trust the context, so an owner cannot set it; give it when you mint the owner's token")

func (s *Server) startRun(ctx context.Context, c access.Caller, in *startInput) (r run.Run, err error) {
	if c.Owner != "" && in.Body.Context != nil {
		return r, errOwnersContext
	}
	req := run.Request{ConversationID: in.Body.ConversationID, IdempotencyKey: in.IdempotencyKey}
	if req.Setup.Content, err = in.Body.content(); err != nil {
		return r, err
	}
	req.Setup.Pin = in.Body.Pin
	if req.Setup.Context, err = s.encodeContext(in.Body.Context); err != nil {
		return r, err
	}
	return s.start(ctx, c, in.Body.Target, req)
}

func (s *Server) steerRun(ctx context.Context, c access.Caller, in *steerInput) (run.Run, error) {
	old, err := s.run(ctx, c, in.ID)
	if err != nil {
		return run.Run{}, err
	}
	setup, err := s.Store.Setup(ctx, old.ID)
	if err != nil {
		return run.Run{}, err
	}
	req := run.Request{ConversationID: old.ConversationID, SteeredFrom: old.ID, IdempotencyKey: in.IdempotencyKey, Setup: run.Setup{Context: setup.Context}}
	if req.Setup.Content, err = in.Body.content(); err != nil {
		return run.Run{}, err
	}
	return s.start(ctx, c, Target{}, req)
}

// cancelPatience is how long a cancel waits to be able to answer with a run that is over.
const cancelPatience = 2 * time.Second

func (s *Server) cancelRun(ctx context.Context, c access.Caller, in *ByID) (run.Run, error) {
	r, err := s.run(ctx, c, in.ID)
	if err != nil || r.Status.Final() {
		return r, err
	}
	if err := s.Engine.Cancel(ctx, r.ID); err != nil {
		return r, err
	}
	patience, cancel := context.WithTimeout(ctx, cancelPatience)
	defer cancel()
	_, _ = s.Engine.Await(patience, r.ID)
	return s.run(ctx, c, r.ID)
}
