package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"sync"

	"github.com/spf13/cobra"

	"foundry/host/internal/app"
	"foundry/host/internal/mcp"
	"foundry/host/internal/run"
	"foundry/host/internal/terminal"
)

func (c *cli) mcpCommand() *cobra.Command {
	var flags requestFlags
	cmd := &cobra.Command{
		Use:   "mcp [PLUGIN...]",
		Short: "Serve tools and agents to an MCP client, over standard input and output",
		Long: "Serve the plugins' tools, and each agent as a tool ask_NAME, to the MCP client that runs this\n" +
			"command. Every call is sandboxed and journalled like any other. A call that needs approval is\n" +
			"put to the client's user if the client can ask, and else waits for foundry approve.",
		Example:           "  foundry mcp files.wasm --allow-read ~/notes\n  foundry mcp --config ~/work/foundry.toml",
		ValidArgsFunction: c.completePlugins(),
		RunE: func(cmd *cobra.Command, args []string) error {
			c.launch.Plugins = args
			return c.serveMCP(cmd.Context(), flags)
		},
	}
	cmd.Flags().StringVar(&c.launch.Model, "model", "", "use the model `PROVIDER/NAME`, or a key under [models]")
	cmd.Flags().BoolVar(&c.yes, "yes", false, "approve every tool call, for a client that asks its user about each; this grants no permission")
	flags.add(cmd)
	cmd.Flags().Lookup("conversation").Usage = "make the calls of plugins' tools one at a time, in the conversation with this `ID`"
	c.grantFlags(cmd)
	c.agentFlags(cmd)
	return cmd
}

func (c *cli) serveMCP(ctx context.Context, flags requestFlags) error {
	ctx, stop := interruptible(ctx)
	defer stop()
	defaults, err := flags.parse()
	if err != nil {
		return err
	}
	project, err := c.project(c.launch)
	if err != nil {
		return err
	}
	choices, err := project.Choices(ctx)
	if err != nil {
		return err
	}
	// One agent has all the tools, so that each plugin's policies rule on the others'.
	all := app.Direct()
	for _, choice := range choices {
		for _, pl := range choice.Plugins {
			if !slices.Contains(all.Plugins, pl) {
				all.Plugins = append(all.Plugins, pl)
				c.noteUngranted(project, pl) // standard input is the client's, so nobody is asked
			}
		}
	}
	if err := project.CheckSettings(all.Plugins); err != nil {
		return err
	}
	a, err := app.Open(ctx, project)
	if err != nil {
		return err
	}
	defer a.Close()
	c.exportTraces(ctx, a)
	runs := &mcpRuns{
		cli: c, app: a, life: ctx, defaults: defaults, conversation: make(chan struct{}, 1),
		slots: make(chan struct{}, a.Concurrency()),
	}
	tools, err := runs.tools(all, choices)
	if err != nil {
		return err
	}
	if terminal.Is(c.stdin) {
		c.note("Serving %d tools over standard input and output. This command is for an MCP client to run; end it with Ctrl-D.", len(tools))
	}
	err = mcp.Offer{Version: app.Version(), Tools: tools, Runs: runs}.ServeStreams(ctx, c.stdin, c.stdout)
	stop()
	runs.working.Wait()
	c.drain(context.WithoutCancel(ctx), a)
	if err != nil && !errors.Is(err, context.Canceled) {
		return &exit{exitFailed, fmt.Errorf("the client does not speak MCP, or has gone: %w", err)}
	}
	return err
}

// mcpRuns works on the runs of one client's calls. They end with the session.
type mcpRuns struct {
	*cli
	app      *app.App
	life     context.Context
	defaults run.Request
	// slots bounds the runs under way, and conversation those in the shared conversation.
	slots, conversation chan struct{}
	working             sync.WaitGroup
	// own holds the runs that this client began, each with the context of its worker.
	own sync.Map
}

