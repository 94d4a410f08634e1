package main

import (
	"context"
	"fmt"

	"foundry/host/internal/app"
	"foundry/host/internal/terminal"
)

// inspectMCP lists the tools of a server of the config, under the names that its lists take.
func (c *cli) inspectMCP(ctx context.Context, project *app.Project, key string) error {
	server, err := project.DescribeMCP(ctx, key)
	if err != nil {
		return err
	}
	if c.json {
		c.printJSON(server)
		return nil
	}
	fmt.Fprintf(c.stdout, "%s: an MCP server, which is not sandboxed\n%-6s  %s\nprefix  %s\n", key, server.Transport, terminal.Line(server.Target, 4096), server.Prefix)
	c.heading("Tools", len(server.Tools))
	for _, t := range server.Tools {
		c.item(t.Name+"("+parameters(t.InputSchema)+") ["+t.Treatment+"]", t.Description)
	}
	return nil
}
