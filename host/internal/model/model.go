// Package model turns a model's configuration into a [loop.Model].
//
// It and its subpackages import only loop, the wire types and the standard library.
package model

import (
	"fmt"
	"strings"
	"time"

	"foundry/host/internal/loop"
	"foundry/host/internal/model/offline"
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
func New(cfg Config, _ func(string) string) (loop.Model, error) {
	if cfg.Provider != providerOffline {
		return nil, fmt.Errorf("this build has no client for the provider %q; use offline", cfg.Provider)
	}
	return offline.Model{}, nil
}
