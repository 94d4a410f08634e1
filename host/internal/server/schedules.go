package server

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"time"

	"foundry/host/internal/access"
	"foundry/host/internal/config"
	"foundry/host/internal/event"
	"foundry/host/internal/run"
	"foundry/host/internal/schedule"
	"foundry/host/internal/store"
)

// Limits on the schedules that an end user makes.
const (
	maxOwnerSchedules = 20
	minOwnerInterval  = 5 * time.Minute
)

// NewSchedule is the body that creates a schedule.
type NewSchedule struct {
	Target
	config.When
	Name           string `json:"name,omitempty" maxLength:"200"`
	Message        string `json:"message,omitempty"`
	Tool           string `json:"tool,omitempty" maxLength:"256" doc:"Calls this tool of the agent's with no model, in place of a message. It needs the role admin."`
	Input          object `json:"input,omitempty"`
	ConversationID string `json:"conversationId,omitempty" maxLength:"128" doc:"An existing conversation for all its runs, with which it is deleted. By default each run has its own."`
	Context        object `json:"context,omitempty" doc:"Given to the plugins. An owner's comes from their token."`
	Missed         string `json:"missed,omitempty" enum:"once,skip,all"`
	Overlap        string `json:"overlap,omitempty" enum:"wait,skip,allow"`
}

// ScheduleChange is the body that pauses or resumes a schedule.
type ScheduleChange struct {
	Paused bool `json:"paused"`
}

// SchedulePage is a page of schedules, in the order of their ids.
type SchedulePage struct {
	Schedules []schedule.Schedule `json:"schedules"`
	Next      string              `json:"next,omitempty"`
}

type listSchedulesInput struct {
	Paging
	Source         string `query:"source" enum:"config,api,agent"`
	InstanceID     string `query:"instanceId" maxLength:"128"`
	ConversationID string `query:"conversationId" maxLength:"128"`
	Owner          string `query:"owner" maxLength:"256"`
	Live           bool   `query:"live" doc:"Leaves out those that have ended."`
}

func (s *Server) scheduleRoutes() {
	handle(s, route{pattern: "GET /api/schedules", id: "listSchedules", summary: "List schedules", role: access.Read, owners: true}, s.listSchedules)
	handle(s, route{pattern: "POST /api/schedules", id: "createSchedule", summary: "Create a schedule", role: access.Run, owners: true, status: http.StatusCreated}, s.createSchedule)
	handle(s, route{pattern: "GET /api/schedules/{id}", id: "getSchedule", summary: "Get a schedule", role: access.Read, owners: true},
		func(ctx context.Context, c access.Caller, in *ByID) (schedule.Schedule, error) {
			sc, err := s.schedule(ctx, c, in.ID)
			return scheduleShownTo(c, sc), err
		})
	handle(s, route{pattern: "PATCH /api/schedules/{id}", id: "changeSchedule", summary: "Pause or resume a schedule", role: access.Run, owners: true}, s.changeSchedule)
	handleEmpty(s, route{pattern: "DELETE /api/schedules/{id}", id: "deleteSchedule", summary: "Delete a schedule", role: access.Run, owners: true}, s.deleteSchedule)
	handle(s, route{pattern: "POST /api/schedules/{id}/run", id: "runSchedule", summary: "Start a schedule's run now", role: access.Run, owners: true, status: http.StatusAccepted}, s.runSchedule)
}

// scheduleShownTo hides from an owner what the team has set up.
func scheduleShownTo(c access.Caller, sc schedule.Schedule) schedule.Schedule {
	if c.Owner != "" {
		sc.Context, sc.Input, sc.Error = nil, nil, ""
	}
	return sc
}

// schedule finds a schedule. To an owner, those of the config do not exist.
func (s *Server) schedule(ctx context.Context, c access.Caller, id string) (schedule.Schedule, error) {
	sc, err := s.Store.Schedule(ctx, id)
	if c.Owner != "" && sc.Source == schedule.FromConfig {
		err = run.ErrNotFound
	}
	return sc, found("schedule", c, sc.Owner, err)
}

// ownSchedule finds a schedule that the caller may act on.
func (s *Server) ownSchedule(ctx context.Context, c access.Caller, id string) (schedule.Schedule, error) {
	sc, err := s.schedule(ctx, c, id)
	if err == nil && (sc.Source == schedule.FromConfig || sc.Message == "") && !c.Can(access.Admin) {
		err = fail(http.StatusForbidden, "a schedule of the config, or one that calls a tool, needs the role %q", access.Admin)
	}
	return sc, err
}

