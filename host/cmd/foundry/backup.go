package main

import (
	"context"

	"github.com/spf13/cobra"

	"foundry/host/internal/app"
	"foundry/host/internal/config"
	"foundry/host/internal/store"
)

func (c *cli) backupCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "backup FILE",
		Short: "Copy the journal to a file, also while it is in use",
		Long: "Copy the journal to a new file, also while it is in use.\n" +
			"To restore it, put the file into an empty data folder as " + store.FileName + ".\n" +
			"For a journal in PostgreSQL, use pg_dump and pg_restore.",
		Args: arguments(1, 1),
		RunE: c.onStored(func(ctx context.Context, a *app.App, file string) error {
			if err := a.Store.Backup(ctx, config.Abs(a.Launch.Dir, file)); err != nil {
				return &exit{exitFailed, err}
			}
			c.note("Wrote %s.", file)
			return nil
		}),
	}
}
