package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"

	"foundry/host/internal/app"
	"foundry/host/internal/terminal"
)

func (c *cli) exportCommand() *cobra.Command {
	var file, carry string
	cmd := &cobra.Command{
		Use:   "export RUN",
		Short: "Write a run as a recording, to replay or to keep as a test",
		Long: "Write a run and its subagents as one JSON file, which foundry replay and foundry test read.\n" +
			"It holds no secret, but it holds the conversation and all that the plugins read.\n\n" +
			"A file in the project names its plugins' sources. Any other carries their modules.",
		Example:           "  foundry export last -o tests/refund.json",
		Args:              arguments(1, 1),
		ValidArgsFunction: c.completeRuns,
		RunE:              c.onStored(func(ctx context.Context, a *app.App, id string) error { return c.export(ctx, a, id, file, carry) }),
	}
	cmd.Flags().StringVarP(&file, "output", "o", "-", "write to this `FILE`; - is standard output")
	cmd.Flags().StringVar(&carry, "modules", app.CarryAuto, "`WHEN` the file carries the plugins' modules: auto, always or never")
	return cmd
}

func (c *cli) export(ctx context.Context, a *app.App, id, file, carry string) error {
	if !slices.Contains([]string{app.CarryAuto, app.CarryAlways, app.CarryNever}, carry) {
		return fmt.Errorf("--modules takes auto, always or never, not %.40q", carry)
	}
	r, err := findRun(ctx, a, id)
	if err != nil {
		return err
	}
	dir := ""
	if file != "-" {
		if dir, err = filepath.Abs(filepath.Dir(file)); err == nil {
			err = os.MkdirAll(dir, 0o777)
		}
		if err != nil {
			return fmt.Errorf("cannot write %s: %w", file, err)
		}
	}
	rec, err := a.Export(ctx, r, dir, carry)
	if err != nil {
		return err
	}
	data, err := rec.Encode()
	switch {
	case err != nil:
		return err
	case file == "-" && terminal.Is(c.stdout.file):
		fmt.Fprint(c.stdout, terminal.Text(string(data)))
	case file == "-":
		_, _ = c.stdout.Write(data) // main reports a failure
	default:
		if err := app.WriteFile(file, data); err != nil {
			return fmt.Errorf("cannot write %s: %w", file, err)
		}
		c.note("Wrote %s: %d steps in %d KiB%s.", file, len(rec.Run.Headings()), (len(data)+1023)>>10, label(len(rec.Modules) > 0, ", with the plugins' modules"))
	}
	c.note("It holds the conversation, and the files, settings, state and HTTP responses that were read. Look it over before you share it.")
	return nil
}
