package main

import (
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"foundry/host/internal/bundle"
	"foundry/host/internal/suggest"
)

func (c *cli) schemaCommand() *cobra.Command {
	return &cobra.Command{
		Use:       "schema abi|config",
		Short:     "Print the JSON Schema of the plugin ABI, or of foundry.toml",
		Example:   "  foundry schema config > foundry.schema.json",
		Args:      arguments(1, 1),
		ValidArgs: bundle.Schemas,
		RunE: func(_ *cobra.Command, args []string) error {
			if !slices.Contains(bundle.Schemas, args[0]) {
				return fmt.Errorf("there is no schema %.40q; %s", args[0], suggest.Hint(args[0], bundle.Schemas))
			}
			schema, err := bundle.Schema(args[0])
			_, _ = c.stdout.Write(schema) // main reports a failed write
			return err
		},
	}
}
