package main

import (
	"context"
	"errors"
	"strings"

	"github.com/spf13/cobra"

	"foundry/host/internal/app"
	"foundry/host/internal/config"
	"foundry/host/internal/run"
	"foundry/sdk/api"
)

type runFlags struct {
	prompt, agent string
	pin           bool
	request       requestFlags
}

func (c *cli) runCommand() *cobra.Command {
	var flags runFlags
	cmd := &cobra.Command{
		Use:   "run [PLUGIN...]",
		Short: "Run an agent: one turn, or a chat",
		Long: "Run an agent for one turn, from -p or a pipe, or else as a chat.\n\n" +
			"A PLUGIN is a .wasm file or its address, a source folder, the name of a first-party plugin,\n" +
			"or a key under [plugins] in foundry.toml. Plugins that hold only tools get a plain default agent.",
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
