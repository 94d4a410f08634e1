package main

import (
	"encoding/json"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"foundry/host/internal/app"
	"foundry/host/internal/config"
	"foundry/host/internal/event"
	"foundry/host/internal/grant"
	"foundry/host/internal/run"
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

// scriptFlags adds the flags that grant a browser and a sandbox.
func (c *cli) scriptFlags(cmd *cobra.Command) {
	f, s := cmd.Flags(), &c.launch.Scripts
	f.BoolVar(&s.Browser, "browser", false, "let scripts drive a browser, on the hosts of --allow-net")
	f.BoolVar(&s.Sandbox, "sandbox", false, "let scripts run commands in a sandbox, which reaches the hosts of --allow-net")
	f.BoolVar(&s.Evaluate, "allow-evaluate", false, "let scripts run JavaScript inside the browser's pages")
	f.BoolVar(&s.Headed, "headed", false, "show the browser's window")
	f.Func("profile", "use the browser profile `NAME`, which keeps its sign-ins", func(name string) error {
		s.Profile = name
		return grant.CheckProfile(name)
	})
}

// requestFlags say on whose behalf a run or a call is made.
type requestFlags struct {
	conversation, owner string
	context             []string
}

func (r *requestFlags) add(cmd *cobra.Command) {
	cmd.Flags().StringVar(&r.conversation, "conversation", "", "continue the conversation with this `ID`, or start it")
	cmd.Flags().StringVar(&r.owner, "owner", "", "the end user, by `NAME`, whom the conversation belongs to")
	cmd.Flags().StringArrayVar(&r.context, "context", nil, "add `KEY=VALUE`, or a JSON object, to the run's context")
}

func (r *requestFlags) parse() (run.Request, error) {
	object, err := parseContext(r.context)
	return run.Request{ConversationID: r.conversation, Owner: r.owner, OneShot: true, Setup: run.Setup{Context: object}}, err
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

// arguments checks the number of a command's arguments, and says what they are.
func arguments(least, most int) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) < least || len(args) > most {
			return fmt.Errorf("usage: %s; see %s --help", cmd.UseLine(), cmd.CommandPath())
		}
		return nil
	}
}

// journalFlags repeats the flags that a later command needs to find this journal.
func (c *cli) journalFlags() string {
	switch {
	case c.dataDir != "":
		return " --data " + app.ShellQuote(c.dataDir)
	case c.launch.ConfigFile != "":
		return " --config " + app.ShellQuote(c.launch.ConfigFile)
	default:
		return ""
	}
}
