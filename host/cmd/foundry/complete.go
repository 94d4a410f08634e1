package main

import (
	"context"
	"maps"
	"slices"

	"github.com/spf13/cobra"

	"foundry/host/internal/config"
	"foundry/host/internal/store"
	"foundry/host/internal/terminal"
)

// completeKeys offers the keys of one table of the config.
func completeKeys[V any](c *cli, table func(*config.File) map[string]V, directive cobra.ShellCompDirective) cobra.CompletionFunc {
	return func(*cobra.Command, []string, string) ([]cobra.Completion, cobra.ShellCompDirective) {
		project, err := c.project(c.launch)
		if err != nil {
			return nil, directive
		}
		return slices.Sorted(maps.Keys(table(project.Config))), directive
	}
}

// completePlugins offers the configured plugins that begin as typed, and else files.
func (c *cli) completePlugins() cobra.CompletionFunc {
	return completeKeys(c, func(f *config.File) map[string]config.Plugin { return f.Plugins }, cobra.ShellCompDirectiveDefault)
}

// completeRuns offers the ids of recent runs.
func (c *cli) completeRuns(_ *cobra.Command, args []string, typed string) (ids []cobra.Completion, _ cobra.ShellCompDirective) {
	a, err := c.journal(context.Background())
	if err != nil {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	defer a.Close()
	if runs, err := a.Store.Runs(context.Background(), store.RunQuery{IDPrefix: typed, Limit: 20}); err == nil && len(args) == 0 {
		for _, r := range runs {
			ids = append(ids, cobra.CompletionWithDesc(r.ID, string(r.Status)+": "+terminal.Line(r.Message, 50)))
		}
	}
	return ids, cobra.ShellCompDirectiveNoFileComp | cobra.ShellCompDirectiveKeepOrder
}
