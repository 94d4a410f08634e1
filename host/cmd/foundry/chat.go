package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"foundry/host/internal/app"
	"foundry/host/internal/ids"
	"foundry/host/internal/run"
	"foundry/host/internal/terminal"
	"foundry/sdk/api"
)

// chat takes messages from the terminal until Ctrl-D. Ctrl-C stops a turn, and the chat goes on.
func (c *cli) chat(ctx context.Context, a *app.App, agent *run.Agent, request run.Request) error {
	request.ConversationID = cmp.Or(request.ConversationID, ids.Timed("conv"))
	c.note("Chatting with %s. Ctrl-C stops a turn; Ctrl-D or /exit leaves.", agent.Definition.Name)
	spoken := false
	defer func() {
		c.drain(ctx, a)
		if spoken {
			c.note("To go on later, add --conversation %s", request.ConversationID)
		}
	}()
	for {
		turn, stop := interruptible(ctx)
		message, err := c.interactive().Message(turn, c.paint(bold, "> "))
		command := strings.TrimSpace(message)
		switch {
		case errors.Is(err, io.EOF) || command == "/exit" || command == "/quit":
			stop()
			return nil
		case err == nil && c.chatLens(turn, a, agent, request.ConversationID, command):
		case err == nil && command != "":
			request.Setup.Content = api.Text(message)
			var r run.Run
			if r, err = a.Submit(turn, agent, request); err == nil {
				spoken = true
				c.report(c.attend(turn, a, r, viewOptions{chat: true}))
				fmt.Fprintln(c.stderr)
			}
		}
		stop()
		if _, busy := errors.AsType[*run.BusyError](err); busy {
			fmt.Fprintln(c.stderr, "foundry:", terminal.Text(err.Error()))
		} else if err != nil {
			return err
		}
	}
}
