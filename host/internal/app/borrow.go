package app

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"maps"
	"os"
	"slices"
	"time"

	"foundry/host/internal/run"
	"foundry/host/internal/store"
	"foundry/host/internal/wait"
)

// borrowInterval is how often a worker looks for the builds that other nodes publish.
const borrowInterval = time.Second

// publish offers builds to the workers that lack their sources.
func (s *Service) publish(ctx context.Context, plugins []*Plugin) error {
	if s.queue == nil || s.workerOnly() {
		return nil
	}
	for _, pl := range plugins {
		if err := s.Store.Publish(ctx, pl.ID, pl.Module.Record); err != nil {
			return err
		}
	}
	return nil
}

// absent returns the server's plugins whose source is a path that this machine lacks.
func (p *Project) absent() (plugins []*Plugin) {
	for _, arg := range slices.Concat(p.Launch.Plugins, slices.Sorted(maps.Keys(p.Config.Plugins))) {
		pl := p.identify(arg)
		if _, firstParty := pl.firstParty(); firstParty || isShared(pl.Entry.Source) {
			continue
		}
		if _, err := os.Stat(pl.Entry.Source); errors.Is(err, fs.ErrNotExist) {
			plugins = append(plugins, pl)
		}
	}
	return plugins
}

// borrowBuilds loads the absent plugins from the store, and waits for any that no node has published yet.
func (p *Project) borrowBuilds(ctx context.Context) error {
	wanted := slices.DeleteFunc(p.absent(), func(pl *Plugin) bool { return p.current(pl.ID) != nil })
	if len(wanted) == 0 {
		return nil
	}
	journal, err := p.openStore(ctx)
	if err != nil {
		return err
	}
	defer journal.Close()
	for _, pl := range wanted {
		if p.current(pl.ID) != nil {
			continue // it is named twice
		}
		err := p.borrow(ctx, journal, pl)
		if errors.Is(err, run.ErrNotFound) {
			p.progress("Waiting for a node that serves the API to publish the plugin %q, since %s does not exist here", pl.Name, pl.Entry.Source)
		}
		for errors.Is(err, run.ErrNotFound) && wait.For(ctx, borrowInterval) {
			err = p.borrow(ctx, journal, pl)
		}
		if err != nil {
			return errors.Join(context.Cause(ctx), err)
		}
		p.mu.Lock()
		p.loaded[pl.ID] = pl
		p.mu.Unlock()
	}
	return nil
}

// borrow gives a plugin its published module. A pin in this node's config holds for that too.
func (p *Project) borrow(ctx context.Context, journal *store.Store, pl *Plugin) error {
	wasm, err := journal.Published(ctx, pl.ID)
	if err == nil {
		err = pl.CheckPin(run.Hash(wasm))
	}
	if err == nil {
		err = p.compile(ctx, pl, wasm)
	}
	if err != nil {
		return fmt.Errorf("cannot load the published build of plugin %q: %w", pl.Name, err)
	}
	return nil
}

// followBuilds keeps a worker's borrowed plugins on their published builds, until the context
// ends. Those are what its schedules, subagents and subscribers start with; a run names its own.
func (s *Service) followBuilds(ctx context.Context, log *slog.Logger) {
	borrowed, refused := s.absent(), map[string]string{}
	for len(borrowed) > 0 && wait.For(ctx, borrowInterval) {
		for _, pl := range borrowed {
			old := s.current(pl.ID)
			hash, err := s.Store.PublishedHash(ctx, pl.ID)
			if err != nil || hash == old.Module.Record.Hash || hash == refused[pl.ID] {
				continue // a store that fails is reported by the sweep
			}
			if err = s.adopt(ctx, old); err == nil {
				log.Info("loaded the build that another node has published", "plugin", pl.Name, "build", hash)
			} else if ctx.Err() == nil && !errors.Is(err, run.ErrUnavailable) {
				refused[pl.ID] = hash
				log.Warn("the last good build keeps serving", "plugin", pl.Name, "error", err)
			}
		}
	}
}

func (s *Service) adopt(ctx context.Context, old *Plugin) error {
	fresh := s.identify(old.ID)
	if err := s.borrow(ctx, s.Store, fresh); err != nil {
		return err
	}
	return s.swap(ctx, old, fresh)
}

// subscribeStrangers starts the subscribers of plugins that a worker knows only from a run.
func (a *App) subscribeStrangers(plugins []*Plugin) {
	for _, pl := range plugins {
		if a.current(pl.ID) == nil {
			if alone, err := a.Compose(Direct(pl)); err == nil { // else the run fails, and says why
				a.Engine.Subscribe(alone)
			}
		}
	}
}
