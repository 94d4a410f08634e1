package main

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"foundry/host/internal/app"
	"foundry/host/internal/build"
	"foundry/host/internal/bundle"
	"foundry/host/internal/terminal"
)

func (c *cli) newCommand() *cobra.Command {
	var language string
	cmd := &cobra.Command{
		Use:   "new DIR",
		Short: "Start an agent in a new folder",
		Long: "Write a working agent with one tool, a test, a foundry.toml, a README and a copy of the SDK.\n" +
			"The folder may exist, but no file in it is replaced.",
		Example:           "  foundry new hello\n  foundry new hello --lang rust",
		Args:              arguments(1, 1),
		ValidArgsFunction: cobra.FixedCompletions(nil, cobra.ShellCompDirectiveFilterDirs),
		RunE:              func(cmd *cobra.Command, args []string) error { return c.create(cmd, args[0], language) },
	}
	cmd.Flags().StringVar(&language, "lang", "go", "write it in this `LANGUAGE`: "+strings.Join(bundle.Languages, ", "))
	_ = cmd.RegisterFlagCompletionFunc("lang", cobra.FixedCompletions(bundle.Languages, cobra.ShellCompDirectiveNoFileComp))
	return cmd
}

func (c *cli) create(cmd *cobra.Command, arg, language string) error {
	dir, err := filepath.Abs(arg)
	if err != nil {
		return err
	}
	name := bundle.ProjectName(filepath.Base(dir))
	files, err := bundle.Project(language, name)
	if err != nil {
		return err
	}
	if err := checkVacant(dir, files); err != nil {
		return err
	}
	if err := build.WriteFiles(dir, files); err != nil {
		return fmt.Errorf("cannot write the project: %w", err)
	}
	if c.json {
		c.printJSON(map[string]any{"name": name, "dir": dir, "files": slices.Sorted(maps.Keys(files))})
	} else {
		fmt.Fprintf(c.stdout, "Wrote the agent %s. To run it:\n\n", name)
		if arg != "." {
			fmt.Fprintf(c.stdout, "  cd %s\n", terminal.Text(app.ShellQuote(arg)))
		}
		fmt.Fprintln(c.stdout, `  foundry run -p "add a=2 b=3"`)
	}
	if t := build.ToolchainOf(cmd.Context(), build.Source{Dir: dir}); t.Problem != "" {
		c.note("Building it %s", t.Problem)
	}
	return nil
}

// checkVacant refuses a folder that has any of the project's files or folders already.
func checkVacant(dir string, files bundle.Files) error {
	if info, err := os.Stat(dir); err == nil && !info.IsDir() {
		return fmt.Errorf("%s is a file; choose another name", dir)
	} else if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("cannot write the project: %w", err)
	}
	var taken []string
	for file := range files {
		top, _, _ := strings.Cut(file, "/")
		if _, err := os.Lstat(filepath.Join(dir, top)); err == nil && !slices.Contains(taken, top) {
			taken = append(taken, top)
		}
	}
	if slices.Sort(taken); len(taken) > 0 {
		return fmt.Errorf("%s already has %s, so nothing was written; choose a new folder", dir, strings.Join(taken, ", "))
	}
	return nil
}
