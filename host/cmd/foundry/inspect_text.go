package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"foundry/host/internal/app"
	"foundry/host/internal/config"
	"foundry/host/internal/plugin"
	"foundry/host/internal/terminal"
	"foundry/internal/rules"
	"foundry/sdk/api"
)

func (c *cli) printComparison(report inspection) {
	diff := report.Against
	fmt.Fprintf(c.stdout, "sha256   %s\nagainst  %s\n\nPermissions\n", report.SHA256, diff.SHA256)
	for _, p := range diff.Added {
		c.item("+ "+p.String(), p.Reason)
	}
	for _, p := range diff.Removed {
		c.item("- " + p.String())
	}
	if len(diff.Added)+len(diff.Removed) == 0 {
		c.item("unchanged")
	}
	c.heading("Tools", len(diff.Tools))
	for _, line := range diff.Tools {
		c.item(line)
	}
}

func (c *cli) printManifest(report inspection) {
	m := report.Manifest
	if title := strings.TrimSpace(m.Name + " " + m.Version); title+m.Description != "" {
		fmt.Fprintln(c.stdout, terminal.Line(strings.Trim(title+": "+m.Description, ": "), 400))
	}
	format := report.Format
	if format == plugin.FormatNative {
		format = fmt.Sprintf("Foundry ABI %d", m.ABI)
	}
	fmt.Fprintf(c.stdout, "source  %s\nmodule  %s, %d KiB\nsha256  %s\n", terminal.Line(report.Source, 4096), format, (report.Bytes+1023)>>10, report.SHA256)
	c.heading("Agents", len(m.Agents))
	for _, a := range m.Agents {
		c.item(a.Name+label(a.Assemble, " [assembled for each run]"), a.Description, label(a.Prompt != "", "prompt: "+a.Prompt), label(len(a.Tools) > 0, "tools: "+strings.Join(a.Tools, ", ")),
			label(len(a.Subagents) > 0, "subagents: "+strings.Join(a.Subagents, ", ")), label(len(a.OutputSchema) > 0, "answers with JSON: "+parameters(a.OutputSchema)))
	}
	c.printGuidance(m)
	c.heading("Tools", len(m.Tools))
	for _, t := range m.Tools {
		c.item(t.Name+"("+parameters(t.InputSchema)+")"+marks(t), t.Description)
	}
	c.heading("Context providers", len(m.ContextProviders))
	for _, p := range m.ContextProviders {
		c.item(p.Name+label(p.Required, " [required]"), p.Description)
	}
	c.heading("Subscribers", len(m.Subscribers))
	for _, s := range m.Subscribers {
		c.item(s.Name+" on "+strings.Join(s.Events, ", ")+label(len(s.Events) == 0, "every event"), s.Description)
	}
	c.heading("Hooks and skills", len(m.Hooks)+len(m.Skills))
	for _, h := range m.Hooks {
		c.item("/"+h.Name+" [hook]", h.Description)
	}
	for _, s := range m.Skills {
		c.item("/"+s.Name+" [skill]", s.Description)
	}
	c.heading("Policies, which rule on every tool call", len(m.Policies))
	for _, p := range m.Policies {
		c.item(p.Name, p.Description)
	}
	c.heading("Webhooks and deliveries, where foundry.toml names them", len(m.Webhooks)+len(m.Deliveries))
	for _, h := range m.Webhooks {
		c.item(h.Name+" [webhook]", h.Description)
	}
	for _, h := range m.Deliveries {
		c.item(h.Name+" [delivery]", h.Description)
	}
	c.heading("Settings", len(m.Settings))
	for _, s := range m.Settings {
		c.item(s.Name+label(s.Required, " [required]")+label(s.Default != "", fmt.Sprintf(" = %q", s.Default)), s.Description)
	}
}

// printGuidance lists the goals, facts and forms of each agent that has some.
func (c *cli) printGuidance(m api.Manifest) {
	for _, a := range m.Agents {
		g := a.Guidance
		if g == nil {
			continue
		}
		c.heading(fmt.Sprintf("Guidance of %s, for each %s%s", a.Name, cmp.Or(g.Scope, api.ScopeConversation), label(g.Sharing != "", ", which other plugins may "+string(g.Sharing))), 1)
		for _, p := range g.Programs {
			var goals []string
			for _, goal := range p.Goals {
				goals = append(goals, fmt.Sprintf("%s: %s", goal.Key, joined(goal.Items, func(item api.GoalItem) string { return item.Key })))
			}
			c.item("goals "+p.Name+label(p.Revisable, " [the model may revise them]"), goals...)
		}
		if g.Facts {
			c.item("facts" + label(g.Preparer != nil, " [with a preparer, which makes model requests of its own]"))
		}
		for _, f := range g.Forms {
			details := []string{f.Description}
			for _, step := range f.Steps {
				details = append(details, fmt.Sprintf("%s: %s", step.ID, joined(step.Fields, func(field api.FormField) string { return field.ID + label(field.Optional, "?") })))
			}
			c.item(fmt.Sprintf("form %s, version %d", f.Name, f.Version), details...)
		}
		c.item("tools " + joined(rules.Tools(g), func(t api.Tool) string { return t.Name }))
	}
}

func (c *cli) printAsked(pl *app.Plugin, report inspection) {
	asked := app.Asked(report.Manifest)
	c.heading("Permissions asked for", 1)
	for _, p := range asked {
		c.item(p.String(), p.Reason, label(!p.MetBy(report.Granted), "to grant: "+pl.HowToGrant(p)))
	}
	if len(asked) == 0 {
		c.item("none" + label(report.Format != plugin.FormatNative, " (this format cannot ask; a refusal will name the grant that it needs)"))
	}
}

func (c *cli) printGranted(grants config.Grants) {
	granted := app.Granted(grants)
	c.heading("Permissions granted", 1)
	for _, line := range granted {
		c.item(line)
	}
	if len(granted) == 0 {
		c.item("none: no network, no files, no secrets")
	}
}

func marks(t api.Tool) string {
	return label(t.ReadOnly, " [read-only]") + label(t.Idempotent, " [idempotent]") +
		label(t.NeedsApproval, " [needs approval]") + label(t.ApprovalCheck && !t.NeedsApproval, " [may need approval]")
}

// parameters lists a schema's properties, the required ones first and the rest with a ?.
func parameters(schema json.RawMessage) string {
	var s struct {
		Properties map[string]json.RawMessage
		Required   []string
	}
	_ = json.Unmarshal(schema, &s) // what cannot be read is left out
	names := slices.Clone(s.Required)
	for _, name := range slices.Sorted(maps.Keys(s.Properties)) {
		if !slices.Contains(s.Required, name) {
			names = append(names, name+"?")
		}
	}
	return strings.Join(names, ", ")
}
