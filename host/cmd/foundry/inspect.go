package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"foundry/host/internal/app"
	"foundry/host/internal/config"
	"foundry/host/internal/plugin"
	"foundry/host/internal/terminal"
	"foundry/sdk/api"
)

// inspection is what inspect --json prints.
type inspection struct {
	Source   string        `json:"source"`
	SHA256   string        `json:"sha256"`
	Bytes    int           `json:"bytes"`
	Format   string        `json:"format"`
	Manifest api.Manifest  `json:"manifest"`
	Granted  config.Grants `json:"granted"`
	Against  *comparison   `json:"against,omitempty"`
}

// comparison is how a plugin differs from another build.
type comparison struct {
	SHA256  string           `json:"sha256"`
	Added   []app.Permission `json:"added"`
	Removed []app.Permission `json:"removed"`
	// Tools describes each tool that is new, gone, or marked differently.
	Tools []string `json:"tools"`
}

func (c *cli) inspectCommand() *cobra.Command {
	var against string
	cmd := &cobra.Command{
		Use:               "inspect PLUGIN",
		Short:             "Show what a plugin holds and what it asks for",
		Long:              "Show a plugin's manifest, the permissions that it asks for, and its hash.\nThe plugin is granted nothing while it describes itself.\n\nA key under [mcp] lists that server's tools.",
		Example:           "  foundry inspect plugin.wasm\n  foundry inspect new.wasm --against old.wasm",
		Args:              arguments(1, 1),
		ValidArgsFunction: c.completePlugins(),
		RunE:              func(cmd *cobra.Command, args []string) error { return c.inspect(cmd, args[0], against) },
	}
	cmd.Flags().StringVar(&against, "against", "", "show how the permissions differ from those of this `PLUGIN`")
	return cmd
}

func (c *cli) inspect(cmd *cobra.Command, arg, against string) error {
	ctx, stop := interruptible(cmd.Context())
	defer stop()
	project, err := c.project(c.launch)
	if err != nil {
		return err
	}
	defer project.Close()
	if _, ok := project.Config.MCP[arg]; ok && against == "" {
		return c.inspectMCP(ctx, project, arg)
	}
	project.IgnorePins()
	pl, err := project.Load(ctx, arg)
	if err != nil {
		return err
	}
	m, report := pl.Module, inspectionOf(project, pl)
	if err := pl.CheckPin(m.Record.Hash); err != nil {
		c.note("Plugin %s will not run: %v.", pl.Name, err)
	}
	if against != "" {
		old, err := project.Load(ctx, against)
		if err != nil {
			return err
		}
		report.Against = compare(m, old.Module)
	}
	switch {
	case c.json:
		c.printJSON(report)
	case against != "":
		c.printComparison(report)
	default:
		c.printManifest(report)
		c.printAsked(pl, report)
		c.printGranted(report.Granted)
	}
	return nil
}

func inspectionOf(project *app.Project, pl *app.Plugin) inspection {
	m := pl.Module
	return inspection{
		Source: cmp.Or(pl.Pinned, pl.Entry.Source), SHA256: m.Record.Hash, Bytes: len(m.Record.Body),
		Format: m.Format, Manifest: m.Manifest, Granted: project.Grants(pl),
	}
}

func compare(now, old *plugin.Module) *comparison {
	asked, before := app.Asked(now.Manifest), app.Asked(old.Manifest)
	c := &comparison{SHA256: old.Record.Hash, Added: app.Wider(asked, before), Removed: app.Wider(before, asked), Tools: []string{}}
	only := func(sign string, these, those []api.Tool) {
		for _, t := range these {
			if !slices.ContainsFunc(those, func(u api.Tool) bool { return t.Name == u.Name && marks(t) == marks(u) }) {
				c.Tools = append(c.Tools, sign+" "+t.Name+marks(t))
			}
		}
	}
	only("+", now.Manifest.Tools, old.Manifest.Tools)
	only("-", old.Manifest.Tools, now.Manifest.Tools)
	return c
}

// item prints one line of a list, and under it what the plugin says of the item.
func (c *cli) item(line string, details ...string) {
	fmt.Fprintln(c.stdout, "  "+terminal.Line(line, 20_000))
	for _, detail := range details {
		if detail != "" {
			fmt.Fprintln(c.stdout, "      "+terminal.Line(detail, 400))
		}
	}
}

func (c *cli) heading(title string, items int) {
	if items > 0 {
		fmt.Fprintf(c.stdout, "\n%s\n", title)
	}
}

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

func label(when bool, text string) string {
	if when {
		return text
	}
	return ""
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