func (m *mcpRuns) tools(all app.Choice, choices []app.Choice) ([]mcp.Tool, error) {
	direct, err := m.app.Compose(all)
	if err != nil {
		return nil, err
	}
	tools := app.PluginTools(direct, m.starter(direct, m.defaults.ConversationID))
	for _, choice := range slices.DeleteFunc(choices, m.app.IsPlain) {
		if !m.app.HasModel() {
			m.note("The agent %s is not served, since no model is configured; pass --model PROVIDER/NAME or set FOUNDRY_MODEL.", choice.Name)
			continue
		}
		agent, err := m.app.Compose(choice)
		if err == nil {
			err = m.app.CheckModel(agent)
		}
		if err != nil {
			return nil, err
		}
		tools = append(tools, app.AgentTool(choice.Name, agent.Definition.Description, m.starter(agent, "")))
	}
	if len(tools) == 0 {
		return nil, errors.New("there is nothing to serve; give a plugin that has tools, or a model for the agents")
	}
	tools = append(tools, m.app.LensTools(m.defaults.Owner)...)
	return tools, app.CheckToolNames(tools)
}

// starter begins an agent's runs, in the shared conversation unless that is empty.
func (m *mcpRuns) starter(agent *run.Agent, shared string) app.Starter {
	return func(ctx context.Context, req run.Request) (string, error) {
		req.OneShot, req.Owner, req.Setup.Context = true, m.defaults.Owner, m.defaults.Setup.Context
		slots := m.slots
		if shared != "" {
			req.ConversationID, slots = shared, m.conversation
		}
		select {
		case slots <- struct{}{}:
		case <-ctx.Done():
			return "", context.Cause(ctx)
		}
		// A run that was stored as its caller left must still get a worker, which then ends it.
		r, err := m.app.Submit(context.WithoutCancel(ctx), agent, req)
		if err != nil {
			<-slots
			return "", err
		}
		worker, broken := context.WithCancelCause(context.Background())
		m.own.Store(r.ID, worker)
		m.working.Go(func() {
			defer func() { <-slots }()
			if err := m.app.Engine.Execute(m.life, r.ID, m.approve); err != nil && !errors.Is(err, run.ErrNotClaimable) {
				broken(fmt.Errorf("run %s: %w", r.ID, err))
			}
		})
		return r.ID, nil
	}
}

// approve keeps the run in this process while it waits, whoever then decides.
func (m *mcpRuns) approve(context.Context, run.Approval) (run.Decision, error) {
	if m.yes {
		return run.Decision{Verdict: run.AllowOnce, By: m.user() + " (--yes)"}, nil
	}
	return run.Decision{}, run.ErrUndecided
}

func (m *mcpRuns) Await(ctx context.Context, runID, knownApproval string) (mcp.Outcome, error) {
	stored, ok := m.own.Load(runID)
	if !ok {
		return mcp.Outcome{}, fmt.Errorf("no call of this session began the run %.128q", runID)
	}
	worker := stored.(context.Context)
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer context.AfterFunc(worker, func() { cancel(context.Cause(worker)) })()
	for {
		outcome, err := m.app.AwaitOutcome(ctx, runID, knownApproval)
		if outcome.Pending == nil || !m.yes {
			return outcome, err
		}
		knownApproval = outcome.Pending.ID // it is about to be allowed
	}
}

func (m *mcpRuns) Abandon(runID string) {
	if _, ok := m.own.Load(runID); ok {
		_ = m.app.Engine.Cancel(context.Background(), runID)
	}
}

func (m *mcpRuns) MayDecide() bool { return true }

func (m *mcpRuns) Decide(ctx context.Context, approvalID string, verdict run.Verdict) error {
	approval, err := m.app.Store.Approval(ctx, approvalID)
	if _, ok := m.own.Load(approval.RunID); !ok {
		return cmp.Or(err, fmt.Errorf("no call of this session asked for the approval %.128q", approvalID))
	}
	_, err = m.app.Decide(ctx, approvalID, run.Decision{Verdict: verdict, By: m.user() + " (mcp)"})
	return err
}

func (m *mcpRuns) HowToApprove(a run.Approval) string {
	return fmt.Sprintf("Ask the user to run, in a terminal of their own: foundry approve %s --data %s (or deny).", a.ID, app.ShellQuote(filepath.ToSlash(m.app.DataDir)))
}
