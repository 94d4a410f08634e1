package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"foundry/host/internal/app"
	"foundry/host/internal/config"
	"foundry/host/internal/event"
	"foundry/host/internal/loop"
	"foundry/host/internal/suggest"
	"foundry/host/internal/workflow"
	"foundry/sdk/api"
)

// maxScriptBytes bounds a script's file.
const maxScriptBytes = 512 << 10

type scriptOptions struct {
	args         []string
	conversation string
	verbose      bool
}

func (c *cli) scriptCommand() *cobra.Command {
	var opts scriptOptions
	cmd := &cobra.Command{
		Use:   "script FILE.js",
		Short: "Run a script with no model, and print its value as JSON",
		Long: "Run a script with no model, and print the value of its last expression as JSON. A FILE of -\n" +
			"reads standard input. The run is journalled like any other.",
		Example: "  foundry script report.js --browser --allow-net example.com --secret PASSWORD@example.com --out reports\n" +
			"  echo 'fns()' | foundry script - --browser --sandbox",
		Args: arguments(1, 1),
		ValidArgsFunction: func(*cobra.Command, []string, string) ([]string, cobra.ShellCompDirective) {
			return []string{"js"}, cobra.ShellCompDirectiveFilterFileExt
		},
		RunE: func(cmd *cobra.Command, args []string) error { return c.script(cmd.Context(), args[0], opts) },
	}
	f, l := cmd.Flags(), &c.launch
	c.scriptFlags(cmd)
	f.StringArrayVar(&opts.args, "arg", nil, "set args.KEY in the script, as `KEY=VALUE`")
	f.StringVar(&l.Scripts.Out, "out", "", "keep downloads and screenshots in `DIR`, with one of any failure, and upload from there")
	f.StringArrayVar(&l.AllowNet, "allow-net", nil, "let the browser and the sandbox reach `HOST[:PORT]`")
	f.StringArrayVar(&l.Secrets, "secret", nil, "let the script fill in the variable NAME on HOST, as `NAME@HOST`")
	f.StringVar(&l.Scripts.Agent, "agent", "", "add the grants under [agents.`NAME`] in foundry.toml")
	f.StringVar(&opts.conversation, "conversation", "", "use the workspace of the conversation with this `ID`, not the one that scripts share")
	f.BoolVarP(&opts.verbose, "verbose", "v", false, "show each operation")
	c.callTimeoutFlag(cmd, "stop the script after this `DURATION` (default 10m)")
	return cmd
}

func (c *cli) script(ctx context.Context, path string, opts scriptOptions) error {
	ctx, stop := interruptible(ctx)
	defer stop()
	var input workflow.Input
	var err error
	if input.Args, err = parseArgs(opts.args); err != nil {
		return err
	}
	if input.Code, err = c.readScript(ctx, path); err != nil {
		return err
	}
	c.launch.Scripts.Direct, c.launch.Scripts.Shared = true, opts.conversation == ""
	project, err := c.project(c.launch)
	if err != nil {
		return err
	}
	if err := settleScriptFlags(project); err != nil {
		return err
	}
	a, agent, err := c.open(ctx, project, app.ScriptChoice())
	if err != nil {
		return err
	}
	defer a.Close()
	request, _ := (&requestFlags{conversation: opts.conversation}).parse() // only a context can be wrong
	request.Setup.Call = &loop.Call{Name: workflow.DirectTool, Input: event.Marshal(input)}
	request.Setup.Content = api.Text(strings.ToValidUTF8("script "+path, "\uFFFD"))
	r, err := a.Submit(ctx, agent, request)
	if err != nil {
		return err
	}
	return c.attend(ctx, a, r, viewOptions{direct: true, operations: opts.verbose})
}

// settleScriptFlags finds what is wrong with the flags before anything runs.
func settleScriptFlags(project *app.Project) error {
	flags := &project.Launch.Scripts
	table, configured := project.Config.Agents[flags.Agent]
	if flags.Agent != "" && !configured {
		return fmt.Errorf("the agent %.80q is not under [agents] in %s; %s", flags.Agent, config.FileName, suggest.Hint(flags.Agent, slices.Collect(maps.Keys(project.Config.Agents))))
	}
	if flags.Profile != "" || flags.Headed || flags.Evaluate {
		if !flags.Browser && !table.Browser {
			return errors.New("--profile, --headed and --allow-evaluate are about the browser; add --browser")
		}
	}
	if flags.Out == "" {
		return nil
	}
	flags.Out = config.Abs(project.Launch.Dir, flags.Out)
	if err := os.MkdirAll(flags.Out, 0o777); err != nil {
		return fmt.Errorf("--out: %w", err)
	}
	return nil
}

func parseArgs(pairs []string) (json.RawMessage, error) {
	args := map[string]string{}
	for _, pair := range pairs {
		key, value, ok := strings.Cut(pair, "=")
		if !ok || key == "" {
			return nil, fmt.Errorf("--arg takes KEY=VALUE, not %.80q", pair)
		}
		args[key] = value
	}
	return event.Marshal(args), nil
}

func (c *cli) readScript(ctx context.Context, path string) (source string, err error) {
	if path == "-" {
		source, err = c.readInput(ctx, 2*maxScriptBytes)
	} else {
		source, err = readFileHead(path, maxScriptBytes+1)
	}
	switch {
	case err != nil:
		return "", err
	case len(source) > maxScriptBytes:
		return "", fmt.Errorf("the script %s is larger than %d KiB; check that it is the right file", path, maxScriptBytes>>10)
	case !utf8.ValidString(source):
		return "", fmt.Errorf("the script %s is not UTF-8 text; check that it is the right file, and save it as UTF-8", path)
	}
	return strings.TrimPrefix(source, "\ufeff"), nil
}

func readFileHead(path string, limit int64) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, limit))
	return string(data), err
}
