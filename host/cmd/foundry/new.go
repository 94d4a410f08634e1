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
			"The folder may exist, but no file in it is replaced: a README.md stays, and a .gitignore is added to.",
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
	if arg == "" {
		return errors.New("the folder's name is empty; give one, or . for the working folder")
	}
	dir, err := filepath.Abs(arg)
	if err != nil {
		return err
	}
	name := bundle.ProjectName(filepath.Base(dir))
	files, err := bundle.Project(language, name)
	if err != nil {
		return err
	}
	build.StandApart(dir, files)
	if err := checkVacant(dir, files); err != nil {
		return err
	}
	if err := c.keepExisting(dir, files); err != nil {
		return fmt.Errorf("cannot write the project: %w", err)
	}
	if err := build.WriteFiles(dir, files); err != nil {
		return fmt.Errorf("cannot write the project: %w", err)
	}
	if c.json {
		c.printJSON(map[string]any{"name": name, "dir": dir, "files": slices.Sorted(maps.Keys(files))})
	} else {
		fmt.Fprintf(c.stdout, "Wrote the agent %s. To run it:\n\n", name)
		if strings.HasPrefix(arg, "-") {
			arg = "./" + arg
		}
		if filepath.Clean(arg) != "." {
			fmt.Fprintf(c.stdout, "  cd %s\n", terminal.Text(app.ShellQuote(arg)))
		}
		fmt.Fprintln(c.stdout, `  foundry run -p "add a=2 b=3"`)
	}
	if t := build.ToolchainOf(cmd.Context(), build.Source{Dir: dir}); t.Problem != "" {
		c.note("Building it %s", t.Problem)
	}
	return nil
}

// A new repository often has these two files, and no others.
const (
	readmeFile = "README.md"
	ignoreFile = ".gitignore"
)

// keepExisting takes those two out of the files if the folder has them. Its .gitignore
// gets the lines that it lacks, since they keep .env and the journal out of the repository.
func (c *cli) keepExisting(dir string, files bundle.Files) error {
	if _, err := os.Lstat(filepath.Join(dir, readmeFile)); err == nil {
		delete(files, readmeFile)
		c.note("Keeping the %s that is there.", readmeFile)
	}
	path := filepath.Join(dir, ignoreFile)
	old, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	present := strings.Split(strings.ReplaceAll(string(old), "\r", ""), "\n")
	missing := slices.DeleteFunc(strings.Fields(string(files[ignoreFile])), func(line string) bool { return slices.Contains(present, line) })
	if delete(files, ignoreFile); len(missing) == 0 {
		return nil
	}
	c.note("Adding %s to %s.", strings.Join(missing, ", "), ignoreFile)
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND, 0)
	if err != nil {
		return err
	}
	_, err = file.WriteString("\n" + strings.Join(missing, "\n") + "\n")
	return errors.Join(err, file.Close())
}

// checkVacant refuses a folder that has any other of the project's files or folders already.
func checkVacant(dir string, files bundle.Files) error {
	if info, err := os.Stat(dir); err == nil && !info.IsDir() {
		return fmt.Errorf("%s is a file; choose another name", dir)
	} else if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("cannot write the project: %w", err)
	}
	var taken []string
	for file := range files {
		top, _, _ := strings.Cut(file, "/")
		info, err := os.Lstat(filepath.Join(dir, top))
		if err == nil && !slices.Contains(taken, top) && top != readmeFile && (top != ignoreFile || !info.Mode().IsRegular()) {
			taken = append(taken, top)
		}
	}
	if slices.Sort(taken); len(taken) > 0 {
		return fmt.Errorf("%s already has %s, so nothing was written; choose a new folder", dir, strings.Join(taken, ", "))
	}
	return nil
}
