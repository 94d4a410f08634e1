package main

import (
	"github.com/spf13/cobra"

	"foundry/host/internal/config"
	"foundry/host/internal/store"
)

func (c *cli) backupCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "backup FILE",
		Short: "Copy the journal to a file, also while it is in use",
		Long: "Copy the journal to a new file, also while it is in use.\n" +
			"To restore it, put the file into an empty data folder as " + store.FileName + ".",
		Args: arguments(1, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			a, err := c.journal(cmd.Context())
			if err != nil {
				return err
			}
			defer a.Close()
			if err := a.Store.Backup(cmd.Context(), config.Abs(a.Launch.Dir, args[0])); err != nil {
				return &exit{exitFailed, err}
			}
			c.note("Wrote %s.", args[0])
			return nil
		},
	}
}
