package main

import (
	"cmp"
	"fmt"
	"strings"

	"foundry/internal/rules"
	"foundry/sdk/api"
)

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

func joined[T any](items []T, name func(T) string) string {
	names := make([]string, len(items))
	for i, item := range items {
		names[i] = name(item)
	}
	return strings.Join(names, ", ")
}
