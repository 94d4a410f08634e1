// Errand is a plugin for tests, whose tools run the script that they are given.
package main

import (
	"context"

	"foundry/sdk"
)

type input struct {
	Source string         `json:"source"`
	Args   map[string]any `json:"args,omitempty"`
	Times  int            `json:"times,omitempty"`
}

func run(ctx context.Context, in input) (out struct{ Value any }, err error) {
	for i := 0; i < max(in.Times, 1) && err == nil; i++ {
		out.Value, err = sdk.RunScript[any](ctx, in.Source, in.Args)
	}
	return out, err
}

func init() {
	sdk.Register(
		sdk.Browser{Reason: "To fetch the report."},
		sdk.NewTool("run", "Run a script.", run),
		sdk.NewTool("peek", "Run a script from a tool that is read-only.", run, sdk.ReadOnly()),
	)
}

func main() {}
