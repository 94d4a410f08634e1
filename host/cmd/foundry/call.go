package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"foundry/host/internal/app"
	"foundry/host/internal/event"
	"foundry/host/internal/run"
	"foundry/host/internal/suggest"
)

func (c *cli) callCommand() *cobra.Command {
	var flags requestFlags
	cmd := &cobra.Command{
		Use:   "call PLUGIN TOOL [JSON]",
		Short: "Call one tool with no model, and print its result",
		Long: "Call one tool with no model, and print its result. JSON holds the arguments, and - reads\n" +
			"them from standard input. The call is sandboxed and journalled like any other.",
		Example:           `  foundry call plugin.wasm lookup_order '{"id": "A-1001"}'`,
		Args:              arguments(2, 3),
		ValidArgsFunction: c.completePlugins(),
		RunE:              func(cmd *cobra.Command, args []string) error { return c.call(cmd, args, flags) },
	}
	cmd.Flags().BoolVar(&c.yes, "yes", false, "approve the requests that a grant says to ask about")
	flags.add(cmd)
	c.grantFlags(cmd)
	return cmd
}

func (c *cli) call(cmd *cobra.Command, args []string, flags requestFlags) error {
	ctx, stop := interruptible(cmd.Context())
	defer stop()
	request, err := flags.parse()
	if err != nil {
		return err
	}
	input := cmp.Or(append(args, "")[2], "{}")
	if input == "-" {
		if input, err = c.readInput(ctx, run.MaxMessageBytes); err != nil {
			return err
		}
	}
	if object := map[string]json.RawMessage(nil); json.Unmarshal([]byte(input), &object) != nil || object == nil {
		return fmt.Errorf(`the arguments are not a JSON object; write them in single quotes, as '{"key": "value"}'`)
	}
	c.launch.Plugins = args[:1]
	project, err := c.project(c.launch)
	if err != nil {
		return err
	}
	pl, err := project.Load(ctx, args[0])
	if err != nil {
		return err
	}
	a, agent, err := c.open(ctx, project, app.DirectFor(pl, args[1]))
	if err != nil {
		return err
	}
	defer a.Close()
	tool, names := args[1], agent.ToolNames()
	if !slices.Contains(names, tool) {
		if tool = pl.Entry.Prefix + tool; !slices.Contains(names, tool) {
			return fmt.Errorf("plugin %q has no tool %.80q; %s", pl.Name, args[1], suggest.Hint(args[1], names))
		}
	}
	request.Setup = request.Setup.Calling(tool, event.Marshal(json.RawMessage(input)))
	r, err := a.Submit(ctx, agent, request)
	if err != nil {
		return err
	}
	return c.attend(ctx, a, r, viewOptions{direct: true})
}
