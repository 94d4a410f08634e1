package main

import (
	"fmt"
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"

	"foundry/sdk/api"
)

func version() string {
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" && info.Main.Version != "(devel)" {
		return info.Main.Version
	}
	return "devel"
}

func (c *cli) versionCommand() *cobra.Command {
	return &cobra.Command{
		Use:               "version",
		Short:             "Print the version of Foundry and of its plugin ABI",
		Args:              arguments(0, 0),
		ValidArgsFunction: cobra.NoFileCompletions,
		Run: func(*cobra.Command, []string) {
			platform := runtime.GOOS + "/" + runtime.GOARCH
			if c.json {
				c.printJSON(map[string]any{"version": version(), "abi": api.ABI, "go": runtime.Version(), "platform": platform})
			} else {
				fmt.Fprintf(c.stdout, "foundry %s (plugin ABI %d, %s, %s)\n", version(), api.ABI, runtime.Version(), platform)
			}
		},
	}
}
