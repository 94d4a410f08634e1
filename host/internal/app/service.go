package app

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"foundry/host/internal/run"
	"foundry/host/internal/store"
	"foundry/host/internal/suggest"
	"foundry/host/internal/telemetry"
)

// pruneInterval is how often retention is applied.
const pruneInterval = 5 * time.Second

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
	concurrency := cmp.Or(s.Config.Server.Concurrency, 64)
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

func (s *Service) prune(ctx context.Context, log *slog.Logger) {
	keep := s.Config.Retention
	for keep.MaxAge > 0 || keep.MaxSizeMiB > 0 {
		deleted, err := s.Store.Prune(ctx, keep.MaxAge, int64(keep.MaxSizeMiB)<<20)
		if deleted > 0 {
			err = cmp.Or(err, s.sweepWorkspaces(ctx))
		}
		if err != nil && ctx.Err() == nil {
			log.Error("cannot apply retention", "error", err)
		}
		if deleted > 0 {
			log.Info("retention deleted conversations", "count", deleted)
		}
		select {
		case <-time.After(pruneInterval):
		case <-ctx.Done():
			return
		}
	}
}

// NotFoundError names what does not exist.
type NotFoundError struct{ Message string }

func (e *NotFoundError) Error() string { return e.Message }

// Is makes the error a [run.ErrNotFound].
func (e *NotFoundError) Is(target error) bool { return target == run.ErrNotFound }

// Definition finds an agent by its name. An empty name means the default or the only one.
func (s *Service) Definition(name string) (Choice, error) {
	c, names, ok := s.pick(s.Definitions(), name)
	if ok {
		return c, nil
	}
	if name == "" {
		return Choice{}, run.Invalidf("there are several agents (%s); name one", strings.Join(names, ", "))
	}
	return Choice{}, &NotFoundError{fmt.Sprintf("there is no agent %.80q; %s", name, suggest.Hint(name, names))}
}

// Instance finds an instance by its id, which for a default one is its agent's name.
func (s *Service) Instance(ctx context.Context, id string) (store.Instance, error) {
	instance, err := s.Store.Instance(ctx, id)
	if !errors.Is(err, run.ErrNotFound) {
		return instance, err
	}
	c, err := s.Definition(id)
	if err != nil {
		return instance, err
	}
	if id != c.Name {
		return s.Instance(ctx, c.Name)
	}
	return store.Instance{ID: c.Name, Agent: c.Name, Name: c.Name, Plugins: []string{}}, nil
}

// AgentOf returns an instance's agent, with the plugins that are installed on it.
func (s *Service) AgentOf(instance store.Instance) (*run.Agent, error) {
	c, err := s.choiceOf(instance)
	if err != nil {
		return nil, err
	}
	agent, err := s.Compose(c)
	if err != nil {
		return nil, &run.ConflictError{Message: err.Error()}
	}
	return agent, nil
}

func (s *Service) choiceOf(instance store.Instance) (Choice, error) {
	c, err := s.Definition(instance.Agent)
	if err != nil {
		return c, err
	}
	for _, key := range instance.Plugins {
		pl := s.Installable()[key]
		if pl == nil {
			return c, &run.ConflictError{Message: fmt.Sprintf("instance %s has the plugin %q, which the config no longer lists; remove it from the instance, or list it again", instance.ID, key)}
		}
		c.Plugins = withPlugins(c.Plugins, []*Plugin{pl})
	}
	return c, nil
}

// OwnerFor returns the owner of a conversation with an instance, which may have one of its own.
func OwnerFor(instance store.Instance, owner string) (string, error) {
	if owner = cmp.Or(owner, instance.Owner); instance.Owner != "" && owner != instance.Owner {
		return "", &run.ConflictError{Message: fmt.Sprintf("instance %s has another owner", instance.ID)}
	}
	return owner, nil
}

// Start queues a run of an instance, for whichever worker is free.
func (s *Service) Start(ctx context.Context, instance store.Instance, req run.Request) (run.Run, error) {
	agent, err := s.AgentOf(instance)
	if err != nil {
		return run.Run{}, err
	}
	return s.startAs(ctx, agent, instance, req)
}

func (s *Service) startAs(ctx context.Context, agent *run.Agent, instance store.Instance, req run.Request) (_ run.Run, err error) {
	if req.Owner, err = OwnerFor(instance, req.Owner); err != nil {
		return run.Run{}, err
	}
	req.InstanceID, req.Setup.InstanceContext = instance.ID, instance.Context
	req.MaxQueued = cmp.Or(s.Config.Server.MaxQueued, 1000)
	return s.Submit(ctx, agent, req)
}

// DeleteConversation stops a conversation's runs, and erases it.
func (s *Service) DeleteConversation(ctx context.Context, id string) error {
	if err := s.checkNotDelegated(ctx, id); err != nil {
		return err
	}
	unfinished, err := s.Store.Runs(ctx, store.RunQuery{ConversationID: id, Unfinished: true, Limit: 10_000})
	for i := 0; i < len(unfinished) && err == nil; i++ {
		err = s.Engine.Cancel(ctx, unfinished[i].ID)
	}
	if err != nil {
		return err
	}
	if err := s.Store.DeleteConversation(ctx, id); err != nil {
		return err
	}
	return s.sweepWorkspaces(ctx)
}

// checkNotDelegated keeps a subagent's conversation while its root is not over. A
// parent that missed its subagent's run would start it again, effects and all.
func (s *Service) checkNotDelegated(ctx context.Context, id string) error {
	runs, err := s.Store.Runs(ctx, store.RunQuery{ConversationID: id, Limit: 1})
	if err != nil || len(runs) == 0 || runs[0].ParentRunID == "" {
		return err
	}
	root, err := s.Store.Run(ctx, runs[0].RootRunID)
	if err != nil || root.Status.Final() {
		return err
	}
	return &run.ConflictError{Message: fmt.Sprintf("the conversation is that of a subagent of run %s, which is not over; cancel that run, or delete conversation %q", root.ID, root.ConversationID)}
}
