package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"foundry/host/internal/app"
	"foundry/host/internal/config"
	"foundry/host/internal/event"
	"foundry/host/internal/terminal"
)

// grantFlags adds the flags of the commands that run plugins.
func (c *cli) grantFlags(cmd *cobra.Command) {
	f, l := cmd.Flags(), &c.launch
	f.StringArrayVar(&l.Set, "set", nil, "give the plugins a setting, as `KEY=VALUE` or PLUGIN.KEY=VALUE")
	f.StringArrayVar(&l.AllowNet, "allow-net", nil, "let the plugins reach `HOST[:PORT]`")
	f.StringArrayVar(&l.AllowRead, "allow-read", nil, "let the plugins read `DIR[:GUEST]`")
	f.StringArrayVar(&l.AllowWrite, "allow-write", nil, "let the plugins read and write `DIR[:GUEST]`")
	f.StringArrayVar(&l.Secrets, "secret", nil, "put the variable NAME into the plugins' requests to HOST, as `NAME@HOST`")
	f.BoolVar(&l.Payloads, "allow-payloads", false, "let the plugins' subscribers and policies see the payloads of other plugins")
	c.scriptFlags(cmd)
	c.callTimeoutFlag(cmd, "stop a plugin's call after this `DURATION` (default 30s)")
}

func (c *cli) callTimeoutFlag(cmd *cobra.Command, usage string) {
	cmd.Flags().Func("call-timeout", usage, func(text string) (err error) {
		c.launch.CallTimeout, err = config.ParseDuration(text)
		return err
	})
}

// agentFlags adds the flags of the commands that ask a model.
func (c *cli) agentFlags(cmd *cobra.Command) {
	cmd.Flags().StringSliceVar(&c.launch.Budget, "budget", nil, "bound a run and its subagents, as `KEY=VALUE` for tokens, cost, turns or time")
	cmd.Flags().BoolVar(&c.launch.Scripts.Tools, "execute-tools", false, "let the model write scripts that call its other tools")
	cmd.Flags().BoolVar(&c.launch.Lenses, "lenses", false, "give the model tools that show how its own conversation stands")
	cmd.Flags().StringArrayVar(&c.launch.Skills, "skill", nil, "add the skill in `DIR`, which has a SKILL.md, or those in its folders")
}

// project reads the config for a launch.
func (c *cli) project(launch app.Launch) (*app.Project, error) {
	if launch.Dir == "" {
		var err error
		if launch.Dir, err = os.Getwd(); err != nil {
			return nil, err
		}
	}
	return app.OpenProject(launch, c.system(c.dataDir))
}

func (c *cli) system(dataDir string) app.System {
	return app.System{Getenv: c.getenv, DataDir: dataDir, Progress: func(message string) { c.note("%s", message) }}
}

// errNoJournal is for a command on stored runs, which makes no data folder.
var errNoJournal = errors.New("no run is stored")

// journal opens the data folder for a command on stored runs.
func (c *cli) journal(ctx context.Context) (*app.App, error) {
	project, err := c.project(c.launch)
	if err != nil {
		return nil, err
	}
	if !project.HasJournal() {
		return nil, fmt.Errorf("%w in %s; use --data or --config as you did for the run", errNoJournal, project.DataDir)
	}
	return app.Open(ctx, project)
}

// onStored returns what a command runs that acts on one stored thing, named by its argument.
func (c *cli) onStored(action func(ctx context.Context, a *app.App, arg string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		ctx, stop := interruptible(cmd.Context())
		defer stop()
		a, err := c.journal(ctx)
		if err != nil {
			return err
		}
		defer a.Close()
		return action(ctx, a, args[0])
	}
}

// interactive returns a reader of the terminal, or nil if nobody is there to ask.
func (c *cli) interactive() *terminal.Reader {
	if c.reader == nil && terminal.Is(c.stdin) && terminal.Is(c.stderr) {
		c.reader = terminal.NewReader(c.stdin.(*os.File), c.stderr)
	}
	return c.reader
}

// note prints a line of progress.
func (c *cli) note(format string, args ...any) {
	fmt.Fprintln(c.stderr, c.paint(dim, terminal.Text(fmt.Sprintf(format, args...))))
}

// The styles of standard error, as ANSI codes.
const (
	bold   = "1"
	dim    = "2"
	red    = "31"
	yellow = "33"
	cyan   = "36"
)

func (c *cli) paint(style, text string) string {
	if !terminal.Is(c.stderr) || c.getenv("NO_COLOR") != "" || c.getenv("TERM") == "dumb" {
		return text
	}
	return "\x1b[" + style + "m" + text + "\x1b[0m"
}

// printJSON prints a value on one line.
func (c *cli) printJSON(value any) {
	fmt.Fprintln(c.stdout, terminal.JSON(event.Marshal(value)))
}

// arguments checks the number of a command's arguments, and says what they are.
func arguments(least, most int) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) < least || len(args) > most {
			return fmt.Errorf("usage: %s; see %s --help", cmd.UseLine(), cmd.CommandPath())
		}
		return nil
	}
}

// parseContext makes a JSON object of KEY=VALUE pairs, whose values are strings,
// and of whole JSON objects.
func parseContext(pairs []string) (json.RawMessage, error) {
	if len(pairs) == 0 {
		return nil, nil
	}
	object := map[string]json.RawMessage{}
	for _, pair := range pairs {
		if strings.HasPrefix(pair, "{") {
			if err := json.Unmarshal([]byte(pair), &object); err != nil {
				return nil, fmt.Errorf("--context is not valid JSON: %w", err)
			}
			continue
		}
		key, value, ok := strings.Cut(pair, "=")
		if !ok || key == "" {
			return nil, fmt.Errorf("--context takes KEY=VALUE or a JSON object, not %.80q", pair)
		}
		object[key] = event.Marshal(value)
	}
	return event.Marshal(object), nil
}
