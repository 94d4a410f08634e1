package app

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"foundry/host/internal/config"
	"foundry/host/internal/run"
	"foundry/host/internal/skill"
	"foundry/host/internal/suggest"
	"foundry/sdk/api"
)

const defaultPrompt = "You are a helpful assistant. Use your tools when they help, and say so when one fails."

// table returns the config's table for an agent. A plugin that only gives its agent
// the name of one does not get that table.
func (p *Project) table(c Choice) (config.Agent, bool) {
	table, ok := p.Config.Agents[c.Name]
	absent := func(key string) bool {
		return !slices.ContainsFunc(c.Plugins, func(pl *Plugin) bool { return pl.ID == key })
	}
	if !ok || !c.Older && slices.ContainsFunc(table.Plugins, absent) || c.Home != nil && !slices.Contains(table.Plugins, c.Home.ID) {
		return config.Agent{}, false
	}
	return table, true
}

// definition lays the config's table for an agent over what its plugin defines.
func (p *Project) definition(c Choice) api.Agent {
	def := api.Agent{Name: c.Name}
	table, configured := p.table(c)
	if c.Home != nil {
		def, _ = c.Home.agent(c.Name)
		if _, ok := p.Config.Models[def.Model]; !ok {
			def.Model = "" // a preference for a model that this user does not have
		}
	} else if !configured {
		def.Prompt = defaultPrompt
	}
	def.Description, def.Prompt = cmp.Or(table.Description, def.Description), cmp.Or(table.Prompt, def.Prompt)
	def.Model, def.CompactionPrompt = cmp.Or(table.Model, def.Model), cmp.Or(table.CompactionPrompt, def.CompactionPrompt)
	def.MaxTurns = cmp.Or(table.MaxTurns, def.MaxTurns)
	return def
}

// blueprint returns all of an agent but its plugins.
func (p *Project) blueprint(ctx context.Context, c Choice) (b run.Blueprint, err error) {
	table, _ := p.table(c)
	budget := p.flags.budget.Or(table.Budget).Or(p.Config.Budget)
	b = run.Blueprint{Definition: p.definition(c), MaxTurns: table.MaxTurns, Budget: run.Budget{Tokens: budget.Tokens, Turns: budget.Turns, Time: budget.Time}}
	if budget.Cost != nil {
		b.Budget.Cost = *budget.Cost
	}
	if table.OutputSchema != "" {
		if b.Definition.OutputSchema, err = p.Config.OutputSchema(c.Name); err != nil {
			return b, err
		}
	}
	for i, dir := range slices.Concat(table.Skills, p.Launch.Skills) {
		skills, err := skill.Load(config.Abs(p.Launch.Dir, dir))
		if err != nil && i < len(table.Skills) {
			err = p.Config.Errorf([]string{"agents", c.Name, "skills"}, "%w", err)
		}
		if err != nil {
			return b, err
		}
		// A folder may be named both in the config and by a flag.
		b.Skills = append(b.Skills, slices.DeleteFunc(skills, func(s api.Skill) bool { return slices.Contains(b.Skills, s) })...)
	}
	subagents, err := p.subagents(ctx, c)
	for _, sub := range subagents {
		b.Subagents = append(b.Subagents, p.definition(sub))
	}
	return b, err
}

// subagents returns the agents that an agent may call. A manifest can name only its
// own agents, which get their parent's plugins unless the config says otherwise; the
// config can name any.
func (p *Project) subagents(ctx context.Context, c Choice) ([]Choice, error) {
	var subagents []Choice
	table, _ := p.table(c)
	for _, name := range p.definition(c).Subagents {
		sub := Choice{Name: name, Home: c.Home, Plugins: c.Plugins}
		if own := p.Config.Agents[name]; slices.Contains(own.Plugins, c.Home.ID) {
			others, err := p.loadAll(ctx, slices.DeleteFunc(slices.Clone(own.Plugins), func(key string) bool { return key == c.Home.ID }))
			if err != nil {
				return nil, err
			}
			sub.Plugins = append([]*Plugin{c.Home}, others...)
		}
		subagents = append(subagents, sub)
	}
	for _, name := range table.Subagents {
		if slices.ContainsFunc(subagents, func(sub Choice) bool { return sub.Name == name }) {
			continue
		}
		sub, err := p.configuredSubagent(ctx, name)
		if err != nil {
			return nil, p.Config.Errorf([]string{"agents", c.Name, "subagents"}, "%w", err)
		}
		subagents = append(subagents, sub)
	}
	return subagents, nil
}

// configuredSubagent finds an agent of the config, or of one of its plugins.
func (p *Project) configuredSubagent(ctx context.Context, name string) (Choice, error) {
	if _, ok := p.Config.Agents[name]; ok {
		return p.configured(ctx, name, nil)
	}
	var found Choice
	names := slices.Sorted(maps.Keys(p.Config.Agents))
	for key := range config.Sorted(p.Config.Plugins) {
		pl, err := p.Load(ctx, key)
		if err != nil {
			return Choice{}, err
		}
		for _, def := range pl.Module.Manifest.Agents {
			if names = append(names, def.Name); def.Name != name {
				continue
			}
			// To take the first would let a plugin get another's tasks by taking its agent's name.
			if found.Home != nil {
				return Choice{}, fmt.Errorf("plugins %q and %q both define the agent %q; list the one that you mean under [agents.%[3]s]", found.Home.Name, pl.Name, name)
			}
			found = Choice{Name: name, Home: pl, Plugins: []*Plugin{pl}}
		}
	}
	if found.Home == nil {
		return Choice{}, fmt.Errorf("there is no agent %.80q; %s", name, suggest.Hint(name, names))
	}
	return found, nil
}

// Reach returns an agent and every agent that it could come to call, and all their plugins.
func (p *Project) Reach(ctx context.Context, c Choice) (agents []Choice, plugins []*Plugin, err error) {
	agents = []Choice{c}
	for i := 0; i < len(agents); i++ {
		subagents, err := p.subagents(ctx, agents[i])
		if err != nil {
			return nil, nil, err
		}
		for _, sub := range subagents {
			if !slices.ContainsFunc(agents, func(seen Choice) bool { return seen.key() == sub.key() }) {
				agents = append(agents, sub)
			}
		}
		plugins = withPlugins(plugins, agents[i].Plugins)
	}
	return agents, plugins, nil
}

func (c Choice) key() string {
	key := fmt.Sprintf("%s %p %t %s %t", c.Name, c.Home, c.Bare, c.ScriptOf, c.Older)
	for _, pl := range c.Plugins {
		key += fmt.Sprintf(" %p", pl)
	}
	return key
}
