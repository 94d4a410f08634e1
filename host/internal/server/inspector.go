package server

import (
	"context"
	"encoding/json"
	"net/http"

	"foundry/host/internal/access"
	"foundry/host/internal/app"
	"foundry/host/internal/config"
	"foundry/host/internal/event"
	"foundry/host/internal/loop"
	"foundry/host/internal/run"
	"foundry/host/internal/store"
	"foundry/inspector"
)

// Identity is who the caller is.
type Identity struct {
	Name    string        `json:"name"`
	Can     []access.Role `json:"can" enum:"read,run,approve,admin" doc:"The caller's roles, with those that they include."`
	Owner   string        `json:"owner,omitempty"`
	Version string        `json:"version" doc:"The server's."`
}

// Totals are the sums over a conversation's runs.
type Totals struct {
	Runs  int         `json:"runs"`
	Turns int         `json:"turns"`
	Usage *loop.Usage `json:"usage,omitempty"`
	Cost  *float64    `json:"cost,omitempty"`
}

// RunSetup is what a run was started with.
type RunSetup struct {
	Context     json.RawMessage `json:"context,omitempty"`
	Call        *loop.Call      `json:"call,omitempty" doc:"Set when the run calls one tool and asks no model."`
	Attachments []string        `json:"attachments,omitempty" doc:"The names of the message's files."`
	Plugin      string          `json:"plugin,omitempty" doc:"The plugin of that call."`
	Errand      bool            `json:"errand,omitempty" doc:"Set when the host made the run, to call guidance hooks. Its message is nobody's."`
}

// GuestCalls are the entries into a plugin that tool calls made.
type GuestCalls struct {
	Calls []app.GuestCall `json:"calls"`
}

// Screenshots are those that a conversation's scripts took.
type Screenshots struct {
	Screenshots []store.Screenshot `json:"screenshots" doc:"The latest 500, the oldest first."`
}

// NewCall is the body that calls a tool with no model.
type NewCall struct {
	Plugin string `json:"plugin" maxLength:"128"`
	Tool   string `json:"tool" maxLength:"256"`
	Input  object `json:"input"`
}

type requestInput struct {
	ByID
	Record string `path:"record" maxLength:"64" doc:"The record of a model.started event."`
}

type guestCallsInput struct {
	ByID
	CallIDs []string `path:"callId" maxItems:"50" doc:"One, or several joined by commas."`
}

// frontPage answers every GET outside the API.
func frontPage(f *config.File) http.Handler {
	b := f.Branding
	return inspector.Handler(inspector.Options{BasePath: f.Server.BasePath, Name: b.Name, Label: b.Label, Descriptor: b.Descriptor, Accent: b.Accent})
}

// inspectorRoutes look inside runs. Records hold prompts and settings, so they are not for owners.
func (s *Server) inspectorRoutes() {
	s.front = frontPage(s.Config)
	s.outlineRoutes()
	handle(s, route{pattern: "GET /api/me", id: "getIdentity", summary: "Say who the caller is, and what they may do", role: access.Read, owners: true}, s.identity)
	handle(s, route{pattern: "GET /api/conversations/{id}/totals", id: "getTotals", summary: "Sum a conversation's turns, tokens and cost", role: access.Read, owners: true}, s.totals)
	handle(s, route{pattern: "GET /api/conversations/{id}/screenshots", id: "listScreenshots", summary: "List the screenshots that a conversation's scripts took", role: access.Read, owners: true},
		func(ctx context.Context, c access.Caller, in *ByID) (out Screenshots, err error) {
			if _, err = s.conversation(ctx, c, in.ID); err == nil {
				out.Screenshots, err = s.Store.Screenshots(ctx, in.ID, 500)
			}
			return out, err
		})
	handle(s, route{pattern: "GET /api/runs/{id}/setup", id: "getRunSetup", summary: "Get what a run was started with", role: access.Read}, s.runSetup)
	handle(s, route{pattern: "GET /api/runs/{id}/requests/{record}", id: "getModelRequest", summary: "Get all that a model was sent in one request", role: access.Read},
		func(ctx context.Context, c access.Caller, in *requestInput) (app.ModelRequest, error) {
			r, err := s.run(ctx, c, in.ID)
			if err != nil {
				return app.ModelRequest{}, err
			}
			req, err := s.ModelRequest(ctx, r, in.Record)
			return req, found("request", c, "", err)
		})
	handle(s, route{pattern: "GET /api/runs/{id}/calls/{callId}", id: "getGuestCalls", summary: "Get what a plugin asked of the host during a tool call", role: access.Read},
		func(ctx context.Context, c access.Caller, in *guestCallsInput) (out GuestCalls, err error) {
			if _, err = s.run(ctx, c, in.ID); err == nil {
				out.Calls, err = s.GuestCalls(ctx, in.ID, in.CallIDs)
			}
			return out, err
		})
	// An admin's, since it passes by assembly, which may keep a tool from a run.
	handle(s, route{pattern: "POST /api/calls", id: "callTool", summary: "Start a run that calls one tool with no model; approvals apply", role: access.Admin, status: http.StatusAccepted},
		func(ctx context.Context, _ access.Caller, in *struct{ Body NewCall }) (run.Run, error) {
			if s.draining.Err() != nil {
				return run.Run{}, errShuttingDown
			}
			return s.CallTool(ctx, in.Body.Plugin, in.Body.Tool, event.Marshal(in.Body.Input))
		})
}

func (s *Server) identity(_ context.Context, c access.Caller, _ *none) (Identity, error) {
	who := Identity{Name: c.Name, Owner: c.Owner, Version: s.opts.Version}
	for _, role := range []access.Role{access.Read, access.Run, access.Approve, access.Admin} {
		if c.Can(role) {
			who.Can = append(who.Can, role)
		}
	}
	return who, nil
}

func (s *Server) totals(ctx context.Context, c access.Caller, in *ByID) (sum Totals, err error) {
	if _, err := s.conversation(ctx, c, in.ID); err != nil {
		return sum, err
	}
	var cost float64
	for q := (store.RunQuery{ConversationID: in.ID, Brief: true, Limit: 500}); ; {
		runs, err := s.Store.Runs(ctx, q)
		for _, r := range runs {
			sum.Runs, sum.Turns, sum.Usage, q.Before = sum.Runs+1, sum.Turns+r.Turns, sum.Usage.Plus(r.Usage), r.ID
			if r.Cost != nil {
				cost += *r.Cost
				sum.Cost = &cost
			}
		}
		if err != nil || len(runs) < q.Limit {
			return sum, err
		}
	}
}

func (s *Server) runSetup(ctx context.Context, c access.Caller, in *ByID) (RunSetup, error) {
	setup, err := s.Store.Setup(ctx, in.ID)
	out := RunSetup{Context: setup.Context, Call: setup.Call, Errand: setup.Errand}
	for _, pl := range s.Plugins() {
		if setup.Call != nil && len(setup.Builds) > 0 && pl.ID == setup.Builds[0].Plugin {
			out.Plugin = pl.Name
		}
	}
	for _, part := range setup.Content {
		if part.Name != "" {
			out.Attachments = append(out.Attachments, part.Name)
		}
	}
	return out, found("run", c, "", err)
}
