// The agent that the benchmarks run in Foundry.
package main

import (
	"context"
	"strconv"

	"foundry/sdk"
)

type addInput struct {
	A int `json:"a" jsonschema:"the first number"`
	B int `json:"b" jsonschema:"the second number"`
}

func add(_ context.Context, in addInput) (string, error) {
	return "sum=" + strconv.Itoa(in.A+in.B) + ";", nil
}

// The tool is not marked read-only, so the journal treats each call as an effect.
func init() {
	sdk.Register(sdk.Agent{
		Name:   "adder",
		Prompt: "Use your tool for every sum.",
		Tools:  []sdk.Tool{sdk.NewTool("add", "Add two numbers.", add)},
	})
}

func main() {}
