package app

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"foundry/host/internal/run"
	"foundry/host/internal/store"
	"foundry/host/internal/suggest"
)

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
	req.MaxQueued = s.MaxQueued()
	return s.Submit(ctx, agent, req)
}

// CallTool queues a run that calls one of a plugin's tools, and asks no model.
func (s *Service) CallTool(ctx context.Context, pluginName, tool string, input json.RawMessage) (run.Run, error) {
	var names []string
	for _, pl := range s.Plugins() {
		if names = append(names, pl.Name); pl.Name != pluginName {
			continue
		}
		agent, err := s.Compose(Direct(pl))
		if err != nil {
			return run.Run{}, err
		}
		for _, t := range agent.Tools {
			if t.Plugin.Name == pl.Name && (t.Name == tool || t.Spec.Name == tool) {
				return s.Submit(ctx, agent, run.Request{Setup: run.Setup{}.Calling(t.Name, input), MaxQueued: s.MaxQueued()})
			}
		}
		return run.Run{}, &NotFoundError{fmt.Sprintf("plugin %q has no tool %.80q; %s", pl.Name, tool, suggest.Hint(tool, agent.ToolNames()))}
	}
	return run.Run{}, &NotFoundError{fmt.Sprintf("there is no plugin %.80q; %s", pluginName, suggest.Hint(pluginName, names))}
}
