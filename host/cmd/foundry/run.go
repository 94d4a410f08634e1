package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"foundry/host/internal/app"
	"foundry/host/internal/config"
	"foundry/host/internal/run"
	"foundry/host/internal/terminal"
	"foundry/sdk/api"
)

const offlineNotice = "No model is configured, so the offline stand-in answers. For a real one, pass --model PROVIDER/NAME or set FOUNDRY_MODEL."

type runFlags struct {
	prompt, agent string
	pin           bool
	request       requestFlags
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

func (c *cli) runCommand() *cobra.Command {
	var flags runFlags
	cmd := &cobra.Command{
		Use:   "run [PLUGIN...]",
		Short: "Run an agent: one turn, or a chat",
		Long: "Run an agent for one turn, from -p or a pipe, or else as a chat.\n\n" +
			"A PLUGIN is a .wasm file, a Go source folder, or a key under [plugins] in foundry.toml.\n" +
			"Plugins that hold only tools get a plain default agent.",
		Example: "  foundry run plugin.wasm\n" +
			"  foundry run ./my-agent --model ollama/qwen3 -p \"Where is order A-1001?\"\n" +
			"  git diff | foundry run reviewer.wasm -p \"Review this:\" -",
		ValidArgsFunction: c.completePlugins(),
		RunE:              func(cmd *cobra.Command, args []string) error { return c.run(cmd, args, flags) },
	}
	cmd.Flags().StringVarP(&flags.prompt, "prompt", "p", "", "send this `TEXT` and exit; an argument - adds standard input to it")
	cmd.Flags().StringVar(&flags.agent, "agent", "", "run the agent with this `NAME`")
	cmd.Flags().StringVar(&c.launch.Model, "model", "", "use the model `PROVIDER/NAME`, or a key under [models]")
	cmd.Flags().BoolVar(&c.yes, "yes", false, "approve every tool call; this grants no permission")
	cmd.Flags().BoolVar(&flags.pin, "pin", false, "keep the message word for word when the conversation is compacted")
	flags.request.add(cmd)
	c.grantFlags(cmd)
	c.agentFlags(cmd)
	_ = cmd.RegisterFlagCompletionFunc("agent", completeKeys(c, func(f *config.File) map[string]config.Agent { return f.Agents }, cobra.ShellCompDirectiveNoFileComp))
	_ = cmd.RegisterFlagCompletionFunc("model", completeKeys(c, func(f *config.File) map[string]config.Model { return f.Models }, cobra.ShellCompDirectiveNoFileComp))
	return cmd
}

func (c *cli) run(cmd *cobra.Command, args []string, flags runFlags) error {
	request, err := flags.request.parse()
	if err != nil {
		return err
	}
	request.Setup.Pin = flags.pin
	given, readStdin := cmd.Flags().Changed("prompt"), false
	for _, arg := range args {
		if arg == "-" {
			readStdin = true
		} else {
			c.launch.Plugins = append(c.launch.Plugins, arg)
		}
	}
	chat := !given && !readStdin && c.interactive() != nil

	ctx, stop := interruptible(cmd.Context())
	defer stop()
	a, agent, err := c.prepare(ctx, flags.agent)
	if err != nil {
		return err
	}
	defer a.Close()
	if chat {
		stop()
		return c.chat(cmd.Context(), a, agent, request)
	}
	message := flags.prompt
	if readStdin || !given {
		piped, err := c.readInput(ctx, run.MaxMessageBytes)
		if err != nil {
			return err
		}
		message = strings.TrimSpace(message + "\n\n" + piped)
	}
	if strings.TrimSpace(message) == "" {
		return errors.New(`the message is empty; pass it with -p "TEXT" or through a pipe, or run on a terminal for a chat`)
	}
	request.Setup.Content = api.Text(strings.ToValidUTF8(message, "\uFFFD"))
	r, err := a.Submit(ctx, agent, request)
	if err != nil {
		return err
	}
	return c.attend(ctx, a, r, viewOptions{})
}

// prepare loads the agent, and finds out all that can be wrong before a model is asked.
func (c *cli) prepare(ctx context.Context, agentName string) (*app.App, *run.Agent, error) {
	project, err := c.project(c.launch)
	if err != nil {
		return nil, nil, err
	}
	choice, err := project.Choose(ctx, agentName)
	if err != nil {
		return nil, nil, err
	}
	offline := !project.HasModel()
	if offline {
		project.Launch.Model = app.Offline
	}
	a, agent, err := c.open(ctx, project, choice)
	if err != nil {
		return nil, nil, err
	}
	if err := a.CheckModel(agent); err != nil {
		return nil, nil, errors.Join(err, a.Close())
	}
	if offline {
		c.note(offlineNotice)
	}
	return a, agent, nil
}

// open settles what the plugins are granted, and opens the journal.
func (c *cli) open(ctx context.Context, project *app.Project, choice app.Choice) (*app.App, *run.Agent, error) {
	_, plugins, err := project.Reach(ctx, choice)
	if err == nil {
		err = project.CheckSettings(plugins)
	}
	if err != nil {
		return nil, nil, err
	}
	for _, pl := range plugins {
		if err := c.offerGrants(ctx, project, pl); err != nil {
			return nil, nil, err
		}
	}
	a, err := app.Open(ctx, project)
	if err != nil {
		return nil, nil, err
	}
	agent, err := a.Compose(choice)
	if err != nil {
		return nil, nil, errors.Join(err, a.Close())
	}
	return a, agent, nil
}

// readInput reads all of standard input, unless the context ends first.
func (c *cli) readInput(ctx context.Context, limit int64) (string, error) {
	if terminal.Is(c.stdin) {
		c.note("Reading standard input. End it with Ctrl-D.")
	}
	var data []byte
	done := make(chan error, 1)
	go func() {
		var err error
		data, err = io.ReadAll(io.LimitReader(c.stdin, limit+1))
		done <- err
	}()
	select {
	case <-ctx.Done():
		return "", context.Cause(ctx)
	case err := <-done:
		if int64(len(data)) > limit {
			return "", fmt.Errorf("standard input is larger than %d MiB; grant a folder with --allow-read, and let a plugin read it in parts", limit>>20)
		}
		return strings.TrimPrefix(string(data), "\ufeff"), err
	}
}
