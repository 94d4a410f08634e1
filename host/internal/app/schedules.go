package app

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"path/filepath"
	"slices"
	"time"

	"foundry/host/internal/config"
	"foundry/host/internal/event"
	"foundry/host/internal/ids"
	"foundry/host/internal/loop"
	"foundry/host/internal/run"
	"foundry/host/internal/schedule"
	"foundry/host/internal/schema"
	"foundry/host/internal/store"
	"foundry/host/internal/suggest"
	"foundry/host/internal/workflow"
	"foundry/sdk/api"
)

const (
	// firingPage is how many schedules are dealt with at one reading of the clock.
	firingPage = 500
	// firingRetry is the wait after a schedule's run could not be started.
	firingRetry = 15 * time.Second
)

// configuredSchedules returns the config's schedules as they would be if they were made now.
func (s *Service) configuredSchedules(r *roster, now time.Time) (defs []schedule.Schedule, err error) {
	if !s.servesConfig() {
		return nil, nil
	}
	for key, table := range config.Sorted(s.Config.Schedules) {
		at := []string{"schedules", key}
		sc := schedule.Schedule{ID: key, Source: schedule.FromConfig, InstanceID: table.Instance, Owner: table.Owner}
		sc.Spec, _ = table.Spec() // the config has checked it
		sc.NextAt = sc.First(now)
		if sc.Cron != "" && sc.Until.IsZero() && sc.NextAt.IsZero() {
			return nil, s.Config.Errorf(append(at, "cron"), "cron %q names no day of the next five years; check its day and month", sc.Cron)
		}
		if err := (run.Request{ConversationID: sc.ConversationID, Owner: sc.Owner, Setup: run.Setup{Content: api.Text(key), Context: sc.Context}}).Check(); err != nil {
			return nil, s.Config.Errorf(at, "schedule %q: %w", key, err)
		}
		if sc.Script != "" {
			if _, err := s.Config.Script(key); err != nil {
				return nil, err
			}
			sc.Script = filepath.Base(sc.Script) // it is shown, and the config has the path
		}
		// An instance may be made once the server is up.
		if table.Instance == "" {
			c, ok, err := s.served(r, append(at, "agent"), table.Agent)
			if err != nil {
				return nil, err
			}
			if !ok {
				continue
			}
			if _, err := s.agentFor(c, sc); err != nil {
				return nil, s.Config.Errorf(at, "schedule %q: %w", key, err)
			}
			sc.InstanceID = c.Name
		}
		defs = append(defs, s.scrubbed(sc))
	}
	return defs, nil
}

func (a *App) scrubbed(sc schedule.Schedule) schedule.Schedule {
	sc.Name, sc.Message = a.scrubber.String(sc.Name), a.scrubber.String(sc.Message)
	sc.Input, sc.Context = a.Scrub(sc.Input), a.Scrub(sc.Context)
	return sc
}

// agentFor composes an agent as a schedule's runs have it, and checks the tool that they call.
func (s *Service) agentFor(c Choice, sc schedule.Schedule) (*run.Agent, error) {
	if c.Bare = sc.Message == ""; sc.Script != "" {
		c.ScriptOf = sc.ID
	}
	agent, err := s.Compose(c)
	if err != nil || sc.Tool == "" {
		return agent, err
	}
	i := slices.IndexFunc(agent.Tools, func(t run.Tool) bool { return t.Name == sc.Tool })
	if i < 0 {
		return nil, run.Invalidf("the plugins of agent %q have no tool %.80q; %s", c.Name, sc.Tool, suggest.Hint(sc.Tool, agent.ToolNames()))
	}
	if want, err := schema.Compile(agent.Tools[i].Spec.InputSchema); err == nil {
		if err := want.Validate(inputOf(sc)); err != nil {
			return nil, run.Invalidf("the input does not fit the schema of %q: %v", sc.Tool, err)
		}
	}
	return agent, nil
}

func inputOf(sc schedule.Schedule) json.RawMessage {
	return json.RawMessage(cmp.Or(string(sc.Input), "{}"))
}

// scheduledScriptSource is the [source] of the one tool that runs a schedule's script,
// which has what its agent's own scripts would.
func (a *App) scheduledScriptSource(c Choice) ([]*run.Plugin, error) {
	if c.ScriptOf == "" {
		return nil, nil
	}
	table, _ := a.table(c)
	g, err := a.agentGrant(c.Name, table.AgentScripts)
	if err != nil {
		return nil, err
	}
	g.Holder, g.Direct, g.Out = "schedule "+c.ScriptOf, true, a.Config.Schedules[c.ScriptOf].Out
	return []*run.Plugin{a.Workflows.Plugin(g)}, nil
}

// scheduledScripts lists the files that schedules run.
func (p *Project) scheduledScripts() (paths []string) {
	for _, table := range p.Config.Schedules {
		if table.Script != "" {
			paths = append(paths, table.Script)
		}
	}
	return paths
}

