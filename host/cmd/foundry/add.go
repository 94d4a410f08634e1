package main

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"foundry/host/internal/app"
	"foundry/host/internal/config"
	"foundry/host/internal/terminal"
)

// addition is what add --json prints.
type addition struct {
	Key    string `json:"key"`
	Config string `json:"config"`
	// Changed is false if the config already listed this very module.
	Changed bool             `json:"changed"`
	Source  string           `json:"source"`
	SHA256  string           `json:"sha256"`
	Asked   []app.Permission `json:"asked"`
	Granted config.Grants    `json:"granted"`
}

func (c *cli) addCommand() *cobra.Command {
	var key string
	cmd := &cobra.Command{
		Use:   "add PLUGIN",
		Short: "Show what a plugin asks for, and list it in " + config.FileName,
		Long: "Show a plugin and the permissions that it asks for, and write its entry at the end of\n" +
			config.FileName + ", pinned by its hash. It is granted what the flags give and, on a terminal, what\n" +
			"you agree to. The rest is noted in comments.",
		Example: "  foundry add oci://ghcr.io/example/notes:1.2.0\n" +
			"  foundry add https://example.com/shop.wasm --allow-net api.example.com",
		Args: arguments(1, 1),
		RunE: func(cmd *cobra.Command, args []string) error { return c.add(cmd.Context(), args[0], key) },
	}
	cmd.Flags().StringVar(&key, "name", "", "list it under this `KEY` (default: from its file's name)")
	c.grantFlags(cmd)
	return cmd
}

func (c *cli) add(ctx context.Context, arg, key string) error {
	ctx, stop := interruptible(ctx)
	defer stop()
	c.launch.Plugins = []string{arg}
	project, err := c.project(c.launch)
	if err != nil {
		return err
	}
	defer project.Close()
	project.IgnorePins()
	pl, err := project.Load(ctx, arg)
	if err != nil {
		return err
	}
	entry, err := project.EntryFor(pl)
	if err != nil {
		return err
	}
	done := addition{
		Key: cmp.Or(key, project.Listing(pl), pl.Name), Config: cmp.Or(project.Config.Path, filepath.Join(project.Launch.Dir, config.FileName)),
		Source: entry.Source, SHA256: pl.Module.Record.Hash, Asked: app.Asked(pl.Module.Manifest),
	}
	if _, listed := project.Config.Plugins[done.Key]; listed || pl.Configured {
		return c.addAgain(project, pl, entry, done)
	}
	if !c.json {
		report := inspectionOf(project, pl)
		c.printManifest(report)
		c.printAsked(pl, report)
	}
	if err := c.settleGrants(ctx, project, pl); err != nil {
		return err
	}
	entry.Grants = project.Grants(pl)
	if err := config.AddPlugin(done.Config, done.Key, entry, notesFor(pl, entry)); err != nil {
		return err
	}
	if done.Changed, done.Granted = true, entry.Grants; c.json {
		c.printJSON(done)
		return nil
	}
	c.printGranted(entry.Grants)
	fmt.Fprintf(c.stdout, "\nAdded [plugins.%s] to %s. Try it with foundry run %[1]s.\n", done.Key, terminal.Text(done.Config))
	if len(project.Config.Agents) > 0 {
		fmt.Fprintf(c.stdout, "To give it to an agent, add %q to that agent's plugins.\n", done.Key)
	}
	return nil
}

// addAgain changes no entry that exists: its grants were given to the module that it pins.
func (c *cli) addAgain(project *app.Project, pl *app.Plugin, entry config.Plugin, done addition) error {
	if pl.Configured {
		done.Key = pl.ID
	}
	old, at := project.Config.Plugins[done.Key], []string{"plugins", done.Key}
	pins := config.Plugin{Source: entry.Source, SHA256: entry.SHA256}.Lines(filepath.Dir(done.Config))
	switch same := strings.EqualFold(old.SHA256, entry.SHA256) || pl.Configured && old.SHA256 == ""; {
	case !same || !pl.Configured && entry.SHA256 == "":
		return project.Config.Errorf(at, "%q is listed already, and is not pinned to this module; add this one under another --name, or see how it differs with foundry inspect %s --against %[1]s and then set:\n\n%[3]s",
			done.Key, app.ShellQuote(entry.Source), strings.Join(pins, "\n"))
	case c.launch.Payloads || c.launch.CallTimeout > 0 || len(slices.Concat(c.launch.Set, c.launch.AllowNet, c.launch.AllowRead, c.launch.AllowWrite, c.launch.Secrets)) > 0:
		return project.Config.Errorf(at, "%q is listed already, so the flags were not written; edit its entry", done.Key)
	case c.json:
		done.Granted = old.Grants
		c.printJSON(done)
	default:
		fmt.Fprintf(c.stdout, "%s already lists it, as [plugins.%s].\n", terminal.Text(done.Config), done.Key)
	}
	return nil
}

// settleGrants offers, on a terminal, each permission that no flag speaks of.
func (c *cli) settleGrants(ctx context.Context, project *app.Project, pl *app.Plugin) error {
	for _, p := range unanswered(project, pl) {
		if c.interactive() == nil || p.MetBy(project.Grants(pl)) {
			continue
		}
		fmt.Fprintln(c.stderr, c.paint(yellow, terminal.Line(fmt.Sprintf("It asks for %s.", p), 20_000)))
		dir, granted, err := c.askGrant(ctx, project, p)
		if err != nil {
			return terminal.ErrInterrupted
		}
		if p.Dir = dir; granted {
			project.Consent(pl, p.Grant())
		}
	}
	return nil
}

// notesFor says what an entry still lacks.
func notesFor(pl *app.Plugin, entry config.Plugin) []string {
	var notes []string
	for _, p := range app.Asked(pl.Module.Manifest) {
		if p.Dir = "FOLDER"; !p.MetBy(entry.Grants) {
			notes = append(notes, "Asked for, and not granted: "+strings.Join(config.Plugin{Grants: p.Grant()}.Lines(""), ""))
		}
	}
	for _, s := range pl.Module.Manifest.Settings {
		if s.Required && s.Default == "" && entry.Config[s.Name] == nil && pl.Entry.Config[s.Name] == nil {
			notes = append(notes, "Required: "+config.Plugin{Config: map[string]any{s.Name: "VALUE"}}.Lines("")[0])
		}
	}
	return notes
}
