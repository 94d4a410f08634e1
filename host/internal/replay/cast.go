package replay

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"foundry/host/internal/guidance"
	"foundry/host/internal/run"
	"foundry/sdk/api"
)

// compose makes the worker's agent from its outline, and from the manifests of the builds that are played.
func (p *player) compose() (*run.Agent, error) {
	if p.start.Agent != nil {
		p.outline = new(clone(*p.start.Agent))
		if p.Adjust != nil {
			if err := p.Adjust(p.outline); err != nil {
				return nil, err
			}
		}
		if p.Update {
			p.start.Agent = p.outline
		}
	}
	o := p.outline
	// Where a budget ran out is taken from the record.
	b := run.Blueprint{MaxTurns: o.MaxTurns, Skills: o.Skills, Budget: run.Budget{Turns: math.MaxInt}}
	for _, m := range o.Mounts {
		if m.Keeper {
			continue
		}
		source, err := p.mount(m)
		if err != nil {
			return nil, err
		}
		if b.Plugins = append(b.Plugins, source); m.Home {
			b.Home = source
		}
	}
	def, over := b.Home.Defines(o.Definition.Name), o.Definition
	if b.Home != nil && def.Name == "" {
		return nil, fmt.Errorf("the plugin %q does not define the agent %q of the recording; give the plugin that does", b.Home.Name, over.Name)
	}
	def.Name, def.Model, def.Prompt, def.MaxTurns = over.Name, over.Model, cmp.Or(over.Prompt, def.Prompt), cmp.Or(over.MaxTurns, def.MaxTurns)
	if def.CompactionPrompt = cmp.Or(over.CompactionPrompt, def.CompactionPrompt); len(over.OutputSchema) > 0 {
		def.OutputSchema = over.OutputSchema
	}
	b.Definition, b.Subagents = def, subagents(def, o, b.Home)
	if def.Guidance != nil {
		at := slices.IndexFunc(o.Mounts, func(m run.Mount) bool { return m.Keeper })
		if at < 0 {
			at = len(b.Plugins)
		}
		b.Plugins = slices.Insert(b.Plugins, at, p.guide(b.Home, def).Replaying(p.start.Guidance))
	}
	return run.Compose(b)
}

// subagents returns those that the manifest names now, and then those that the config added.
func subagents(def api.Agent, o *run.Outline, home *run.Plugin) (all []api.Agent) {
	for _, name := range def.Subagents {
		all = append(all, home.Defines(name))
	}
	for _, sub := range o.Subagents {
		i := slices.IndexFunc(all, func(a api.Agent) bool { return a.Name == sub.Name })
		if i < 0 {
			i, all = len(all), append(all, home.Defines(sub.Name))
		}
		all[i].Name, all[i].Description = sub.Name, cmp.Or(sub.Description, all[i].Description)
	}
	return all
}

// mount returns a source. A module is the same one for every agent, as its policies need.
func (p *player) mount(m run.Mount) (*run.Plugin, error) {
	s, source := p.show, &run.Plugin{ID: m.Name, Name: m.Name, Prefix: m.Prefix, Approve: m.Approve, SeesPayloads: m.Payloads}
	if !isModule(m) {
		source.Manifest, source.Open = *m.Manifest, func() run.Session { return &session{player: s.current, name: m.Name} }
		return source, nil
	}
	if known := s.modules[m.Name]; known != nil {
		return known, nil
	}
	module, err := s.Module(m.Name)
	if err != nil {
		return nil, err
	}
	source.Manifest, source.Module.Hash = module.Manifest, module.Record.Hash
	source.Open = func() run.Session { return &session{player: s.current, name: m.Name, guest: module.Replayer()} }
	s.modules[m.Name] = source
	return source, nil
}

func (p *player) guide(home *run.Plugin, def api.Agent) *guidance.Guide {
	g := &guidance.Guide{Home: home, Agent: def.Name, Declared: def.Guidance}
	if preparer := def.Guidance.Preparer; preparer != nil && p.models(preparer.Model) != nil {
		g.PreparerModel = preparer.Model
	}
	return g
}

func (p *player) models(key string) *run.ModelsRecord {
	for i, m := range p.start.Models {
		if m.Key == key {
			return &p.start.Models[i]
		}
	}
	return nil
}

// catalog gives the engine the player's agent and models.
type catalog struct{ player *player }

func (c catalog) Agent(context.Context, run.Run, run.Setup) (*run.Agent, error) {
	return c.player.agent, nil
}

// Subagent returns only a name, since [stage.Submit] plays the subagent.
func (c catalog) Subagent(_ context.Context, _ *run.Agent, name string) (*run.Agent, error) {
	return run.Compose(run.Blueprint{Definition: api.Agent{Name: name}})
}

func (c catalog) Chain(key string) (chain []run.Model, _ error) {
	p := c.player
	recorded := p.models(key)
	switch {
	case recorded == nil && p.cutHere():
		return nil, p.stop(errCut)
	case recorded == nil || len(recorded.Chain) == 0 && recorded.Error == "":
		return nil, fmt.Errorf("the agent chose the model %.80q, which the recorded run did not use", key)
	case recorded.Error != "":
		return nil, errors.New(recorded.Error)
	}
	for _, m := range recorded.Chain {
		chain = append(chain, run.Model{Model: recordedModel{p}, Name: m.Name, Window: m.Window})
	}
	return chain, nil
}
