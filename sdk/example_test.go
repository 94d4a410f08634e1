package sdk_test

import (
	"context"
	"fmt"

	"foundry/sdk"
)

func ExampleNewTool() {
	type orderInput struct {
		Drink string `json:"drink" jsonschema:"what to make"`
		Size  string `json:"size,omitempty" enum:"small,large"`
	}
	order := sdk.NewTool("order", "Order a drink.", func(_ context.Context, in orderInput) (string, error) {
		return "One " + in.Drink + ", coming up.", nil
	})
	sdk.Register(order) // from init
}

func ExampleAssembly_Drop() {
	refund := sdk.NewTool("refund", "Refund the order.", func(context.Context, struct{}) (string, error) {
		return "Refunded.", nil
	})

	// An agent's Assemble function is given one of these.
	run := &sdk.Assembly{Context: map[string]any{"plan": "free"}, Tools: []string{"lookup", "refund"}}
	if run.Context["plan"] != "pro" {
		run.Drop(refund)
	}
	fmt.Println(run.Tools)
	// Output: [lookup]
}

func ExampleUpdate() {
	count := func(ctx context.Context, _ struct{}) (int, error) {
		return sdk.Update(ctx, sdk.InstanceState, "visits", func(n *int) error {
			*n++
			return nil
		})
	}
	sdk.Register(sdk.NewTool("count", "Count a visit.", count)) // from init
}
