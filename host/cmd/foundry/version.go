package main

import (
	"fmt"
	"runtime"

	"github.com/spf13/cobra"

	"foundry/host/internal/app"
	"foundry/sdk/api"
)

func (c *cli) versionCommand() *cobra.Command {
	return &cobra.Command{
		Use:               "version",
		Short:             "Print the version of Foundry and of its plugin ABI",
		Args:              arguments(0, 0),
		ValidArgsFunction: cobra.NoFileCompletions,
		Run: func(*cobra.Command, []string) {
			platform := runtime.GOOS + "/" + runtime.GOARCH
			if c.json {
				c.printJSON(map[string]any{"version": app.Version(), "abi": api.ABI, "go": runtime.Version(), "platform": platform})
			} else {
				fmt.Fprintf(c.stdout, "foundry %s (plugin ABI %d, %s, %s)\n", app.Version(), api.ABI, runtime.Version(), platform)
			}
		},
	}
}
