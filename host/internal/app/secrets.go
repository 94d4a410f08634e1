package app

import (
	"maps"
	"slices"
	"strings"

	"foundry/host/internal/config"
	"foundry/host/internal/grant"
	"foundry/host/internal/model"
	"foundry/host/internal/store"
	"foundry/sdk/api"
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

// dummyKeys are what local servers tell their users to set. They are no secret, and
// taking them for one would spoil ordinary text.
var dummyKeys = []string{"lm-studio", "not-needed", "no-key-required", "sk-no-key-required", "placeholder", "anything"}

// newScrubber covers every secret and key, and is nil when there is none.
func (p *Project) newScrubber() *grant.Scrubber {
	values := map[string]string{}
	for _, name := range append(p.keyVariables(), "FOUNDRY_TOKEN", DatabaseVariable) {
		if value := strings.TrimSpace(p.Getenv(name)); !slices.Contains(dummyKeys, strings.ToLower(value)) {
			values[name] = value
		}
	}
	// A password as plain as the user's or the database's name would take that word out of every text.
	if url := p.databaseURL(); url != "" {
		if password := store.PasswordOf(url); strings.Count(url, password) <= 1 {
			values["FOUNDRY_DATABASE_PASSWORD"] = password
		}
	}
	for _, name := range p.allSecrets() {
		values[name], _ = p.Config.SecretValue(name, p.Getenv) // a missing one fails when its plugin is used
	}
	maps.DeleteFunc(values, func(_, value string) bool { return len(value) < grant.MinScrubbedBytes })
	if len(values) == 0 {
		return nil
	}
	return grant.NewScrubber(values)
}

func scrubContent(scrubber *grant.Scrubber, content []api.Content) []api.Content {
	content = slices.Clone(content)
	for i, c := range content {
		content[i].Text, content[i].JSON = scrubber.String(c.Text), scrubber.JSON(c.JSON)
	}
	return content
}
