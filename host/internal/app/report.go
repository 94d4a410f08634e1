package app

import (
	"slices"

	"foundry/host/internal/config"
	"foundry/host/internal/model"
)

// ModelInfo describes a model, without its key or headers.
type ModelInfo struct {
	// Key is its key under [models], and empty for one from a flag or a variable.
	Key      string `json:"key,omitempty"`
	Provider string `json:"provider"`
	Model    string `json:"model"`
	// Host is that of its base URL, if the config gives one.
	Host    string `json:"host,omitempty"`
	Default bool   `json:"default"`
}

// Models lists the models that runs can use.
func (p *Project) Models() []ModelInfo {
	models := []ModelInfo{}
	fallback, err := p.modelConfig("")
	if err == nil && fallback.Name == "" {
		models = append(models, ModelInfo{Provider: fallback.Provider, Model: fallback.Model, Default: true})
	}
	for key, m := range config.Sorted(p.Config.Models) {
		models = append(models, ModelInfo{Key: key, Provider: m.Provider, Model: m.Model, Host: hostOf(m.BaseURL), Default: key == fallback.Name})
	}
	return models
}

// Credential is a secret or a key that Foundry holds. Its value is never reported.
type Credential struct {
	Name string `json:"name"`
	Kind string `json:"kind" enum:"secret,model key"`
	Set  bool   `json:"set"`
}

// Credentials lists the secrets that are granted, and the keys that are set or named.
func (p *Project) Credentials() []Credential {
	credentials := []Credential{}
	for _, name := range p.allSecrets() {
		_, err := p.Config.SecretValue(name, p.Getenv)
		credentials = append(credentials, Credential{Name: name, Kind: "secret", Set: err == nil})
	}
	for _, name := range p.keyVariables() {
		if set := p.Getenv(name) != ""; set || !slices.Contains(model.KeyEnvs(), name) {
			credentials = append(credentials, Credential{Name: name, Kind: "model key", Set: set})
		}
	}
	return credentials
}
