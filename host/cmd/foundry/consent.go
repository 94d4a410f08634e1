package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"foundry/host/internal/app"
	"foundry/host/internal/config"
	"foundry/host/internal/terminal"
)

// unanswered lists what a plugin asks for and the user has said nothing about.
func unanswered(project *app.Project, pl *app.Plugin) []app.Permission {
	given := project.StandingGrants(pl)
	return slices.DeleteFunc(app.Asked(pl.Module.Manifest), func(p app.Permission) bool { return p.Answered(given) })
}

// noteUngranted says how to grant what a plugin asks for.
func (c *cli) noteUngranted(project *app.Project, pl *app.Plugin) {
	asked := unanswered(project, pl)
	for _, p := range asked {
		// One that also asks only to read can do with that, and a refused write names its own flag.
		readsToo := func(q app.Permission) bool { return q.Kind == app.PermissionRead && q.Target == p.Target }
		if p.Kind != app.PermissionWrite || !slices.ContainsFunc(asked, readsToo) {
			c.note("Plugin %s asks for %s. It is not granted; to grant it, add %s.", pl.Name, terminal.Line(p.String(), 500), terminal.Line(pl.HowToGrant(p), 1000))
		}
	}
}

// offerGrants offers, on a terminal, to grant for this launch what a plugin asks for.
func (c *cli) offerGrants(ctx context.Context, project *app.Project, pl *app.Plugin) error {
	if c.interactive() == nil {
		c.noteUngranted(project, pl)
		return nil
	}
	for _, p := range unanswered(project, pl) {
		if p.MetBy(project.Grants(pl)) {
			continue
		}
		fmt.Fprintln(c.stderr, c.paint(yellow, terminal.Line(fmt.Sprintf("Plugin %s asks for %s.", pl.Name, p), 20_000)))
		if p.Reason != "" {
			fmt.Fprintf(c.stderr, "  Its reason: %s\n", terminal.Line(p.Reason, 300))
		}
		dir, granted, err := c.askGrant(ctx, project, p)
		if err != nil {
			return terminal.ErrInterrupted
		}
		if granted {
			p.Dir = dir
			project.Consent(pl, p.Grant())
			c.note("  Granted for now. Next time, add %s.", pl.HowToGrant(p))
		}
	}
	return nil
}

func (c *cli) askGrant(ctx context.Context, project *app.Project, p app.Permission) (dir string, granted bool, err error) {
	answer, err := c.interactive().Answer(ctx, "  Grant it? [y/N] ")
	granted = strings.EqualFold(answer, "y") || strings.EqualFold(answer, "yes")
	for err == nil && granted && (p.Kind == app.PermissionRead || p.Kind == app.PermissionWrite) {
		answer, err = c.interactive().Answer(ctx, fmt.Sprintf("  Which folder? [%s] ", terminal.Text(project.Launch.Dir)))
		if strings.EqualFold(answer, "n") || strings.EqualFold(answer, "no") {
			return "", false, err
		}
		if rest, ok := strings.CutPrefix(answer+"/", "~/"); ok {
			answer = filepath.Join(c.getenv("HOME"), rest)
		}
		dir = config.Abs(project.Launch.Dir, answer)
		if info, statErr := os.Stat(dir); statErr == nil && info.IsDir() {
			break
		}
		c.note("  %s is not a folder. Name one, or say no.", dir)
	}
	return dir, granted, err
}
