package main

import (
	"context"
	"errors"
	"strings"

	"github.com/spf13/cobra"

	"foundry/host/internal/app"
)

type forkFlags struct {
	step    int
	message string
}

func (c *cli) forkCommand() *cobra.Command {
	var flags forkFlags
	cmd := &cobra.Command{
		Use:   "fork RUN --at STEP [PLUGIN...]",
		Short: "Go on live from a step of a run, in a new conversation",
		Long: "Go on live from a step of a run, in a new conversation, with the flags that the run had.\n" +
			"What came before the step is not done again, and the original stays as it is.\n" +
			"foundry replay RUN --steps lists the steps.\n\n" +
			"A PLUGIN is another build of one of the run's, and gets its grants and its state.",
		Example:           "  foundry fork last --at 5 --model anthropic/some-model\n  foundry fork last --at 1 -p \"And for order A-1002?\"",
		Args:              arguments(1, 100),
		ValidArgsFunction: c.completeRunThenFiles,
		RunE: func(cmd *cobra.Command, args []string) error {
			if !cmd.Flags().Changed("at") {
				return errors.New("say where to go on from, with --at STEP; foundry replay RUN --steps lists the steps")
			}
			if cmd.Flags().Changed("prompt") && strings.TrimSpace(flags.message) == "" {
				return errors.New("the message is empty; leave -p out to go on without one")
			}
			return c.onStored(func(ctx context.Context, a *app.App, id string) error { return c.fork(ctx, a, id, args[1:], flags) })(cmd, args)
		},
	}
	cmd.Flags().IntVar(&flags.step, "at", 0, "the first `STEP` to do again")
	cmd.Flags().StringVarP(&flags.message, "prompt", "p", "", "say this `TEXT` there; before the first reply, it takes the place of the run's message")
	cmd.Flags().StringVar(&c.launch.Model, "model", "", "go on with the model `PROVIDER/NAME`, or a key under [models]")
	cmd.Flags().StringSliceVar(&c.launch.Budget, "budget", nil, "bound the fork, as `KEY=VALUE` for tokens, cost, turns or time")
	cmd.Flags().BoolVar(&c.yes, "yes", false, "approve every tool call")
	return cmd
}

func (c *cli) fork(ctx context.Context, journal *app.App, id string, plugins []string, flags forkFlags) error {
	from, err := findRun(ctx, journal, id)
	if err != nil {
		return err
	}
	f, err := journal.Fork(ctx, from, flags.step, strings.ToValidUTF8(flags.message, "\uFFFD"))
	if err != nil {
		return err
	}
	builds, err := journal.OtherBuilds(ctx, f, plugins)
	if err != nil {
		return err
	}
	a, err := c.reopen(ctx, journal, from.ID)
	if err != nil {
		return err
	}
	defer a.Close()
	agent, err := a.ForkAgent(ctx, f, builds)
	if err == nil {
		err = a.CheckModel(agent)
	}
	if err != nil {
		return err
	}
	f.Request.OneShot = true
	r, err := a.SubmitFork(ctx, agent, f)
	if err != nil {
		return err
	}
	c.note("Going on from step %d of %s, as %s in conversation %s.", f.Step, from.ID, r.ID, r.ConversationID)
	return c.attend(ctx, a, r, viewOptions{structured: len(agent.Definition.OutputSchema) > 0})
}

// reopen opens the project of a stored run. With no model, the offline stand-in answers.
func (c *cli) reopen(ctx context.Context, journal *app.App, runID string) (*app.App, error) {
	setup, err := journal.Store.Setup(ctx, runID)
	if err != nil {
		return nil, err
	}
	project, err := c.projectOf(journal, setup)
	if err != nil {
		return nil, err
	}
	if !project.HasModel() {
		project.Launch.Model = app.Offline
		c.note(offlineNotice)
	}
	return app.Open(ctx, project)
}
