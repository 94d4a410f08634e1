package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"foundry/host/internal/store"
	"foundry/host/internal/terminal"
)

func (c *cli) migrateCommand() *cobra.Command {
	var url string
	cmd := &cobra.Command{
		Use:   "migrate --to URL",
		Short: "Copy the journal from SQLite into PostgreSQL",
		Long: "Copy the whole journal from the data folder into an empty PostgreSQL database. Stop the server first.\n" +
			"Either all of it arrives or none does, and the data folder stays as it is.\n" +
			"To keep the password off the command line, leave it out of the URL and set PGPASSWORD.",
		Example: "  foundry migrate --to postgres://foundry@db.internal/foundry",
		Args:    arguments(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			if url == "" {
				return errors.New("name the database, as --to postgres://USER@HOST/DATABASE")
			}
			ctx, stop := interruptible(cmd.Context())
			defer stop()
			return c.migrate(ctx, url)
		},
	}
	cmd.Flags().StringVar(&url, "to", "", "copy into the database at this `URL`")
	return cmd
}

// leftOnDisk is what a data folder may hold besides the journal.
var leftOnDisk = []struct{ path, what string }{
	{"workspaces", "the files of scripts and sandboxes. Keep the folder as a node's, or share it"},
	{"browser/profiles", "browser profiles. Copy them to each node that needs them"},
	{"token", "the root token. To keep it, set FOUNDRY_TOKEN to it on every node"},
}

func (c *cli) migrate(ctx context.Context, url string) error {
	project, err := c.project(c.launch)
	if err != nil {
		return err
	}
	var total int64
	moved, err := store.Move(ctx, project.DataDir, url, func(table string, rows int64) {
		if total += rows; rows > 0 {
			c.note("%10d  %s", rows, table)
		}
	})
	switch {
	case errors.Is(err, store.ErrCannotMove):
		return err
	case err != nil && ctx.Err() != nil:
		return &exit{exitInterrupted, err}
	case err != nil:
		return &exit{exitFailed, err}
	}

	journal := filepath.Join(project.DataDir, store.FileName)
	left := []string{journal}
	text := fmt.Sprintf("Copied and verified %d rows in %s.\nSet FOUNDRY_DATABASE_URL to that database, and start the servers.\n\nThese stay on this disk:\n"+
		"  %s: the old journal. Start no server on it, or its runs and schedules will happen twice.", total, moved.To, journal)
	for _, item := range leftOnDisk {
		path := filepath.Join(project.DataDir, filepath.FromSlash(item.path))
		if _, err := os.Stat(path); err == nil {
			left, text = append(left, path), fmt.Sprintf("%s\n  %s: %s.", text, path, item.what)
		}
	}
	if c.json {
		c.printJSON(struct {
			store.Moved
			LeftOnDisk []string `json:"leftOnDisk"`
		}{moved, left})
		return nil
	}
	fmt.Fprintln(c.stdout, terminal.Text(text))
	return nil
}
