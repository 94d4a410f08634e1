package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"foundry/host/internal/cache"
	"foundry/host/internal/terminal"
)

func (c *cli) buildCommand() *cobra.Command {
	var output string
	cmd := &cobra.Command{
		Use:   "build [DIR]",
		Short: "Build a source folder into a .wasm file",
		Long: "Build a source folder into the one file to share. The folder is in Go, Rust, C, AssemblyScript\n" +
			"or Zig, or has a build command in foundry.toml. DIR is the working folder unless given, and\n" +
			"may be a plugin's key. The file is written only if it loads as a plugin.",
		Example:           "  foundry build\n  foundry build ./agent -o agent.wasm",
		Args:              arguments(0, 1),
		ValidArgsFunction: c.completePlugins(),
		RunE:              func(cmd *cobra.Command, args []string) error { return c.build(cmd, append(args, ".")[0], output) },
	}
	cmd.Flags().StringVarP(&output, "output", "o", "", "write this `FILE` (default: NAME.wasm in the working folder)")
	return cmd
}

func (c *cli) build(cmd *cobra.Command, arg, output string) error {
	ctx, stop := interruptible(cmd.Context())
	defer stop()
	project, err := c.project(c.launch)
	if err != nil {
		return err
	}
	defer project.Close()
	pl, err := project.Rebuild(ctx, arg)
	if err != nil {
		return err
	}
	if info, err := os.Stat(output); err == nil && info.IsDir() || output != "" && os.IsPathSeparator(output[len(output)-1]) {
		output = filepath.Join(output, pl.Name+".wasm")
	}
	output = cmp.Or(output, pl.Name+".wasm")
	module := pl.Module.Record
	if err := writeModule(output, module.Body); err != nil {
		return fmt.Errorf("cannot write %s: %w", output, err)
	}
	if c.json {
		c.printJSON(map[string]any{"file": output, "bytes": len(module.Body), "sha256": module.Hash})
	} else {
		fmt.Fprintf(c.stdout, "%s  %d KiB  sha256 %s\n", terminal.Line(output, 4096), (len(module.Body)+1023)>>10, module.Hash)
	}
	return nil
}

// writeModule replaces a file at once, so that a server that watches it never loads half.
func writeModule(path string, module []byte) error {
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return os.WriteFile(path, module, 0o600) // a device or a pipe, which must not be replaced
	} else if err == nil && info.Size() > 0 && filepath.Ext(path) != ".wasm" {
		return errors.New("it exists, and its name does not end in .wasm; remove it, or choose another")
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return err
	}
	if err := cache.WriteFile(path, module); err != nil {
		return err
	}
	return os.Chmod(path, 0o644)
}
