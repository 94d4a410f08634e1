package app

import (
	"context"
	"maps"
	"runtime"
	"time"

	"foundry/host/internal/plugin"
	"foundry/host/internal/run"
	"foundry/host/internal/wait"
)

const (
	// watchInterval is how often sources are looked at.
	watchInterval = 100 * time.Millisecond
	// settleTime is how long a change must stand, so that a save of several files is one build.
	settleTime = 50 * time.Millisecond
)

// Watch reloads each plugin whose module or sources change, until the context
// ends. New runs get the new build, and those under way finish on the old. If the
// new one fails, the last good one keeps serving, and [Service.BuildError] says why.
func (s *Service) Watch(ctx context.Context) {
	watched, settings := map[string]*watch{}, newConfigWatch(s.Project)
	for {
		if settings.changed() {
			s.progress("The config or .env has changed; restart foundry dev to use it")
		}
		pause := watchInterval
		for _, pl := range s.Plugins() {
			w := watched[pl.ID]
			if w == nil {
				w = newWatch(pl)
				watched[pl.ID] = w
			}
			if w.due(pl) {
				w.begin(pl, s.madeFrom(ctx, pl))
				s.report(ctx, pl, s.reload(ctx, pl))
			} else if w.changed() {
				pause = settleTime
			}
		}
		if !wait.For(ctx, pause) {
			return
		}
	}
}

func (s *Service) report(ctx context.Context, pl *Plugin, err error) {
	if err != nil && ctx.Err() == nil {
		s.buildErrors.Store(pl.ID, err.Error())
		s.progress("The last good build of %s keeps serving, since %v", pl.Name, err)
	}
}

// BuildError returns why a plugin's latest change could not be loaded, or "".
func (s *Service) BuildError(pl *Plugin) string {
	message, _ := s.buildErrors.Load(pl.ID)
	text, _ := message.(string)
	return text
}

func (s *Service) reload(ctx context.Context, old *Plugin) error {
	fresh := s.identify(old.ID)
	if err := s.loadInto(ctx, fresh); err != nil {
		return err
	}
	if fresh.Module.Record.Hash == old.Module.Record.Hash {
		fresh.Module.Close()
		if _, mended := s.buildErrors.LoadAndDelete(old.ID); mended {
			s.progress("%s builds again", old.Name)
		}
		return nil
	}
	if err := s.swap(ctx, old, fresh); err != nil {
		return err
	}
	s.buildErrors.Delete(old.ID)
	s.progress("Reloaded %s", fresh.Name)
	return nil
}

// swap serves a new build of a plugin, or keeps the old one if the agents do not work with the new.
func (s *Service) swap(ctx context.Context, old, fresh *Plugin) error {
	s.replace(old, fresh)
	if err := s.muster(ctx); err != nil {
		s.replace(fresh, old)
		retire(fresh)
		return err
	}
	retire(old)
	return nil
}

// replace makes one build of a plugin the current one, and forgets all that was made
// from any other. A run that still needs such a build loads it from the journal.
func (a *App) replace(old, fresh *Plugin) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.Project.mu.Lock()
	defer a.Project.mu.Unlock()
	a.loaded[old.ID] = fresh
	for _, pl := range a.pinned {
		retire(pl)
	}
	clear(a.pinned)
	clear(a.agents)
	maps.DeleteFunc(a.bound, func(pl *Plugin, _ *run.Plugin) bool { return a.loaded[pl.ID] != pl })
}

// retire frees a build's code once no run or subscriber refers to it.
func retire(pl *Plugin) { runtime.AddCleanup(pl, (*plugin.Module).Close, pl.Module) }
