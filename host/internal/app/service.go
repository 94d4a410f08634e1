package app

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"foundry/host/internal/run"
	"foundry/host/internal/store"
	"foundry/host/internal/suggest"
)

// pruneInterval is how often retention is applied.
const pruneInterval = 5 * time.Second

// Service is an app with all its agents loaded, for a server or a library.
type Service struct {
	*App
	Definitions []Choice
	// Installable are the configured plugins, by key.
	Installable map[string]*Plugin
}

// OpenService loads every agent and plugin, and finds out all that is wrong with
// them before a run is accepted. If it fails, the project is closed.
func OpenService(ctx context.Context, p *Project) (_ *Service, err error) {
	s := &Service{Installable: map[string]*Plugin{}}
	if s.Definitions, err = p.Choices(ctx); err == nil {
		s.App, err = Open(ctx, p)
	}
	if err != nil {
		p.Close()
		return nil, err
	}
	if err := s.check(ctx); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

func (s *Service) check(ctx context.Context) error {
	for _, key := range slices.Sorted(maps.Keys(s.Config.Plugins)) {
		pl, err := s.Load(ctx, key)
		if err != nil {
			return err
		}
		s.Installable[key] = pl
	}
	for _, pl := range s.Plugins() {
		agent, err := s.Compose(Direct(pl))
		if err != nil {
			return err
		}
		s.Engine.Subscribe(agent)
	}
	for _, c := range s.Definitions {
		agent, err := s.Compose(c)
		if err == nil {
			err = s.CheckModel(agent)
		}
		if err != nil {
			return err
		}
	}
	return s.CheckSettings(s.Plugins())
}

// Plugins lists every plugin that an agent has or could have.
func (s *Service) Plugins() []*Plugin {
	var plugins []*Plugin
	for _, key := range slices.Sorted(maps.Keys(s.Installable)) {
		plugins = append(plugins, s.Installable[key])
	}
	for _, c := range s.Definitions {
		plugins = withPlugins(plugins, c.Plugins)
	}
	return plugins
}

// Work takes up runs and applies retention until the context ends. It then lets
// the runs under way, and the subscribers, finish for a bounded time.
func (s *Service) Work(ctx context.Context, log *slog.Logger) {
	var upkeep sync.WaitGroup
	if keep := s.Config.Retention; keep.MaxAge > 0 || keep.MaxSizeMiB > 0 {
		upkeep.Go(func() { s.prune(ctx, log) })
	}
	server := s.Config.Server
	s.Engine.Serve(ctx, run.Pool{Concurrency: cmp.Or(server.Concurrency, 64), Grace: cmp.Or(server.ShutdownTimeout, 20*time.Second), Log: log})
	upkeep.Wait()
	s.Drain(context.WithoutCancel(ctx))
}

func (s *Service) prune(ctx context.Context, log *slog.Logger) {
	keep := s.Config.Retention
	for {
		deleted, err := s.Store.Prune(ctx, keep.MaxAge, int64(keep.MaxSizeMiB)<<20)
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
	c, names, ok := s.pick(s.Definitions, name)
	if ok {
		return c, nil
	}
	if name == "" {
		return Choice{}, run.Invalidf("name the agent; %s", suggest.Hint(name, names))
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
	c, err := s.Definition(instance.Agent)
	if err != nil {
		return nil, err
	}
	for _, key := range instance.Plugins {
		pl := s.Installable[key]
		if pl == nil {
			return nil, &run.ConflictError{Message: fmt.Sprintf("instance %s has the plugin %q, which the config no longer lists; remove it from the instance, or list it again", instance.ID, key)}
		}
		c.Plugins = withPlugins(c.Plugins, []*Plugin{pl})
	}
	agent, err := s.Compose(c)
	if err != nil {
		return nil, &run.ConflictError{Message: err.Error()}
	}
	return agent, nil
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
	return s.Store.DeleteConversation(ctx, id)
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
