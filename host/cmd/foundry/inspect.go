package main

import (
	"cmp"
	"context"
	"fmt"
	"slices"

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

// inspectMCP lists the tools of a server of the config, under the names that its lists take.
func (c *cli) inspectMCP(ctx context.Context, project *app.Project, key string) error {
	server, err := project.DescribeMCP(ctx, key)
	if err != nil {
		return err
	}
	if c.json {
		c.printJSON(server)
		return nil
	}
	fmt.Fprintf(c.stdout, "%s: an MCP server, which is not sandboxed\n%-6s  %s\nprefix  %s\n", key, server.Transport, terminal.Line(server.Target, 4096), server.Prefix)
	c.heading("Tools", len(server.Tools))
	for _, t := range server.Tools {
		c.item(t.Name+"("+parameters(t.InputSchema)+") ["+t.Treatment+"]", t.Description)
	}
	return nil
}
