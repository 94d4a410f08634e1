package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"strings"

	"foundry/host/internal/app"
	"foundry/host/internal/config"
	"foundry/host/internal/terminal"
)

// offerGrants shows what a plugin asks for and the user has said nothing about.
// On a terminal it offers to grant each for this launch.
func (c *cli) offerGrants(ctx context.Context, project *app.Project, pl *app.Plugin) error {
	for _, p := range app.Asked(pl.Module.Manifest) {
		// The flags and the config count as answers, and an earlier prompt does not.
		if p.Answered(project.StandingGrants(pl)) || p.MetBy(project.Grants(pl)) {
			continue
		}
		ask := fmt.Sprintf("Plugin %s asks for %s.", pl.Name, p)
		if c.interactive() == nil {
			c.note("%s It is not granted; to grant it, add %s.", terminal.Line(ask, 500), terminal.Line(pl.HowToGrant(p), 1000))
			continue
		}
		fmt.Fprintln(c.stderr, c.paint(yellow, terminal.Line(ask, 20_000)))
		if p.Reason != "" {
			fmt.Fprintf(c.stderr, "  Its reason: %s\n", terminal.Line(p.Reason, 300))
		}
		dir, granted, err := c.askGrant(ctx, project, p)
		if err != nil {
			return terminal.ErrInterrupted
		}
		if granted {
			project.Consent(pl, p.Grant(dir))
			c.note("  Granted for now. Next time, add %s.", strings.ReplaceAll(pl.HowToGrant(p), "DIR", cmp.Or(dir, "DIR")))
		}
	}
	return nil
}

func (c *cli) askGrant(ctx context.Context, project *app.Project, p app.Permission) (dir string, granted bool, err error) {
	answer, err := c.interactive().Answer(ctx, "  Grant it? [y/N] ")
	granted = strings.EqualFold(answer, "y") || strings.EqualFold(answer, "yes")
	for err == nil && granted && (p.Kind == app.PermissionRead || p.Kind == app.PermissionWrite) {
		answer, err = c.interactive().Answer(ctx, fmt.Sprintf("  Which folder? [%s] ", terminal.Text(project.Launch.Dir)))
		dir = config.Abs(project.Launch.Dir, answer)
		if info, statErr := os.Stat(dir); statErr == nil && info.IsDir() {
			break
		}
		c.note("  %s is not a folder.", dir)
	}
	return dir, granted, err
}
