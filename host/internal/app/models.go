package app

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"foundry/host/internal/config"
	"foundry/host/internal/loop"
	"foundry/host/internal/model"
	"foundry/host/internal/run"
	"foundry/host/internal/suggest"
)

// Offline is the name of the stand-in model.
const Offline = "offline"

// HasModel reports whether any model is configured, by flag, variable or file.
func (p *Project) HasModel() bool {
	return p.Launch.Model != "" || p.Launch.DefaultModel != "" || len(p.Config.Models) > 0
}

// modelConfig finds the model for a key under [models], or the default for "".
func (p *Project) modelConfig(key string) (model.Config, error) {
	keys := slices.Sorted(maps.Keys(p.Config.Models))
	_, known := p.Config.Models[key]
	_, hasDefault := p.Config.Models["default"]
	switch {
	case p.Launch.Model != "":
		return p.parseModel(p.Launch.Model)
	case known:
	case key != "" && key != "default":
		// A plugin names a key, and never a provider: where a conversation goes is the user's choice.
		return model.Config{}, fmt.Errorf("the agent chose the model %.80q, which is not under [models] in %s; add it, or pass --model", key, config.FileName)
	case p.Launch.DefaultModel != "":
		return p.parseModel(p.Launch.DefaultModel)
	case hasDefault:
		key = "default"
	case len(keys) == 1:
		key = keys[0]
	case len(keys) == 0:
		return model.Config{}, errors.New("no model is configured; pass --model PROVIDER/NAME, set FOUNDRY_MODEL, or add [models.default] to " + config.FileName)
	default:
		return model.Config{}, fmt.Errorf("none of the models (%s) is the default; name one [models.default], or pass --model", strings.Join(keys, ", "))
	}
	m := p.Config.Models[key]
	return model.Config{
		Name: key, Provider: m.Provider, Model: m.Model, BaseURL: m.BaseURL, APIKeyEnv: m.APIKeyEnv,
		ContextWindow: m.ContextWindow, MaxOutputTokens: m.MaxOutputTokens, ThinkingBudget: m.ThinkingBudget,
		Temperature: m.Temperature, HeaderTimeout: m.HeaderTimeout, IdleTimeout: m.IdleTimeout,
		MaxAttempts: m.MaxAttempts, Headers: m.Headers, ExtraBody: m.ExtraBody,
	}, nil
}

// parseModel reads a key under [models], or PROVIDER/NAME, which may match one too.
func (p *Project) parseModel(spec string) (model.Config, error) {
	bare := &Project{Config: p.Config}
	if _, ok := p.Config.Models[spec]; ok {
		return bare.modelConfig(spec)
	}
	for key, m := range config.Sorted(p.Config.Models) {
		if spec == m.Provider+"/"+m.Model {
			return bare.modelConfig(key)
		}
	}
	cfg, err := model.Parse(spec)
	if nearest, likely := suggest.Nearest(spec, slices.Collect(maps.Keys(p.Config.Models))); err != nil && likely {
		err = fmt.Errorf("there is no model %.80q; did you mean %q?", spec, nearest)
	}
	return cfg, err
}

// Chain implements [run.Catalog].
func (a *App) Chain(key string) ([]run.Model, error) {
	cfg, err := a.modelConfig(key)
	var chain []run.Model
	for seen := []string{}; err == nil && !slices.Contains(seen, cfg.Name); {
		var m run.Model
		if m, err = a.model(cfg); err != nil {
			break
		}
		chain, seen = append(chain, m), append(seen, cfg.Name)
		if fallback := a.Config.Models[cfg.Name].Fallback; fallback != "" {
			cfg, err = a.parseModel(fallback)
		}
	}
	return chain, err
}

// Model returns a configured model without its fallbacks, and its full name.
func (a *App) Model(key string) (loop.Model, string, error) {
	chain, err := a.Chain(key)
	if err != nil {
		return nil, "", err
	}
	return chain[0], chain[0].Name, nil
}

func (a *App) model(cfg model.Config) (run.Model, error) {
	m := run.Model{Name: strings.TrimSuffix(cfg.Provider+"/"+cfg.Model, "/")}
	// The reply shares the window with the request.
	m.Window = max(cfg.ContextWindow/2, cfg.ContextWindow-cfg.MaxOutputTokens)
	if p := a.Config.Models[cfg.Name].Price; p.Input != nil {
		m.Price = &run.Price{Input: *p.Input, Output: *p.Output, CacheRead: *cmp.Or(p.CacheRead, p.Input), CacheWrite: *cmp.Or(p.CacheWrite, p.Input)}
	}
	id := cmp.Or(cfg.Name, "/"+m.Name)
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.models[id] == nil {
		client, err := model.New(cfg, a.Getenv)
		if err != nil {
			return m, err
		}
		a.models[id] = scrubbedModel{client, a.scrubber}
	}
	m.Model = a.models[id]
	return m, nil
}

// CheckModel reports what would keep an agent or its subagents from their work, such
// as a missing key, secret or price, before any model is asked.
func (a *App) CheckModel(root *run.Agent) error {
	agents, _, err := a.Reach(context.Background(), root.Origin.(Choice))
	if err != nil {
		return err
	}
	for _, c := range agents {
		agent, err := a.Compose(c)
		if err != nil {
			return err
		}
		def := agent.Definition
		if _, err := a.modelConfig(def.Model); err != nil && def.Assemble && len(a.Config.Models) > 1 && a.Launch.Model+a.Launch.DefaultModel == "" {
			continue // there is no default, but assembly may choose
		}
		chain, err := a.Chain(def.Model)
		for _, m := range chain {
			err = cmp.Or(err, root.Budget.Check(m))
		}
		if err != nil {
			return err
		}
	}
	return nil
}
