package server

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"strconv"

	"foundry/host/internal/access"
	"foundry/host/internal/app"
	"foundry/host/internal/event"
	"foundry/host/internal/run"
	"foundry/host/internal/store"
	"foundry/internal/rules"
	"foundry/sdk/api"
)

// FactCheck is the body that verifies a fact.
type FactCheck struct {
	Revision    int64            `json:"revision" doc:"The latest, which the caller has read."`
	Attestation *api.Attestation `json:"attestation,omitempty" doc:"Its actor is always the caller."`
	OperationID string           `json:"operationId,omitempty"`
}

// GuidanceHistory is a page of changes, oldest first.
type GuidanceHistory struct {
	Entries []*rules.Entry `json:"entries"`
	Next    string         `json:"next,omitempty"`
}

// GuidanceExport is a conversation's goals, facts and forms.
type GuidanceExport struct {
	Goals   api.GoalsState  `json:"goals"`
	Facts   []api.Fact      `json:"facts" doc:"Every revision, oldest first."`
	Forms   []api.FormState `json:"forms" doc:"Those that have been started."`
	History []*rules.Entry  `json:"history,omitempty" doc:"Absent for an owner's token."`
}

type listFactsInput struct {
	ByID
	Search string `query:"search" maxLength:"256"`
	Cursor string `query:"cursor" maxLength:"256" doc:"The next of the previous page."`
}

type getFactInput struct {
	ByID
	Fact     string `path:"fact" maxLength:"64"`
	Revision int64  `query:"revision" minimum:"0" doc:"By default the latest."`
}

type verifyInput struct {
	ByID
	Fact string `path:"fact" maxLength:"64"`
	Body FactCheck
}

type formInput struct {
	ByID
	Form string `path:"form" maxLength:"64"`
}

type retryInput struct {
	ByID
	Key string `path:"key" maxLength:"128"`
}

func (s *Server) guidanceRoutes() {
	const base = " /api/conversations/{id}/guidance"
	handle(s, route{pattern: "GET" + base, id: "getGuidance", summary: "Count a conversation's goals, facts and forms, without their contents", role: access.Read, owners: true}, s.getGuidance)
	handle(s, route{pattern: "GET" + base + "/history", id: "listGuidanceHistory", summary: "List every change to the guidance", role: access.Read}, s.listGuidanceHistory)

	handle(s, route{pattern: "GET" + base + "/goals", id: "getGoals", summary: "Get the program of goals, and its progress", role: access.Read, owners: true},
		func(ctx context.Context, c access.Caller, in *ByID) (api.GoalsState, error) {
			return guide[api.GoalsState](ctx, s, c, in.ID, api.OpGoalsGet, nil)
		})
	handle(s, route{pattern: "PATCH" + base + "/goals", id: "updateGoals", summary: "Set the status of items", role: access.Admin},
		func(ctx context.Context, c access.Caller, in *bodyFor[api.GoalsUpdate]) (api.GoalsState, error) {
			return guide[api.GoalsState](ctx, s, c, in.ID, api.OpGoalsUpdate, in.Body)
		})
	handle(s, route{pattern: "PUT" + base + "/goals", id: "reviseGoals", summary: "Revise the program, keeping its progress by key", role: access.Admin},
		func(ctx context.Context, c access.Caller, in *bodyFor[api.GoalsRevision]) (api.GoalsState, error) {
			return guide[api.GoalsState](ctx, s, c, in.ID, api.OpGoalsRevise, in.Body)
		})

	handle(s, route{pattern: "GET" + base + "/facts", id: "listFacts", summary: "List facts, and the claims on them", role: access.Read, owners: true},
		func(ctx context.Context, c access.Caller, in *listFactsInput) (api.FactPage, error) {
			return guide[api.FactPage](ctx, s, c, in.ID, api.OpFactsList, api.FactQuery{Search: in.Search, After: in.Cursor})
		})
	handle(s, route{pattern: "GET" + base + "/facts/{fact}", id: "getFact", summary: "Get a revision of a fact", role: access.Read, owners: true},
		func(ctx context.Context, c access.Caller, in *getFactInput) (api.Fact, error) {
			return guide[api.Fact](ctx, s, c, in.ID, api.OpFactsGet, api.FactRef{ID: in.Fact, Revision: in.Revision})
		})
	handle(s, route{pattern: "POST" + base + "/facts", id: "recordFact", summary: "Record or correct a fact", role: access.Approve},
		func(ctx context.Context, c access.Caller, in *bodyFor[api.FactRecord]) (api.Fact, error) {
			if err := signAs(c, in.Body.Attestation); err != nil {
				return api.Fact{}, err
			}
			return guide[api.Fact](ctx, s, c, in.ID, api.OpFactsRecord, in.Body)
		})
	handle(s, route{pattern: "POST" + base + "/facts/{fact}/verify", id: "verifyFact", summary: "Verify a fact, or attest it", role: access.Approve},
		func(ctx context.Context, c access.Caller, in *verifyInput) (api.Fact, error) {
			if err := signAs(c, in.Body.Attestation); err != nil {
				return api.Fact{}, err
			}
			request := api.FactVerification{ID: in.Fact, Revision: in.Body.Revision, Attestation: in.Body.Attestation, OperationID: in.Body.OperationID}
			return guide[api.Fact](ctx, s, c, in.ID, api.OpFactsVerify, request)
		})

	handle(s, route{pattern: "GET" + base + "/forms/{form}", id: "getForm", summary: "Get a form's answers", role: access.Read, owners: true},
		func(ctx context.Context, c access.Caller, in *formInput) (api.FormState, error) {
			return guide[api.FormState](ctx, s, c, in.ID, api.OpFormsGet, api.FormUpdate{Form: in.Form})
		})
	handleEmpty(s, route{pattern: "POST" + base + "/effects/{key}/retry", id: "retryEffect", summary: "Call a hook again that has used up its attempts", role: access.Admin},
		func(ctx context.Context, c access.Caller, in *retryInput) error {
			g, err := s.guidance(ctx, c, in.ID)
			if err != nil {
				return err
			}
			return guidanceFailure(g.Change(ctx, c.Name, func(call rules.Call) error { return g.Retry(call, in.Key) }), http.StatusNotFound)
		})
}

