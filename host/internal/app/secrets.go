package app

import (
	"maps"
	"slices"

	"foundry/host/internal/config"
	"foundry/host/internal/model"
)

// secretNames lists the secrets in some grants.
func secretNames(g config.Grants) []string {
	return sortedSet(slices.AppendSeq(slices.Clone(g.RawSecrets), maps.Keys(g.Secrets)))
}

// allSecrets lists every secret that the config, a flag or the user names, whether
// or not its plugin is loaded.
func (p *Project) allSecrets() []string {
	names := slices.Concat(slices.Collect(maps.Keys(p.Config.Secrets)), slices.Collect(maps.Keys(p.flags.secrets)), p.scriptSecrets(), p.Config.WebhookSecrets())
	for _, entry := range p.Config.Plugins {
		names = append(names, secretNames(entry.Grants)...)
	}
	for _, server := range p.Config.MCP {
		names = append(names, server.SecretNames()...)
	}
	for _, g := range p.Launch.Consented {
		names = append(names, secretNames(g)...)
	}
	return sortedSet(names)
}

// keyVariables lists the variables that may hold a model's key.
func (p *Project) keyVariables() []string {
	names := model.KeyEnvs()
	for _, m := range p.Config.Models {
		if m.APIKeyEnv != "" {
			names = append(names, m.APIKeyEnv)
		}
	}
	return sortedSet(names)
}

func sortedSet(names []string) []string {
	return slices.Compact(slices.Sorted(slices.Values(names)))
}
