// Support is an example agent, which helps with the orders of a small shop.
package main

import (
	"context"
	"encoding/json"
	"fmt"

	"foundry/sdk"
)

var shop = sdk.Setting{Name: "shop", Description: "The name of the shop.", Default: "Example Outfitters"}

func init() {
	sdk.Register(
		sdk.Info{Name: "support", Description: "An example agent that looks up and refunds orders."},
		shop,
		sdk.Agent{
			Name:        "support",
			Description: "Helps customers with their orders.",
			Prompt:      "Help the customer with their orders. Look an order up once, then answer briefly from the result.",
			Tools:       []sdk.Tool{lookupTool, refundTool},
			Assemble:    assemble,
			ContextProviders: []sdk.ContextProvider{
				{Name: "refunds", Description: "The refunds made in this conversation.", Provide: refundsSoFar},
			},
			Subscribers: []sdk.Subscriber{
				{Name: "failures", Description: "Logs each failed tool call.", Events: []string{"tool.failed"}, Handle: logFailure},
			},
		},
	)
}

// assemble fits the agent to one run. The context comes from whoever starts the
// run, so the model cannot talk its way into a tool.
func assemble(ctx context.Context, run *sdk.Assembly) error {
	run.Prompt = fmt.Sprintf("You work for %s. %s", shop.Get(ctx), run.Prompt)
	if run.Context["plan"] != "pro" {
		run.Drop(refundTool)
		run.Prompt += " Refunds need the pro plan, which this customer does not have."
	}
	return nil
}

func logFailure(ctx context.Context, event sdk.Event) error {
	var failure struct{ Tool, Error string }
	if err := json.Unmarshal(event.Data, &failure); err != nil {
		return err
	}
	sdk.Log(ctx, sdk.LevelWarn, "a tool failed", "tool", failure.Tool, "error", failure.Error)
	return nil
}

func main() {}
