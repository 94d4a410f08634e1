// Package model turns a model's configuration into a [loop.Model].
//
// It and its subpackages import only loop, the wire types and the standard library.
package model

import (
	"cmp"
	"fmt"
	"maps"
	"strings"
	"time"

	"foundry/host/internal/loop"
	"foundry/host/internal/model/anthropic"
	"foundry/host/internal/model/offline"
	"foundry/host/internal/model/openai"
	"foundry/host/internal/model/wire"
)

// Config describes one model. A zero value stands for the default.
type Config struct {
	// Name is the key under [models] in foundry.toml, for the remedies in errors.
	// It is empty when the model came from --model or FOUNDRY_MODEL.
	Name string

	Provider, Model, BaseURL, APIKeyEnv            string
	ContextWindow, MaxOutputTokens, ThinkingBudget int
	Temperature                                    *float64
	HeaderTimeout, IdleTimeout                     time.Duration
	MaxAttempts                                    int
	Headers                                        map[string]string
	// ExtraBody is laid over the top level of every request.
	ExtraBody map[string]any
}

// Parse reads "PROVIDER/NAME", where NAME may hold slashes, or "offline".
func Parse(spec string) (Config, error) {
	provider, name, _ := strings.Cut(strings.TrimSpace(spec), "/")
	p, ok := findPreset(provider)
	if !ok {
		return Config{}, fmt.Errorf("the model %q names no known provider; write PROVIDER/NAME, where PROVIDER is one of %s", spec, strings.Join(Providers(), ", "))
	}
	if name == "" && p.name != providerOffline {
		return Config{}, fmt.Errorf("the model %q names only a provider; write %s/NAME", spec, p.name)
	}
	return Config{Provider: p.name, Model: name}, nil
}

// New checks the configuration and returns its model. It does not use the network.
func New(cfg Config, getenv func(string) string) (loop.Model, error) {
	e := wire.Endpoint{
		Name: cfg.Name, Model: cfg.Model,
		ContextWindow: cfg.ContextWindow, MaxOutputTokens: cfg.MaxOutputTokens, ThinkingBudget: cfg.ThinkingBudget,
		Temperature: cfg.Temperature, HeaderTimeout: cfg.HeaderTimeout, IdleTimeout: cfg.IdleTimeout,
		MaxAttempts: cfg.MaxAttempts, Headers: maps.Clone(cfg.Headers), ExtraBody: maps.Clone(cfg.ExtraBody),
	}
	p, ok := findPreset(cfg.Provider)
	if !ok {
		return nil, fmt.Errorf("there is no provider %q; set %s to one of %s", cfg.Provider, e.Setting("provider"), strings.Join(Providers(), ", "))
	}
	if p.name == providerOffline {
		return offline.Model{}, nil
	}
	e.Provider, e.Start = p.name, p.start
	if e.Model == "" {
		return nil, fmt.Errorf("the %s model has no name; set %s", p.name, e.Setting("model"))
	}
	err := cmp.Or(checkSettings(&e, p), setURL(&e, p, cfg.BaseURL, getenv))
	if err == nil {
		err = setKey(&e, p, cfg.APIKeyEnv, getenv)
	}
	if err != nil {
		return nil, fmt.Errorf("model %s/%s: %w", p.name, e.Model, err)
	}
	if p.name == providerAnthropic {
		return anthropic.New(e), nil
	}
	if p.name == providerOpenAI && e.CustomURL {
		// Servers that imitate OpenAI may ignore the newer field without a word.
		p.dialect.CompletionTokens = false
	}
	return openai.New(e, p.dialect), nil
}