// AddSchedule makes a schedule of an instance for a caller of the API.
func (s *Service) AddSchedule(ctx context.Context, instance store.Instance, owner string, spec schedule.Spec, quota store.Quota) (schedule.Schedule, error) {
	sc := schedule.Schedule{ID: ids.New("sch"), Source: schedule.FromAPI, InstanceID: instance.ID, Owner: owner, Spec: spec}
	if err := sc.Settle(); err != nil {
		return sc, run.Invalidf("%v", err)
	}
	now := time.Now()
	if sc.NextAt = sc.First(now); sc.NextAt.IsZero() {
		return sc, run.Invalidf("the schedule would never fire; it is now %s, so check at, until and the day and month of cron", now.UTC().Format(time.RFC3339))
	}
	c, err := s.choiceOf(instance)
	if err == nil {
		_, err = s.agentFor(c, sc)
	}
	if err != nil {
		return sc, err
	}
	return s.Store.AddSchedule(ctx, s.scrubbed(sc), quota)
}

// FireSchedules takes one step for each schedule that is due at a time. A step and its run
// are one commit, so any number of processes may do this at once.
func (s *Service) FireSchedules(ctx context.Context, now time.Time, log *slog.Logger) error {
	due, err := s.Store.DueSchedules(ctx, now, firingPage)
	for i := 0; i < len(due) && err == nil; i++ {
		if sc := due[i]; sc.Source != schedule.FromConfig || s.servesConfig() {
			err = s.takeStep(ctx, sc, now, log)
		}
	}
	return err
}

// takeStep moves a schedule that is due on, or stores why it cannot.
func (s *Service) takeStep(ctx context.Context, sc schedule.Schedule, now time.Time, log *slog.Logger) (err error) {
	step := sc.Step(now)
	if step.Due.IsZero() {
		err = s.Store.PassOccurrences(ctx, step)
	} else {
		_, err = s.fire(ctx, sc, step)
	}
	if err == nil || errors.Is(err, schedule.ErrStale) {
		return nil
	}
	if ctx.Err() != nil || errors.Is(err, run.ErrUnavailable) {
		return err
	}
	reason := s.scrubber.String(err.Error())
	if err = s.Store.DeferSchedule(ctx, step, reason, now.Add(firingRetry)); err == nil && reason != sc.Error {
		log.Error("cannot start a schedule's run; it stays due", "schedule", sc.ID, "error", reason)
	}
	return err
}

// RunSchedule starts a schedule's run now, whether or not it is paused, over or busy.
func (s *Service) RunSchedule(ctx context.Context, sc schedule.Schedule) (run.Run, error) {
	if sc.Source == schedule.FromConfig && !s.servesConfig() {
		return run.Run{}, &run.ConflictError{Message: "the schedule is the config's, and this server has other plugins; start it with no PLUGIN"}
	}
	now := time.Now().UTC()
	return s.fire(ctx, sc, schedule.Step{ID: sc.ID, At: now, Due: now, Manual: true})
}

func (s *Service) fire(ctx context.Context, sc schedule.Schedule, step schedule.Step) (run.Run, error) {
	instance, err := s.Instance(ctx, sc.InstanceID)
	if errors.Is(err, run.ErrNotFound) {
		err = &run.ConflictError{Message: fmt.Sprintf("this server has no agent or instance %q; bring it back, or remove the schedule", sc.InstanceID)}
	}
	if err != nil {
		return run.Run{}, err
	}
	c, err := s.choiceOf(instance)
	if err != nil {
		return run.Run{}, err
	}
	agent, err := s.agentFor(c, sc)
	if err != nil {
		return run.Run{}, err
	}
	req := run.Request{ConversationID: sc.ConversationID, Owner: sc.Owner, Trigger: step}
	if req.Setup, err = s.setupOf(sc); err != nil {
		return run.Run{}, err
	}
	return s.startAs(ctx, agent, instance, req)
}

func (s *Service) setupOf(sc schedule.Schedule) (run.Setup, error) {
	setup := run.Setup{Content: api.Text(sc.Message), Context: sc.Context}
	switch {
	case sc.Source == schedule.FromAgent:
		// The model must not take its own note for the user's word.
		setup.Content = api.Text(fmt.Sprintf("A follow-up that you planned is due (%s). The user has not written. Your note:\n%s", sc.ID, sc.Message))
	case sc.Tool != "":
		setup = setup.Calling(sc.Tool, inputOf(sc))
	case sc.Script != "":
		code, err := s.Config.Script(sc.ID)
		if err != nil {
			return setup, err
		}
		setup.Call = &loop.Call{Name: workflow.DirectTool, Input: event.Marshal(workflow.Input{Code: code, Args: inputOf(sc)})}
		setup.Content, setup.ScriptOf = api.Text("script "+sc.Script), sc.ID
	}
	return setup, nil
}
