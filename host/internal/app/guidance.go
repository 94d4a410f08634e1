package app

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"foundry/host/internal/guidance"
	"foundry/host/internal/ids"
	"foundry/host/internal/run"
	"foundry/host/internal/store"
	"foundry/host/internal/wait"
	"foundry/internal/rules"
	"foundry/sdk/api"
)

// owedInterval is how often a server looks for hooks that no run is there to call.
const owedInterval = 250 * time.Millisecond

// guide returns the guidance of an agent that a plugin defines, or nil.
func (a *App) guide(home *run.Plugin, def api.Agent) *guidance.Guide {
	if home == nil || def.Guidance == nil {
		return nil
	}
	g := &guidance.Guide{Home: home, Agent: def.Name, Declared: def.Guidance, Log: a.Store}
	if preparer := def.Guidance.Preparer; preparer != nil {
		if _, configured := a.Config.Models[preparer.Model]; configured {
			g.PreparerModel = preparer.Model
		}
	}
	return g
}

// guidanceSource is the [source] of the tools for goals, facts and forms.
func (a *App) guidanceSource(c Choice) ([]*run.Plugin, error) {
	if g := a.guide(a.bound[c.Home], a.definition(c)); g != nil {
		return []*run.Plugin{g.Plugin()}, nil
	}
	return nil, nil
}

// DirectFor is [Direct] for one tool. A tool of an agent with guidance may need that, so it gets its agent.
func DirectFor(pl *Plugin, tool string) Choice {
	c, m := Direct(pl), pl.Module.Manifest
	named := func(t api.Tool) bool { return t.Name == tool }
	own := slices.IndexFunc(m.Tools, func(t api.Tool) bool { return named(t) || pl.Entry.Prefix+t.Name == tool })
	lists := func(def api.Agent) bool { return slices.Contains(def.Tools, m.Tools[own].Name) }
	for _, def := range m.Agents {
		if def.Guidance == nil {
			continue
		}
		// The only agent gets an unknown name too, so that the hint lists all its tools.
		its := len(m.Agents) == 1 || slices.ContainsFunc(rules.Tools(def.Guidance), named)
		if own >= 0 {
			its = lists(def) || !slices.ContainsFunc(m.Agents, lists)
		}
		if its {
			c.Name, c.Home = def.Name, pl
			break
		}
	}
	return c
}

// ErrNoGuidance is the error for a conversation whose agent has no goals, facts or forms.
var ErrNoGuidance = &run.ConflictError{Message: "the conversation has no guidance: its agent declares no goals, facts or forms, or is a subagent"}

// Guidance is the guidance of one conversation, as a caller of the API has it.
type Guidance struct {
	*guidance.Book
	// Instance is the conversation's.
	Instance store.Instance

	service      *Service
	plugin       string
	conversation store.Conversation
	// latest is the conversation's latest run, and zero if it has none.
	latest run.Run
}

// Guidance reads a conversation's guidance, under its agent as that is now.
func (s *Service) Guidance(ctx context.Context, c store.Conversation) (*Guidance, error) {
	g := &Guidance{service: s, conversation: c}
	runs, err := s.Store.Runs(ctx, store.RunQuery{ConversationID: c.ID, Brief: true, Limit: 1})
	if err != nil {
		return nil, err
	}
	if len(runs) > 0 {
		g.latest = runs[0]
	}
	var choice Choice
	if g.Instance, err = s.Instance(ctx, c.InstanceID); err == nil {
		choice, err = s.Definition(g.Instance.Agent)
	}
	if err != nil && !errors.Is(err, run.ErrNotFound) {
		return nil, err
	}
	if err != nil || g.latest.ParentRunID != "" || choice.Home == nil {
		return nil, ErrNoGuidance
	}
	// The book needs no more of the plugin than who it is.
	guide := s.guide(&run.Plugin{ID: choice.Home.ID, Name: choice.Home.Name}, s.definition(choice))
	if guide == nil {
		return nil, ErrNoGuidance
	}
	g.Book, g.plugin = guide.Open(c.ID, c.InstanceID), choice.Home.ID
	return g, g.Refresh(ctx)
}

// Change makes a caller's change. The hooks that it sets off are left to a run.
func (g *Guidance) Change(ctx context.Context, caller string, decide func(rules.Call) error) error {
	commit := func(w *guidance.Write) (err error) {
		// An event belongs to a run.
		if g.latest.ID == "" {
			if g.latest, err = g.errand(ctx); err != nil {
				return err
			}
		}
		return g.service.Store.WriteGuidance(ctx, g.latest.ID, w)
	}
	return g.Book.Change(ctx, commit, func() error {
		return decide(rules.Call{By: api.Author{Kind: api.ByAPI, Name: caller, At: time.Now().UTC()}, Conversation: g.conversation.ID, Nonce: ids.New("eff")})
	})
}

// errand queues a run that only calls the hooks that are owed, with the context of the run before it.
func (g *Guidance) errand(ctx context.Context) (run.Run, error) {
	setup := run.Setup{Errand: true, Content: api.Text("Call the pending guidance hooks.")}
	if g.latest.ID != "" {
		earlier, err := g.service.Store.Setup(ctx, g.latest.ID)
		if err != nil {
			return run.Run{}, err
		}
		setup.Context = earlier.Context
	}
	return g.service.Start(ctx, g.Instance, run.Request{ConversationID: g.conversation.ID, Owner: g.conversation.Owner, Setup: setup})
}

// callOwedHooks makes runs for the hooks that an API caller set off, that have failed,
// or whose run ended first, until the context ends.
func (s *Service) callOwedHooks(ctx context.Context, log *slog.Logger) {
	for wait.For(ctx, owedInterval) {
		// A store that fails is reported by whoever claims runs.
		taken, _ := s.Store.TakeOwedHooks(ctx)
		for _, owed := range taken {
			if err := s.callOwed(ctx, owed); err != nil && ctx.Err() == nil {
				log.Error("cannot call the pending guidance hooks", "conversation", owed.ConversationID, "error", err)
			}
		}
	}
}

func (s *Service) callOwed(ctx context.Context, owed store.OwedHooks) error {
	c, err := s.Store.Conversation(ctx, owed.ConversationID)
	if err != nil {
		return err
	}
	g, err := s.Guidance(ctx, c)
	if errors.Is(err, ErrNoGuidance) || err == nil && g.plugin != owed.Plugin {
		return fmt.Errorf("they are those of plugin %q, which does not define the agent %q here; serve that plugin, or delete the conversation", owed.Plugin, c.Agent)
	}
	if err == nil {
		_, err = g.errand(ctx)
	}
	return err
}
