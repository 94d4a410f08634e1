package app

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"maps"
	"math"
	"slices"
	"sync"
	"time"

	"foundry/host/internal/config"
	"foundry/host/internal/schedule"
	"foundry/host/internal/store"
	"foundry/host/internal/suggest"
	"foundry/host/internal/wait"
	"foundry/host/internal/webhook"
	"foundry/sdk/api"
)

// automationInterval is how often a server looks for schedules and deliveries that are due.
const automationInterval = 250 * time.Millisecond

// checkAutomation finds what is wrong with the config's webhooks, deliveries and schedules,
// given the agents and plugins of a roster.
func (s *Service) checkAutomation(r *roster) error {
	for key, w := range config.Sorted(s.Webhooks()) {
		_, keyErr := s.signingKey("webhooks", key, w.Scheme, w.Secret)
		if s.Dev && s.lacking(w.Secret) != nil {
			keyErr = nil
		}
		_, _, agentErr := s.served(r, []string{"webhooks", key, "agent"}, w.Agent)
		if err := cmp.Or(keyErr, agentErr, s.checkHandler(r, "webhooks", key, w.Handler)); err != nil {
			return err
		}
	}
	for key, d := range config.Sorted(s.Config.Deliveries) {
		_, err := s.sender(key)
		if s.Dev && s.lacking(d.Secrets()...) != nil {
			err = nil
		}
		for _, agent := range d.Agents {
			_, _, agentErr := s.served(r, []string{"deliveries", key, "agents"}, agent)
			err = cmp.Or(err, agentErr)
		}
		if err = cmp.Or(err, s.checkHandler(r, "deliveries", key, d.Handler)); err != nil {
			return err
		}
	}
	_, err := s.configuredSchedules(r, time.Now())
	return err
}

// lacking returns those of some secrets that have no value.
func (s *Service) lacking(secrets ...string) (names []string) {
	for _, name := range sortedSet(secrets) {
		if _, err := s.Config.SecretValue(name, s.Getenv); err != nil {
			names = append(names, name)
		}
	}
	return names
}

// warnOfIdle tells of the config's tables that will do nothing, though a server starts with them.
func (s *Service) warnOfIdle(ctx context.Context, log *slog.Logger) {
	const remedy = "; set them in the environment or in .env, and restart"
	for key, w := range config.Sorted(s.Webhooks()) {
		if names := s.lacking(w.Secret); names != nil {
			log.Warn("a webhook takes no request without its secrets"+remedy, "webhook", key, "secrets", names)
		}
	}
	for key, d := range config.Sorted(s.Config.Deliveries) {
		if names := s.lacking(d.Secrets()...); names != nil {
			log.Warn("a delivery sends nothing without its secrets"+remedy, "delivery", key, "secrets", names)
		}
	}
	for key, table := range config.Sorted(s.Config.Schedules) {
		sc, err := s.Store.Schedule(ctx, key)
		// One that has had its turn is over as it should be, unless it has been given another time since.
		hadTurn := sc.Skipped > 0 || sc.Fired > 0 && !sc.LastAt.Before(sc.At)
		if err == nil && sc.NextAt.IsZero() && !hadTurn {
			log.Warn("a schedule will never fire, since its time is past; check its at, until and timezone",
				"schedule", key, "timezone", cmp.Or(table.Timezone, "UTC"), "now", time.Now().UTC().Format(time.RFC3339))
		}
	}
}

// servesConfig reports whether the plugins that are served are the config's. If they are
// not, an agent of theirs must not get its schedules and webhooks by having the right name.
func (s *Service) servesConfig() bool {
	var named []string
	for _, arg := range s.Launch.Plugins {
		named = append(named, s.identify(arg).ID)
	}
	return named == nil || slices.Equal(sortedSet(named), slices.Sorted(maps.Keys(s.Config.Plugins)))
}

// served finds the agent that a key of the config names. A server of plugins from the
// command line may lack it, which is no fault of the config's.
func (s *Service) served(r *roster, at []string, name string) (c Choice, ok bool, err error) {
	c, names, ok := s.pick(r.definitions, name)
	switch {
	case ok || len(s.Launch.Plugins) > 0:
		return c, ok, nil
	case name == "":
		return c, false, s.Config.Errorf(at, "there are several agents, so [%s.%s] must name one: %s", at[0], at[1], tomlList(names))
	default:
		return c, false, s.Config.Errorf(at, "there is no agent %.80q; %s", name, suggest.Hint(name, names))
	}
}

func (s *Service) signingKey(table, key, scheme, name string) ([]byte, error) {
	at := []string{table, key, "secret"}
	secret, err := s.Config.SecretValue(name, s.Getenv)
	if err != nil {
		return nil, s.Config.Errorf(at, "%w", err)
	}
	bytes, err := webhook.Key(scheme, secret)
	if err != nil {
		return nil, s.Config.Errorf(at, "the secret %s %w", name, err)
	}
	return bytes, nil
}

func (s *Service) checkHandler(r *roster, table, key string, h config.Handler) error {
	if h.Plugin == "" {
		return nil
	}
	manifest := r.installable[h.Plugin].Module.Manifest
	var names []string
	for _, part := range map[string][]api.Handler{"webhooks": manifest.Webhooks, "deliveries": manifest.Deliveries}[table] {
		names = append(names, part.Name)
	}
	if name := cmp.Or(h.Part, key); !slices.Contains(names, name) {
		return s.Config.Errorf([]string{table, key, "plugin"}, "plugin %q has no %q among its %s, which are %s; name one with handler", h.Plugin, name, table, tomlList(names))
	}
	return nil
}

// followConfig brings what is stored into line with the config, as a server starts.
func (s *Service) followConfig(ctx context.Context) error {
	defs, err := s.configuredSchedules(s.roster.Load(), time.Now())
	if err != nil {
		return err
	}
	return errors.Join(s.Store.FollowConfig(ctx, defs), s.endUnlisted(ctx, 0))
}

// endUnlisted ends the config's schedules and deliveries that neither this config lists,
// nor that of a node which has been alive within a time.
func (s *Service) endUnlisted(ctx context.Context, within time.Duration) error {
	if s.workerOnly() && s.Config.Path == "" {
		return nil // it has no say
	}
	// These are read first, since a node is listed before it stores its schedules.
	stored, err := s.Store.Schedules(ctx, store.ScheduleQuery{Source: schedule.FromConfig, Limit: math.MaxInt32})
	if err != nil {
		return err
	}
	schedules, deliveries, err := s.listed(ctx, within)
	for i := 0; i < len(stored) && err == nil; i++ {
		if !slices.Contains(schedules, stored[i].ID) {
			err = s.Store.DeleteSchedule(ctx, stored[i].ID)
		}
	}
	if err != nil {
		return err
	}
	return s.Store.FailStrays(ctx, deliveries)
}

// automate fires schedules and sends deliveries until the context ends, where no queue carries them.
func (s *Service) automate(ctx context.Context, log *slog.Logger) {
	var senders sync.WaitGroup
	defer senders.Wait()
	for key := range s.Config.Deliveries {
		senders.Go(func() { s.sendDeliveries(ctx, key, log) })
	}
	for {
		// A store that fails is reported by whoever claims runs.
		_ = s.FireSchedules(ctx, time.Now(), log)
		if !wait.For(ctx, automationInterval) {
			return
		}
	}
}
