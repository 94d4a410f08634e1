package app

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"
	"sync"

	"foundry/host/internal/event"
	"foundry/host/internal/grant"
	"foundry/host/internal/loop"
	"foundry/host/internal/model"
	"foundry/host/internal/run"
	"foundry/host/internal/store"
	"foundry/sdk/api"
)

// App is a project with its journal open. It is safe for concurrent use.
type App struct {
	*Project
	Store  *store.Store
	Engine *run.Engine

	// scrubber knows every secret and key of the process, and is nil when there is none.
	scrubber *grant.Scrubber

	mu        sync.Mutex
	models    map[string]loop.Model
	bound     map[*Plugin]*run.Plugin
	agents    map[string]*run.Agent
	listeners []netip.AddrPort
	release   []func()
}

// Open opens the project's journal. Closing the app closes the project too.
func Open(ctx context.Context, p *Project) (*App, error) {
	if p.DataDir == "" {
		return nil, errors.New("there is no home folder to keep the journal in; pass --data DIR")
	}
	journal, err := store.Open(ctx, p.DataDir)
	if err != nil {
		return nil, err
	}
	a := &App{
		Project: p, Store: journal, scrubber: p.newScrubber(),
		models: map[string]loop.Model{}, bound: map[*Plugin]*run.Plugin{}, agents: map[string]*run.Agent{},
	}
	limits := p.Config.Limits
	a.Engine = run.NewEngine(journal, a, run.Limits{
		MaxTurns: limits.MaxTurns, MaxResultBytes: limits.MaxResultBytes,
		ContextTimeout: limits.ContextTimeout, ApprovalTimeout: limits.ApprovalTimeout,
	}, a.scrubber.JSON)
	return a, nil
}

// Close ends delivery to subscribers, and frees everything. No run may be under way.
func (a *App) Close() error {
	a.Engine.Close()
	for _, release := range a.release {
		release()
	}
	a.Project.Close()
	return a.Store.Close()
}

// newScrubber covers every secret that the config or a flag names, whether or not
// its plugin is loaded, and every key.
func (p *Project) newScrubber() *grant.Scrubber {
	names := slices.Concat(slices.Collect(maps.Keys(p.Config.Secrets)), slices.Collect(maps.Keys(p.flags.secrets)))
	for _, entry := range p.Config.Plugins {
		names = append(names, secretNames(entry.Grants)...)
	}
	for _, g := range p.Launch.Consented {
		names = append(names, secretNames(g)...)
	}
	values := map[string]string{}
	variables := append(model.KeyEnvs(), "FOUNDRY_TOKEN")
	for _, m := range p.Config.Models {
		variables = append(variables, m.APIKeyEnv)
	}
	for _, name := range variables {
		values[name] = strings.TrimSpace(p.Getenv(name))
	}
	for _, name := range names {
		values[name], _ = p.Config.SecretValue(name, p.Getenv) // a missing one fails when its plugin is used
	}
	maps.DeleteFunc(values, func(_, value string) bool { return len(value) < grant.MinScrubbedBytes })
	if len(values) == 0 {
		return nil
	}
	return grant.NewScrubber(values)
}

func scrubContent(scrubber *grant.Scrubber, content []api.Content) []api.Content {
	content = slices.Clone(content)
	for i, c := range content {
		content[i].Text, content[i].JSON = scrubber.String(c.Text), scrubber.JSON(c.JSON)
	}
	return content
}

// Compose grants a choice's plugins what they were given, and mounts them on its agent.
func (a *App) Compose(c Choice) (*run.Agent, error) {
	key := c.Name
	for _, pl := range c.Plugins {
		key += fmt.Sprintf(" %p", pl)
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	if agent := a.agents[key]; agent != nil {
		return agent, nil
	}
	var plugins []*run.Plugin
	for _, pl := range c.Plugins {
		if a.bound[pl] == nil {
			bound, err := a.bind(pl)
			if err != nil {
				return nil, err
			}
			a.bound[pl] = bound
		}
		plugins = append(plugins, a.bound[pl])
	}
	agent, err := run.Compose(a.definition(c), a.bound[c.Home], plugins)
	if err != nil {
		return nil, err
	}
	a.agents[key] = agent
	return agent, nil
}

// Agent implements [run.Catalog]. The builds are the run's, and the grants today's.
func (a *App) Agent(ctx context.Context, r run.Run, setup run.Setup) (*run.Agent, error) {
	c := Choice{Name: r.Agent}
	for _, b := range setup.Builds {
		pl, err := a.loadBuild(ctx, b, a.Store.Record)
		if err != nil {
			return nil, err
		}
		if c.Plugins = append(c.Plugins, pl); b.Home {
			c.Home = pl
		}
	}
	return a.Compose(c)
}

// Submit queues a run, with the secrets that its user may have pasted taken out.
func (a *App) Submit(ctx context.Context, agent *run.Agent, req run.Request) (run.Run, error) {
	setup := &req.Setup
	setup.Content, setup.Context = scrubContent(a.scrubber, setup.Content), a.scrubber.JSON(setup.Context)
	if setup.Call != nil {
		setup.Call = &loop.Call{Name: setup.Call.Name, Input: a.scrubber.JSON(setup.Call.Input)}
	}
	if req.OneShot {
		setup.Launch = a.scrubber.JSON(event.Marshal(a.Launch))
	}
	return a.Engine.Submit(ctx, agent, req)
}

// maxReasonBytes bounds the reason for a decision.
const maxReasonBytes = 4 << 10

// Decide settles an approval.
func (a *App) Decide(ctx context.Context, id string, d run.Decision) (run.Approval, error) {
	if len(d.Reason) > maxReasonBytes {
		return run.Approval{}, run.Invalidf("the reason is longer than %d KiB", maxReasonBytes>>10)
	}
	d.Reason = a.scrubber.String(d.Reason)
	return a.Store.Decide(ctx, id, d)
}