// signAs makes the caller the actor, so that nobody approves in another's name.
func signAs(c access.Caller, a *api.Attestation) error {
	switch {
	case a == nil:
	case a.Actor != "" && a.Actor != c.Name:
		return fail(http.StatusForbidden, "this token attests as %q and as nobody else; leave the actor out", c.Name)
	default:
		a.Actor = c.Name
	}
	return nil
}

func (s *Server) guidance(ctx context.Context, c access.Caller, id string) (*app.Guidance, error) {
	conversation, err := s.conversation(ctx, c, id)
	if err != nil {
		return nil, err
	}
	g, err := s.Guidance(ctx, conversation)
	if err == nil && g.Shared() && !c.Sees(g.Instance.Owner) {
		return g, errSharedGuidance
	}
	return g, err
}

var errSharedGuidance = fail(http.StatusForbidden, "this guidance is shared with other owners' conversations, so an owner's token can read only its summary")

func (s *Server) getGuidance(ctx context.Context, c access.Caller, in *ByID) (api.GuidanceSummary, error) {
	switch g, err := s.guidance(ctx, c, in.ID); {
	case errors.Is(err, app.ErrNoGuidance):
		return api.GuidanceSummary{Forms: []api.FormSummary{}, PendingEffects: []api.Effect{}, FailedEffects: []api.Effect{}}, nil
	case err == nil || errors.Is(err, errSharedGuidance):
		return g.Summary(), nil
	default:
		return api.GuidanceSummary{}, err
	}
}

func (s *Server) listGuidanceHistory(ctx context.Context, c access.Caller, in *messagesInput) (out GuidanceHistory, err error) {
	g, err := s.guidance(ctx, c, in.ID)
	if err != nil {
		return out, err
	}
	after := 0
	if in.Cursor != "" {
		if after, err = strconv.Atoi(in.Cursor); err != nil || after < 0 || after > len(g.History()) {
			return out, run.Invalidf("the cursor is not one that this list gave")
		}
	}
	out.Entries, out.Next = page(append([]*rules.Entry{}, g.History()[after:]...), in.Paging, func(e *rules.Entry) string { return strconv.Itoa(e.Position) })
	return out, nil
}

// exportGuidance returns what the caller could read through the other routes, or nil if the conversation has none of its own.
func (s *Server) exportGuidance(ctx context.Context, c access.Caller, conversation store.Conversation) (*GuidanceExport, error) {
	g, err := s.Guidance(ctx, conversation)
	if errors.Is(err, app.ErrNoGuidance) || err == nil && g.Shared() {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	out := &GuidanceExport{Goals: g.Goals(), Facts: []api.Fact{}, Forms: g.Forms()}
	for _, e := range g.History() {
		if e.Fact != nil {
			out.Facts = append(out.Facts, *e.Fact)
		}
	}
	if c.Owner == "" {
		out.History = g.History()
	}
	return out, nil
}

// guide makes an operation on a conversation's guidance, whose output is an Out.
func guide[Out any](ctx context.Context, s *Server, c access.Caller, id string, op api.Op, request any) (out Out, err error) {
	g, err := s.guidance(ctx, c, id)
	if err != nil {
		return out, err
	}
	data := json.RawMessage(s.Scrub(event.Marshal(request)))
	err = g.Change(ctx, c.Name, func(call rules.Call) error {
		output, err := g.Do(call, op, data)
		out, _ = output.(Out)
		return err
	})
	if op == api.OpFactsGet || op == api.OpFormsGet {
		return out, guidanceFailure(err, http.StatusNotFound)
	}
	return out, guidanceFailure(err, http.StatusUnprocessableEntity)
}

// guidanceFailure gives a refusal of the rules its status. That of an invalid request is the route's to say.
func guidanceFailure(err error, invalid int) error {
	refusal, ok := errors.AsType[*api.Error](err)
	switch {
	case !ok:
		return err
	case refusal.Code == api.CodeConflict || refusal.Code == api.CodeDenied:
		return fail(http.StatusConflict, "%v", err)
	default:
		return fail(invalid, "%v", err)
	}
}
