package server

import (
	"cmp"
	"context"
	"net/http"
	"reflect"

	"github.com/danielgtaylor/huma/v2"

	"foundry/host/internal/access"
	"foundry/host/internal/app"
	"foundry/host/internal/replay"
	"foundry/host/internal/run"
)

// ReplayRequest says which builds a run is replayed on.
type ReplayRequest struct {
	Build string `json:"build,omitempty" enum:"recorded,current" doc:"The builds that the run had, which is the default, or those that are served now."`
}

// ForkRequest says where a fork begins, and what is to be different.
type ForkRequest struct {
	Step    int    `json:"step" minimum:"1" doc:"The first step that is done again."`
	Message string `json:"message,omitempty" doc:"Takes the place of the run's own before its first reply, and else comes after what has happened."`
	Model   string `json:"model,omitempty" maxLength:"128" doc:"A key under [models]."`
	Build   string `json:"build,omitempty" enum:"recorded,current" doc:"The builds that the run had, which is the default, or those that are served now."`
}

// StepList is the steps of a run and its subagents.
type StepList struct {
	Steps []replay.Heading `json:"steps"`
}

const currentBuild = "current"

func (s *Server) replayRoutes() {
	handle(s, route{pattern: "GET /api/runs/{id}/steps", id: "listSteps", summary: "List the steps that a replay compares, and that a fork can begin at", role: access.Read}, s.listSteps)
	handle(s, route{pattern: "POST /api/runs/{id}/replay", id: "replayRun", summary: "Replay a run offline, and find its first divergence", role: access.Read}, s.replayRun)
	handle(s, route{pattern: "POST /api/runs/{id}/fork", id: "forkRun", summary: "Go on from a step of a run, in a new conversation", role: access.Run, large: true, status: http.StatusAccepted}, s.forkRun)
	modules := &huma.Param{Name: "modules", In: "query", Description: "When the file carries a plugin's module.", Schema: &huma.Schema{Type: "string", Enum: []any{app.CarryAuto, app.CarryAlways, app.CarryNever}}}
	s.handleRaw(route{pattern: "GET /api/runs/{id}/recording", id: "exportRun", summary: "Download a run as a recording", role: access.Read},
		rawDoc{description: "docs/recordings.md describes the file.", parameters: []*huma.Param{modules}, response: reflect.TypeFor[object]()}, s.exportRun)
}

// unredactedRun returns a run to a caller who may see what the config takes out of events.
func (s *Server) unredactedRun(ctx context.Context, c access.Caller, id string) (run.Run, error) {
	if s.Redactor.Active() && !c.Can(access.Admin) {
		return run.Run{}, fail(http.StatusForbidden, "a recording cannot be redacted, so under [redact] this needs the role %q", access.Admin)
	}
	return s.run(ctx, c, id)
}

func (s *Server) listSteps(ctx context.Context, c access.Caller, in *ByID) (StepList, error) {
	r, err := s.run(ctx, c, in.ID)
	if err != nil {
		return StepList{}, err
	}
	rec, err := replay.Export(ctx, s.Store, r)
	if err != nil {
		return StepList{}, err
	}
	return StepList{rec.Run.Headings()}, nil
}

func (s *Server) exportRun(w http.ResponseWriter, req *http.Request, c access.Caller) error {
	carry := cmp.Or(req.URL.Query().Get("modules"), app.CarryAuto)
	if carry != app.CarryAuto && carry != app.CarryAlways && carry != app.CarryNever {
		return run.Invalidf("modules is auto, always or never, not %.40q", carry)
	}
	r, err := s.unredactedRun(req.Context(), c, req.PathValue("id"))
	if err != nil {
		return err
	}
	rec, err := s.Export(req.Context(), r, "", carry)
	if err != nil {
		return err
	}
	file, err := rec.Encode()
	if err != nil {
		return err
	}
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Content-Disposition", `attachment; filename="`+r.ID+`.json"`)
	_, _ = w.Write(file) // the client has left
	return nil
}

// replaySlots bounds the replays that are under way, since they take no place in the queue of runs.
var replaySlots = make(chan struct{}, 4)

func (s *Server) replayRun(ctx context.Context, c access.Caller, in *bodyFor[ReplayRequest]) (out app.Replay, _ error) {
	r, err := s.unredactedRun(ctx, c, in.ID)
	if err != nil {
		return out, err
	}
	select {
	case replaySlots <- struct{}{}:
		defer func() { <-replaySlots }()
	case <-ctx.Done():
		return out, context.Cause(ctx)
	}
	rec, err := s.Recording(ctx, r)
	if err != nil {
		return out, err
	}
	current := in.Body.Build == currentBuild
	replayer := &app.Replayer{Project: s.Project, Current: current, AsRecorded: !current, Stored: s.Store.Record}
	defer replayer.Close()
	if out, err = replayer.Play(ctx, rec, ""); err != nil && ctx.Err() == nil {
		err = &run.ConflictError{Message: "the run cannot be replayed: " + err.Error()}
	}
	return out, err
}

func (s *Server) forkRun(ctx context.Context, c access.Caller, in *bodyFor[ForkRequest]) (r run.Run, _ error) {
	if s.draining.Err() != nil {
		return r, errShuttingDown
	}
	from, err := s.run(ctx, c, in.ID)
	if err != nil {
		return r, err
	}
	f, err := s.Fork(ctx, from, in.Body.Step, in.Body.Message)
	if err != nil {
		return r, err
	}
	if key := in.Body.Model; key != "" {
		if _, ok := s.Config.Models[key]; !ok || s.Launch.Model != "" {
			return r, run.Invalidf("the model %.80q is not a key under [models], or the server was started with --model", key)
		}
		f.Request.Setup.Model = key
	}
	instance, err := s.Instance(ctx, from.InstanceID)
	if err != nil {
		return r, err
	}
	var agent *run.Agent
	if in.Body.Build == currentBuild {
		agent, err = s.AgentOf(instance)
	} else {
		agent, err = s.ForkAgent(ctx, f, nil)
	}
	if err != nil {
		return r, &run.ConflictError{Message: err.Error()}
	}
	f.Request.MaxQueued = s.MaxQueued()
	return s.SubmitFork(ctx, agent, f)
}
