package app

import (
	"cmp"
	"context"
	"errors"
	"net/netip"
	"regexp"
	"sync"
	"time"

	"foundry/host/internal/cluster"
	"foundry/host/internal/event"
	"foundry/host/internal/grant"
	"foundry/host/internal/loop"
	"foundry/host/internal/run"
	"foundry/host/internal/store"
	"foundry/host/internal/workflow"
)

// App is a project with its journal open. It is safe for concurrent use.
type App struct {
	*Project
	Store  *store.Store
	Engine *run.Engine
	Tail   *event.Tail
	// Workflows owns the browsers and sandboxes that scripts start.
	Workflows *workflow.Manager
	// Redactor is what the config takes out of events.
	Redactor event.Redactor
	// Node is the id of a server on PostgreSQL, and else empty.
	Node string

	// queue and peers are nil on SQLite.
	queue *cluster.Queue
	peers *peers
	// scrubber knows every secret and key of the process, and is nil when there is none.
	scrubber *grant.Scrubber
	// awaitsMCP lets agents go without a server that is down, until it answers.
	awaitsMCP bool
	// standIn answers for the network in a test.
	standIn grant.StandIn
	tracing tracing

	mu         sync.Mutex
	models     map[string]loop.Model
	bound      map[*Plugin]*run.Plugin
	agents     map[string]*run.Agent
	mcpServers map[string]*MCPServer
	listeners  []netip.AddrPort
	release    []func()
}

// Open opens the project's journal. Closing the app closes the project too.
func Open(ctx context.Context, p *Project) (*App, error) {
	if p.DataDir == "" {
		return nil, errNoDataDir
	}
	journal, err := p.openStore(ctx)
	if err != nil {
		return nil, err
	}
	a := &App{
		Project: p, Store: journal, scrubber: p.newScrubber(), Workflows: p.newWorkflows(),
		models: map[string]loop.Model{}, bound: map[*Plugin]*run.Plugin{}, agents: map[string]*run.Agent{},
		mcpServers: map[string]*MCPServer{},
	}
	a.listeners, a.Redactor.Fields = p.usualAddresses(), p.Config.Redact.Fields
	for _, pattern := range p.Config.Redact.Patterns {
		a.Redactor.Patterns = append(a.Redactor.Patterns, regexp.MustCompile(pattern)) // the config has checked it
	}
	a.Tail = event.NewTail(journal)
	journal.Redact = redactor{a.Redactor, a.scrubber}.JSON
	limits := p.Config.Limits
	a.Engine = run.NewEngine(journal, a, run.Limits{
		MaxTurns: limits.MaxTurns, MaxDepth: limits.MaxDepth, MaxRepeats: limits.MaxRepeats, MaxResultBytes: limits.MaxResultBytes,
		ContextTimeout: limits.ContextTimeout, ApprovalTimeout: limits.ApprovalTimeout,
	}, redactor{a.Redactor, a.scrubber})
	if journal.Pool() != nil {
		if a.queue, err = cluster.Open(ctx, journal); err != nil {
			return nil, errors.Join(err, journal.Close())
		}
		a.peers = a.newPeers()
		a.release = append(a.release, journal.Listen(store.TopicStop, func(id string) { a.Engine.Interrupt(id) }))
	}
	return a, nil
}

// Drain gives the subscribers and the export of traces a bounded time to catch up, and names the subscribers that did not.
func (a *App) Drain(ctx context.Context) (behind []string) {
	ctx, cancel := context.WithTimeout(ctx, cmp.Or(a.Config.Limits.DrainTimeout, 5*time.Second))
	defer cancel()
	var exporting sync.WaitGroup
	defer exporting.Wait()
	exporting.Go(func() { a.tracing.flush(ctx) })
	return a.Engine.Drain(ctx)
}

// Close ends delivery to subscribers, and frees everything. No run may be under way.
func (a *App) Close() error {
	a.tracing.close()
	a.Engine.Close()
	a.Workflows.Close()
	for _, release := range a.release {
		release()
	}
	a.Project.Close()
	return a.Store.Close()
}

// Compose grants a choice's plugins what they were given, and mounts them on its agent.
func (a *App) Compose(c Choice) (*run.Agent, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if agent := a.agents[c.key()]; agent != nil {
		return agent, nil
	}
	b, err := a.blueprint(context.Background(), c)
	if err != nil {
		return nil, err
	}
	for _, pl := range c.Plugins {
		if a.bound[pl] == nil {
			bound, err := a.bind(pl)
			if err != nil {
				return nil, err
			}
			a.bound[pl] = bound
		}
		b.Plugins = append(b.Plugins, a.bound[pl])
	}
	b.Home, b.Origin = a.bound[c.Home], c
	_, b.Configured = a.table(c)
	if b.Plugins, err = a.withSources(c, b.Plugins); err != nil {
		return nil, err
	}
	agent, err := run.Compose(b)
	if err != nil {
		return nil, err
	}
	a.agents[c.key()] = agent
	return agent, nil
}

// Subagent implements [run.Catalog].
func (a *App) Subagent(ctx context.Context, parent *run.Agent, name string) (*run.Agent, error) {
	subagents, err := a.subagents(ctx, parent.Origin.(Choice))
	for _, sub := range subagents {
		if sub.Name == name {
			return a.Compose(sub)
		}
	}
	return nil, cmp.Or(err, errors.New("the config no longer lists it"))
}

// Agent implements [run.Catalog]. The builds are the run's, and the grants today's.
func (a *App) Agent(ctx context.Context, r run.Run, setup run.Setup) (*run.Agent, error) {
	c := Choice{Name: r.Agent, Bare: setup.Call != nil, ScriptOf: setup.ScriptOf}
	for _, b := range setup.Builds {
		if b.Plugin == NativeID && a.system.Native == nil {
			return nil, errors.New("the run uses the tools of a program that embeds Foundry; let that program go on with it")
		}
		if b.Hash == "" {
			continue // not wasm: Compose mounts it again
		}
		pl, err := a.loadBuild(ctx, b, a.Store.Record)
		if err != nil {
			return nil, err
		}
		if c.Plugins = append(c.Plugins, pl); b.Home {
			c.Home = pl
		}
	}
	if _, fits := a.table(c); !fits {
		c.Older = setup.Configured
	}
	if a.Node != "" {
		a.subscribeStrangers(c.Plugins)
	}
	return a.Compose(c)
}

// Submit queues a run, with the secrets that its user may have pasted taken out.
func (a *App) Submit(ctx context.Context, agent *run.Agent, req run.Request) (run.Run, error) {
	setup := &req.Setup
	setup.Content, setup.Context = scrubContent(a.scrubber, setup.Content), a.scrubber.JSON(setup.Context)
	for i, m := range setup.Earlier {
		setup.Earlier[i].Content = scrubContent(a.scrubber, m.Content)
	}
	if setup.Call != nil {
		setup.Call = &loop.Call{Name: setup.Call.Name, Input: a.scrubber.JSON(setup.Call.Input)}
	}
	if req.OneShot {
		setup.Launch = a.scrubber.JSON(event.Marshal(a.Launch))
	}
	req.Recipients = a.recipients(agent.Definition.Name, req)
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
	defer a.Engine.Nudge()
	return a.Store.Decide(ctx, id, d)
}
