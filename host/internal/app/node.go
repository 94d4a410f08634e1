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
	"time"

	"foundry/host/internal/cluster"
	"foundry/host/internal/config"
	"foundry/host/internal/ids"
	"foundry/host/internal/run"
	"foundry/host/internal/schedule"
	"foundry/host/internal/store"
	"foundry/host/internal/wait"
)

// What a node offers, and a run or a schedule needs, is a key of the config behind the name
// of its table. An agent that a node can start, whatever defines it, is behind "serves.".
const (
	offerAgent    = "agents."
	offerPlugin   = "plugins."
	offerModel    = "models."
	offerSchedule = "schedules."
	offerDelivery = "deliveries."
	offerServed   = "serves."
)

const (
	// forgetInterval is how often a node looks for schedules and deliveries that no config lists.
	forgetInterval = 30 * time.Second
	// restartTime is how long the config of a node that has left still counts for that.
	restartTime = 5 * time.Minute
)

// workerOnly reports whether this server takes runs and serves no API, and apiOnly the reverse.
func (p *Project) workerOnly() bool { return p.Config.Server.Role == config.RoleWorker }
func (p *Project) apiOnly() bool    { return p.Config.Server.Role == config.RoleAPI }

// Prepare loads the agents that a server is to serve. A worker may have none of its own.
func (p *Project) Prepare(ctx context.Context) ([]Choice, error) {
	if (p.workerOnly() || p.apiOnly()) && p.databaseURL() == "" {
		return nil, fmt.Errorf("the role %q is for one node of several, which share PostgreSQL; set FOUNDRY_DATABASE_URL, or use the role \"all\"", p.Config.Server.Role)
	}
	if !p.workerOnly() {
		return p.Choices(ctx)
	}
	if err := p.borrowBuilds(ctx); err != nil {
		return nil, err
	}
	choices, err := p.Choices(ctx)
	if errors.Is(err, errNoAgent) {
		return nil, nil
	}
	return choices, err
}

// join makes the service known to the other nodes, before it accepts a run that may need it.
func (s *Service) join(ctx context.Context) error {
	if s.queue == nil {
		return nil
	}
	s.Node = ids.New("node")
	s.offers = slices.Concat(
		offersOf(offerAgent, s.Config.Agents), offersOf(offerPlugin, s.Config.Plugins), offersOf(offerModel, s.Config.Models),
		offersOf(offerSchedule, s.Config.Schedules), offersOf(offerDelivery, s.Config.Deliveries),
	)
	if s.system.Native != nil {
		s.offers = append(s.offers, offerPlugin+NativeID)
	}
	for _, c := range s.Definitions() {
		s.offers = append(s.offers, offerServed+c.Name)
	}
	s.release = append(s.release, func() {
		ctx, cancel := context.WithTimeout(context.Background(), time.Second)
		defer cancel()
		_ = s.Store.Leave(ctx, s.Node) // else its last beat lapses
	})
	// It counts as working at once, or the runs whose files it has would go elsewhere once it looks ready.
	return s.Store.Beat(ctx, store.Node{ID: s.Node, Works: !s.apiOnly(), Offers: s.offers})
}

func offersOf[T any](prefix string, table map[string]T) (offers []string) {
	for key := range config.Sorted(table) {
		offers = append(offers, prefix+key)
	}
	return offers
}

// dispatcher returns the service's part in the work of all the nodes.
func (s *Service) dispatcher(concurrency int, log *slog.Logger) *cluster.Node {
	n := &cluster.Node{
		Queue: s.queue, Concurrency: concurrency, Needs: needsOf, Vital: []string{offerPlugin + NativeID},
		Home: s.homeOf, Senders: map[string]int{}, Log: log,
		Node: store.Node{ID: s.Node, Address: strings.TrimSuffix(s.Config.Server.Advertise, "/"), Works: !s.apiOnly(), Offers: s.offers},
		Fire: func(ctx context.Context, id string) error { return s.fireDue(ctx, id, log) },
		Deliver: func(ctx context.Context, target string) error {
			parcel, err := s.Store.ClaimDelivery(ctx, target)
			if err == nil {
				s.send(ctx, parcel, log)
			} else if !errors.Is(err, run.ErrNotFound) {
				return err
			}
			return nil
		},
	}
	if n.Works {
		for key := range s.Config.Deliveries {
			n.Senders[key] = maxConsults
		}
	}
	return n
}

// needsOf lists the tables that a run reads, if its config has them.
func needsOf(c store.Candidate) []string {
	needs := []string{offerAgent + c.Agent}
	for _, b := range c.Setup.Builds {
		if b.Hash != "" || b.Plugin == NativeID {
			needs = append(needs, offerPlugin+b.Plugin)
		}
	}
	if c.Setup.Model != "" {
		needs = append(needs, offerModel+c.Setup.Model)
	}
	if c.Setup.ScriptOf != "" {
		needs = append(needs, offerSchedule+c.Setup.ScriptOf)
	}
	return needs
}

// fireDue takes a schedule's step if that is due, unless another node is better able to.
func (s *Service) fireDue(ctx context.Context, id string, log *slog.Logger) error {
	now := s.Store.Now()
	sc, err := s.Store.DueSchedule(ctx, id, now)
	if errors.Is(err, run.ErrNotFound) {
		return nil
	}
	if err != nil {
		return err
	}
	if _, listed := s.Config.Schedules[id]; sc.Source == schedule.FromConfig && (!listed || !s.servesConfig()) {
		return cluster.ErrElsewhere
	}
	instance, err := s.Store.Instance(ctx, sc.InstanceID)
	if err != nil && !errors.Is(err, run.ErrNotFound) {
		return err
	}
	lacks := []string{offerServed + cmp.Or(instance.Agent, sc.InstanceID)}
	for _, key := range instance.Plugins {
		lacks = append(lacks, offerPlugin+key)
	}
	if lacks = slices.DeleteFunc(lacks, func(need string) bool { return slices.Contains(s.offers, need) }); len(lacks) > 0 {
		if nodes, err := s.Store.Nodes(ctx); err != nil || len(cluster.Offered(nodes, lacks)) > 0 {
			return cmp.Or(err, cluster.ErrElsewhere)
		}
	}
	return s.takeStep(ctx, sc, now, log)
}

// listed returns the keys of the schedules and the deliveries in this config, and in those
// of the nodes that have been alive within a time.
func (s *Service) listed(ctx context.Context, within time.Duration) (schedules, deliveries []string, err error) {
	schedules, deliveries = slices.Collect(maps.Keys(s.Config.Schedules)), slices.Collect(maps.Keys(s.Config.Deliveries))
	if s.queue == nil {
		return schedules, deliveries, nil
	}
	nodes, err := s.Store.RecentNodes(ctx, within)
	for _, n := range nodes {
		for _, offer := range n.Offers {
			if key, ok := strings.CutPrefix(offer, offerSchedule); ok {
				schedules = append(schedules, key)
			} else if key, ok := strings.CutPrefix(offer, offerDelivery); ok {
				deliveries = append(deliveries, key)
			}
		}
	}
	return schedules, deliveries, err
}

// forgetUnlisted ends the schedules and deliveries of an old config once its last node has
// left, until the context ends.
func (s *Service) forgetUnlisted(ctx context.Context, node *cluster.Node, log *slog.Logger) {
	for wait.For(ctx, forgetInterval) {
		if !node.Steady() {
			continue
		}
		if err := s.endUnlisted(ctx, restartTime); err != nil && ctx.Err() == nil {
			log.Error("cannot remove what no config lists", "error", err)
		}
	}
}
