package plugin

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"foundry/host/internal/grant"
	"foundry/host/internal/schema"
	"foundry/host/internal/skill"
	"foundry/host/internal/suggest"
	"foundry/internal/rules"
	"foundry/sdk/api"
)

// maxParts bounds each list of a manifest.
const maxParts = 1000

var partName = regexp.MustCompile(`^[A-Za-z0-9_][A-Za-z0-9_.-]{0,127}$`)

// checkManifest returns the first thing that is wrong with a manifest.
func checkManifest(m api.Manifest) error {
	tools, toolErr := names("tool", m.Tools, func(t api.Tool) string { return t.Name })
	providers, providerErr := names("context provider", m.ContextProviders, func(p api.ContextProvider) string { return p.Name })
	subscribers, subscriberErr := names("subscriber", m.Subscribers, func(s api.Subscriber) string { return s.Name })
	agents, agentErr := names("agent", m.Agents, func(a api.Agent) string { return a.Name })
	_, settingErr := names("setting", m.Settings, func(s api.Setting) string { return s.Name })
	_, secretErr := names("secret", m.Permissions.Secrets, func(s api.SecretPermission) string { return s.Name })
	hooks, hookErr := names("hook", m.Hooks, func(h api.Hook) string { return h.Name })
	skills, skillErr := names("skill", m.Skills, func(s api.Skill) string { return s.Name })
	policies, policyErr := names("policy", m.Policies, func(p api.Policy) string { return p.Name })
	webhooks, webhookErr := names("webhook", m.Webhooks, func(h api.Handler) string { return h.Name })
	deliveries, deliveryErr := names("delivery", m.Deliveries, func(h api.Handler) string { return h.Name })
	if err := cmp.Or(toolErr, providerErr, subscriberErr, agentErr, settingErr, secretErr, hookErr, skillErr, policyErr, webhookErr, deliveryErr, checkSkills(m.Skills, hooks)); err != nil {
		return err
	}
	if len(tools)+len(providers)+len(subscribers)+len(agents)+len(hooks)+len(skills)+len(policies)+len(webhooks)+len(deliveries) == 0 {
		return errors.New("it lists nothing; in Go, call sdk.Register from init, since main never runs")
	}
	for _, a := range m.Agents {
		if err := cmp.Or(listed("tool", a.Tools, tools), listed("context provider", a.ContextProviders, providers), listed("subscriber", a.Subscribers, subscribers),
			listed("hook", a.Hooks, hooks), listed("skill", a.Skills, skills), listed("subagent", a.Subagents, agents)); err != nil {
			return fmt.Errorf("agent %q %w", a.Name, err)
		}
		if err := checkGuidance(a.Guidance); err != nil {
			return fmt.Errorf("the guidance of agent %q is not valid: %w", a.Name, err)
		}
		if len(a.OutputSchema) == 0 {
			continue
		}
		if _, err := schema.Compile(a.OutputSchema); err != nil {
			return fmt.Errorf("the output schema of agent %q is not valid (%w); make it a JSON Schema for an object", a.Name, err)
		}
	}
	for _, t := range m.Tools {
		if len(t.InputSchema) == 0 {
			continue
		}
		if _, err := schema.Compile(t.InputSchema); err != nil {
			return fmt.Errorf("the input schema of tool %q is not valid (%w); make it a JSON Schema for an object", t.Name, err)
		}
	}
	return checkPermissions(m.Permissions)
}

func names[T any](kind string, parts []T, name func(T) string) ([]string, error) {
	if len(parts) > maxParts {
		return nil, fmt.Errorf("it has more than %d of the kind %q; split the plugin", maxParts, kind)
	}
	var all []string
	for _, part := range parts {
		switch n := name(part); {
		case !partName.MatchString(n):
			return nil, fmt.Errorf("the %s name %.60q is not valid; use 1 to 128 letters, digits, dots, dashes and underscores", kind, n)
		case slices.Contains(all, n):
			return nil, fmt.Errorf("the %s name %q is used twice; rename one", kind, n)
		default:
			all = append(all, n)
		}
	}
	return all, nil
}

func listed(kind string, wanted, all []string) error {
	if len(wanted) > maxParts {
		return fmt.Errorf("names more than %d of the kind %q", maxParts, kind)
	}
	for _, name := range wanted {
		if !slices.Contains(all, name) {
			return fmt.Errorf("names the %s %.60q, which is not listed; %s", kind, name, suggest.Hint(name, all))
		}
	}
	return nil
}

func checkGuidance(g *api.Guidance) error {
	if g == nil {
		return nil
	}
	return rules.Check(g, func(raw json.RawMessage) error {
		_, err := schema.CompileValue(raw)
		return err
	})
}

func checkSkills(skills []api.Skill, hooks []string) error {
	for _, s := range skills {
		switch {
		case slices.Contains(hooks, s.Name):
			return fmt.Errorf("/%s would call both a hook and a skill; rename one", s.Name)
		case strings.TrimSpace(s.Instructions) == "" || len(s.Instructions) > skill.MaxBytes:
			return fmt.Errorf("the skill %q needs instructions, of at most %d KiB", s.Name, skill.MaxBytes>>10)
		}
	}
	return nil
}

func checkPermissions(p api.Permissions) error {
	var rules []string
	for _, net := range p.Net {
		rules = append(rules, net.Rule)
	}
	for _, secret := range p.Secrets {
		rules = append(rules, secret.Hosts...)
	}
	if len(rules)+len(p.Files) > maxParts {
		return fmt.Errorf("it asks for more than %d hosts and folders; use wildcards", maxParts)
	}
	for _, rule := range rules {
		if _, err := grant.ParseRule(rule); err != nil {
			return err
		}
	}
	for _, file := range p.Files {
		if !path.IsAbs(file.Path) || path.Clean(file.Path) != file.Path || len(file.Path) > 256 {
			return fmt.Errorf("the folder %.60q that it asks for is not a clean, absolute path; use one such as /data", file.Path)
		}
	}
	return nil
}
