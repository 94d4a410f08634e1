// Package offline is a deterministic stand-in for a model, so that any plugin
// can be tried with no key and no network. It calls the tool that the user's
// message names and reports the result, and otherwise lists the tools.
//
// It imports only loop and the wire types.
package offline

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"foundry/host/internal/loop"
	"foundry/sdk/api"
)

// Model is the stand-in. It reports no usage.
type Model struct{}

// Generate implements [loop.Model].
func (Model) Generate(ctx context.Context, req loop.Request) (loop.Reply, error) {
	if err := context.Cause(ctx); err != nil {
		return loop.Reply{}, err
	}
	var last loop.Message
	if len(req.Messages) > 0 {
		last = req.Messages[len(req.Messages)-1]
	}
	if last.Role == loop.RoleTool {
		return say(req, report(req.Messages, last)), nil
	}
	tool, rest, ok := findTool(req.Tools, last.Text())
	if !ok {
		return say(req, help(req.Tools)), nil
	}
	call := loop.Call{Name: tool.Name, Input: arguments(parameters(tool.InputSchema), rest)}
	return loop.Reply{Message: loop.Message{Role: loop.RoleAssistant, Calls: []loop.Call{call}}}, nil
}

func say(req loop.Request, text string) loop.Reply {
	for line := range strings.Lines(text) {
		req.Report(loop.Progress{Kind: loop.ProgressText, Text: line})
	}
	return loop.Reply{Message: loop.Message{Role: loop.RoleAssistant, Content: api.Text(text)}}
}

func report(history []loop.Message, result loop.Message) string {
	name := "The tool"
	for _, m := range history {
		if i := slices.IndexFunc(m.Calls, func(c loop.Call) bool { return c.ID == result.CallID }); i >= 0 {
			name = m.Calls[i].Name
		}
	}
	text := result.Text()
	for _, part := range result.Content {
		if part.Type == api.ContentImage {
			text += fmt.Sprintf("\n[%s, %d bytes]", part.MIMEType, len(part.Data))
		}
	}
	text = strings.Trim(text, "\n")
	separator := " "
	if strings.Contains(text, "\n") {
		separator = "\n"
	}
	switch {
	case result.IsError:
		return name + " failed:" + separator + text
	case text == "":
		return name + " returned nothing."
	}
	return name + " returned:" + separator + text
}

func help(tools []loop.Tool) string {
	var b strings.Builder
	b.WriteString("I am the offline stand-in, not a real model. ")
	if len(tools) == 0 {
		b.WriteString("All I can do is call tools, and this agent has none.\n")
	} else {
		b.WriteString("Name one of these tools, with its arguments, and I will call it:\n\n")
	}
	for _, tool := range tools {
		b.WriteString("  " + tool.Name)
		for _, p := range parameters(tool.InputSchema) {
			b.WriteString(" " + p.usage())
		}
		b.WriteString("\n")
		if summary, _, _ := strings.Cut(strings.TrimSpace(tool.Description), "\n"); summary != "" {
			b.WriteString("      " + summary + "\n")
		}
	}
	b.WriteString("\nFor a real model, pass --model PROVIDER/NAME, set FOUNDRY_MODEL, or add [models.default] to foundry.toml.")
	return b.String()
}