func (s *Server) listSchedules(ctx context.Context, c access.Caller, in *listSchedulesInput) (out SchedulePage, err error) {
	if out.Schedules = []schedule.Schedule{}; !c.Sees(cmp.Or(in.Owner, c.Owner)) {
		return out, nil
	}
	all, err := s.Store.Schedules(ctx, store.ScheduleQuery{
		Source: in.Source, InstanceID: in.InstanceID, ConversationID: in.ConversationID, Owner: cmp.Or(c.Owner, in.Owner),
		NotConfig: c.Owner != "", Live: in.Live, After: in.Cursor, Limit: in.Limit + 1,
	})
	for i, sc := range all {
		all[i] = scheduleShownTo(c, sc)
	}
	out.Schedules, out.Next = page(all, in.Paging, func(sc schedule.Schedule) string { return sc.ID })
	return out, err
}

func (s *Server) createSchedule(ctx context.Context, c access.Caller, in *struct{ Body NewSchedule }) (sc schedule.Schedule, err error) {
	body := in.Body
	switch {
	case body.Tool != "" && !c.Can(access.Admin):
		return sc, fail(http.StatusForbidden, "a schedule that calls a tool needs the role %q; give a message instead", access.Admin)
	case c.Owner != "" && body.Context != nil:
		return sc, errOwnersContext
	}
	spec := schedule.Spec{Name: body.Name, Missed: body.Missed, Overlap: body.Overlap, Message: body.Message, Tool: body.Tool, ConversationID: body.ConversationID}
	if spec.Timing, err = body.Timing(); err != nil {
		return sc, run.Invalidf("%v", err)
	}
	if spec.Context, err = s.encodeContext(body.Context); err != nil {
		return sc, err
	}
	if body.Input != nil {
		spec.Input = event.Marshal(body.Input)
	}
	instance, owner, err := s.resolve(ctx, c, body.Target, body.ConversationID)
	if err != nil {
		return sc, err
	}
	var quota store.Quota
	if c.Owner != "" {
		if spec.Closer(minOwnerInterval, time.Now()) {
			return sc, run.Invalidf("an owner's schedule repeats at most every %s", schedule.Span(minOwnerInterval))
		}
		spec.Context = c.Context
		quota = store.Quota{
			Of: store.ScheduleQuery{Owner: c.Owner, InstanceID: instance.ID, Source: schedule.FromAPI}, Max: maxOwnerSchedules,
			Refusal: fmt.Sprintf("an owner has at most %d schedules with one agent or instance; delete one", maxOwnerSchedules),
		}
	}
	sc, err = s.AddSchedule(ctx, instance, owner, spec, quota)
	return scheduleShownTo(c, sc), err
}

func (s *Server) changeSchedule(ctx context.Context, c access.Caller, in *bodyFor[ScheduleChange]) (schedule.Schedule, error) {
	sc, err := s.ownSchedule(ctx, c, in.ID)
	if err == nil && !in.Body.Paused && c.Owner != "" {
		_, err = s.instance(ctx, c, sc.InstanceID)
	}
	if err != nil {
		return sc, err
	}
	sc, err = s.Store.ChangeSchedule(ctx, sc.ID, func(sc *schedule.Schedule) { sc.SetPaused(in.Body.Paused, time.Now()) })
	return scheduleShownTo(c, sc), err
}

func (s *Server) deleteSchedule(ctx context.Context, c access.Caller, in *ByID) error {
	sc, err := s.ownSchedule(ctx, c, in.ID)
	if err != nil {
		return err
	}
	if sc.Source == schedule.FromConfig {
		return fail(http.StatusConflict, "the schedule is the config's; pause it, or remove [schedules.%s] and restart", sc.ID)
	}
	return s.Store.DeleteSchedule(ctx, sc.ID)
}

func (s *Server) runSchedule(ctx context.Context, c access.Caller, in *ByID) (run.Run, error) {
	sc, err := s.ownSchedule(ctx, c, in.ID)
	if err == nil {
		_, err = s.instance(ctx, c, sc.InstanceID)
	}
	if err != nil {
		return run.Run{}, err
	}
	if s.draining.Err() != nil {
		return run.Run{}, errShuttingDown
	}
	// A context that was given earlier may say more than this owner's token does now.
	if c.Owner != "" {
		sc.Context = c.Context
	}
	return s.RunSchedule(ctx, sc)
}
