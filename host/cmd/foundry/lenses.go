package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"foundry/host/internal/app"
	"foundry/host/internal/event"
	"foundry/host/internal/lens"
	"foundry/host/internal/run"
	"foundry/sdk/api"
)

// lensCommand is a lens as a command, and under the same name as a /command of the chat.
type lensCommand struct {
	name, short string
	// ofRun is set for a lens on a run, and else it is on a conversation.
	ofRun bool
	show  func(c *cli, ctx context.Context, l lens.Lenses, id string) error
}

var lensCommands = []lensCommand{
	{"status", "Show how a conversation and its subagents stand", false, (*cli).showOverview},
	{"cues", "Show who acts next in a conversation, and what would unblock it", false, (*cli).showCues},
	{"trace", "List a run's tool calls in order, and its outcome", true, (*cli).showTrace},
	{"summary", "Show a run's latency, tokens, cost and calls, and what was enforced", true, (*cli).showSummary},
}

func (c *cli) lensCommands() (commands []*cobra.Command) {
	for _, l := range lensCommands {
		cmd := &cobra.Command{
			Use: l.name + " [RUN]", Short: l.short, Args: arguments(0, 1), ValidArgsFunction: c.completeRuns,
			Long: l.short + ".\nRUN is its id, the start or the end of that, or \"last\", which is the default.",
		}
		if !l.ofRun {
			cmd.Use, cmd.Long = l.name+" [CONVERSATION]", l.short+".\nCONVERSATION is its id, or one of its runs. The default is that of the last run."
		}
		show := c.onStored(func(ctx context.Context, a *app.App, arg string) error { return c.showLens(ctx, a, l, arg) })
		cmd.RunE = func(cmd *cobra.Command, args []string) error { return show(cmd, append(args, "last")) }
		commands = append(commands, cmd)
	}
	return commands
}

func (c *cli) showLens(ctx context.Context, a *app.App, l lensCommand, arg string) error {
	if !l.ofRun {
		if _, err := a.Store.Conversation(ctx, arg); err == nil {
			return l.show(c, ctx, a.Lenses(), arg)
		} else if !errors.Is(err, run.ErrNotFound) {
			return err
		}
	}
	r, err := findRun(ctx, a, arg)
	switch {
	case err != nil && !l.ofRun:
		return fmt.Errorf("there is no conversation %.80q, and %w", arg, err)
	case err != nil:
		return err
	case l.ofRun:
		return l.show(c, ctx, a.Lenses(), r.ID)
	default:
		return l.show(c, ctx, a.Lenses(), r.ConversationID)
	}
}

// chatLens answers a line of the chat if it is a lens's /command, and the agent has no
// hook or skill of that name.
func (c *cli) chatLens(ctx context.Context, a *app.App, agent *run.Agent, conversationID, line string) (answered bool) {
	words := strings.Fields(line)
	i := slices.IndexFunc(lensCommands, func(l lensCommand) bool { return len(words) > 0 && words[0] == "/"+l.name })
	if i < 0 || len(words) > 2 || agent.HasCommand(lensCommands[i].name) {
		return false
	}
	l, arg := lensCommands[i], conversationID
	overview, err := a.Lenses().Overview(ctx, lens.Viewer{}, conversationID)
	switch {
	case len(words) == 2:
		arg = words[1]
	case errors.Is(err, run.ErrNotFound) || err == nil && overview.Latest == nil:
		c.note("Nothing has been said in this conversation yet.")
		return true
	case err != nil:
		c.report(err)
		return true
	case l.ofRun:
		arg = overview.Latest.RunID
	}
	c.report(c.showLens(ctx, a, l, arg))
	return true
}

// withSummary adds a run's summary to the data of its last event, unless the journal cannot be read.
func withSummary(ctx context.Context, a *app.App, e api.Event) api.Event {
	summary, err := a.Lenses().Summary(ctx, lens.Viewer{}, e.RunID)
	if fields, ok := strings.CutSuffix(string(e.Data), "}"); err == nil && ok {
		e.Data = json.RawMessage(fields + `,"summary":` + string(event.Marshal(summary)) + "}")
	}
	return e
}
