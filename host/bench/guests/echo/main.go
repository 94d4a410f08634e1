// A plugin on Foundry's SDK whose tool returns its input.
package main

import (
	"context"

	"foundry/sdk"
)

type echoInput struct {
	Text string `json:"text"`
}

func echo(_ context.Context, in echoInput) (string, error) { return in.Text, nil }

func init() {
	sdk.Register(sdk.Agent{Name: "echo", Tools: []sdk.Tool{sdk.NewTool("echo", "Return the text.", echo)}})
}

func main() {}
