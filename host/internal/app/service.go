package app

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"foundry/host/internal/run"
	"foundry/host/internal/telemetry"
)

// Service is an app with all its agents loaded, for a server or a library.
type Service struct {
	*App
	Metrics *telemetry.Metrics
	roster  atomic.Pointer[roster]
	// buildErrors holds, by plugin, why its latest change could not be loaded.
	buildErrors sync.Map
	// consults holds a token for each plugin that is routing a webhook's request.
	consults chan struct{}
	// offers is what the other nodes are told that this one has.
	offers []string
}

// roster is the agents and plugins on their current builds. It does not change.
type roster struct {
	definitions []Choice
	installable map[string]*Plugin
	plugins     []*Plugin
}

// Definitions lists the agents.
func (s *Service) Definitions() []Choice { return s.roster.Load().definitions }

// Installable returns the configured plugins, by key.
func (s *Service) Installable() map[string]*Plugin { return s.roster.Load().installable }

// Plugins lists every plugin that an agent has or could have.
func (s *Service) Plugins() []*Plugin { return s.roster.Load().plugins }

// OpenService loads every agent and plugin, and finds out all that is wrong with
// them before a run is accepted. If it fails, the project is closed.
func OpenService(ctx context.Context, p *Project) (_ *Service, err error) {
	s := &Service{consults: make(chan struct{}, maxConsults)}
	// A project that cannot run leaves no data folder behind.
	if _, err = p.Prepare(ctx); err == nil {
		s.App, err = Open(ctx, p)
	}
	if err != nil {
		p.Close()
		return nil, err
	}
	s.awaitsMCP = true
	if s.apiOnly() {
		s.Engine.Close() // subscribers are the workers'
	}
	if err = s.muster(ctx); err == nil {
		err = s.join(ctx)
	}
	if err == nil {
		err = s.enrol(ctx)
	}
	if err == nil {
		err = s.followConfig(ctx)
	}
	if err == nil {
		s.Metrics, err = telemetry.NewMetrics(ctx, s.Store)
	}
	if err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

// muster makes the roster from the loaded plugins, unless something is wrong with it.
func (s *Service) muster(ctx context.Context) (err error) {
	r := &roster{installable: map[string]*Plugin{}}
	if r.definitions, err = s.Prepare(ctx); err != nil {
		return err
	}
	if r.plugins, err = s.loadAll(ctx, slices.Sorted(maps.Keys(s.Config.Plugins))); err != nil {
		return err
	}
	for _, pl := range r.plugins {
		r.installable[pl.ID] = pl
	}
	for _, c := range r.definitions {
		agent, err := s.Compose(c)
		if err == nil {
			err = s.CheckModel(agent)
		}
		if err != nil {
			return err
		}
		r.plugins = withPlugins(r.plugins, c.Plugins)
	}
	// The settings of a worker with no plugin of its own are for those that runs bring.
	if err := s.CheckSettings(r.plugins); err != nil && (!s.workerOnly() || len(r.plugins) > 0) {
		return err
	}
	alone := make([]*run.Agent, len(r.plugins))
	for i, pl := range r.plugins {
		if alone[i], err = s.Compose(Direct(pl)); err != nil {
			return err
		}
	}
	if err := s.checkAutomation(r); err != nil {
		return err
	}
	if err := s.publish(ctx, r.plugins); err != nil {
		return err
	}
	s.roster.Store(r)
	for _, agent := range alone {
		s.Engine.Subscribe(agent)
	}
	return nil
}

// Work does all that this server's role has it do, until the context ends. It then lets
// the runs under way, and the subscribers, finish for a bounded time.
func (s *Service) Work(ctx context.Context, log *slog.Logger) {
	s.ExportTraces(ctx, func(message string) { log.Warn(message) })
	s.Workflows.LogTo(log)
	var upkeep sync.WaitGroup
	upkeep.Go(func() { s.Metrics.Follow(ctx) })
	upkeep.Go(func() { s.warnOfIdle(ctx, log) })
	if !s.apiOnly() {
		upkeep.Go(func() { s.prune(ctx, log) })
	}
	// This only queues runs, for which it needs their agents.
	if len(s.Definitions()) > 0 {
		upkeep.Go(func() { s.callOwedHooks(ctx, log) })
	}
	upkeep.Go(func() { s.tendHoldings(ctx, log) })
	if s.workerOnly() {
		upkeep.Go(func() { s.followBuilds(ctx, log) })
	}
	concurrency := s.Concurrency()
	pool := run.Pool{Grace: cmp.Or(s.Config.Server.ShutdownTimeout, 20*time.Second), Log: log}
	if s.queue == nil {
		pool.Dispatcher, pool.Level = s.Engine.Local(concurrency, log), slog.LevelDebug
		upkeep.Go(func() { s.automate(ctx, log) })
	} else {
		node := s.dispatcher(concurrency, log)
		pool.Dispatcher = node
		upkeep.Go(func() { s.forgetUnlisted(ctx, node, log) })
	}
	s.Engine.Serve(ctx, pool)
	upkeep.Wait()
	s.Drain(context.WithoutCancel(ctx))
}
