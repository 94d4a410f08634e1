// Ledger has a tool of each kind that recovery tells apart. Each tells the test's
// server of its call.
package main

import (
	"context"
	"encoding/json"
	"fmt"

	"foundry/sdk"
)

// edition is patched in the built module, to make a second build.
const edition = "ledger-edition-1"

var world = sdk.Setting{Name: "world", Required: true}

type input struct {
	Key string `json:"key"`
}

func contact(ctx context.Context, method, kind, key string) (string, error) {
	url := fmt.Sprintf("%s/%s/%s?call=%s", world.Get(ctx), kind, key, sdk.RunOf(ctx).CallID)
	_, err := sdk.Fetch(ctx, sdk.Request{Method: method, URL: url})
	return kind + " " + key + " ok", err
}

func request(method, kind string) func(context.Context, input) (string, error) {
	return func(ctx context.Context, in input) (string, error) { return contact(ctx, method, kind, in.Key) }
}

// book has two effects, neither of which may be repeated: a count in state, then a request.
func book(kind string) func(context.Context, input) (string, error) {
	return func(ctx context.Context, in input) (string, error) {
		if _, err := sdk.Update(ctx, sdk.ConversationState, in.Key, func(n *int) error { *n++; return nil }); err != nil {
			return "", err
		}
		return contact(ctx, "POST", kind, in.Key)
	}
}

func tally(ctx context.Context, _ input) (map[string]json.RawMessage, error) {
	counts := map[string]json.RawMessage{}
	for entry, err := range sdk.ConversationState.List(ctx, "") {
		if err != nil {
			return nil, err
		}
		counts[entry.Key] = entry.Value
	}
	return counts, nil
}

// recall reads state only once the test's server has answered.
func recall(ctx context.Context, in input) (map[string]json.RawMessage, error) {
	if _, err := contact(ctx, "GET", "recall", in.Key); err != nil {
		return nil, err
	}
	return tally(ctx, in)
}

func init() {
	tools := []sdk.Tool{
		sdk.NewTool("pay", "Has effects.", book("pay")),
		sdk.NewTool("refund", "Has effects, once approved.", book("refund"), sdk.NeedsApproval()),
		sdk.NewTool("look", "Has no effect.", request("GET", "look"), sdk.ReadOnly()),
		sdk.NewTool("put", "Can be repeated.", request("PUT", "put"), sdk.Idempotent()),
		sdk.NewTool("tally", "Lists the counts in state.", tally, sdk.ReadOnly()),
		sdk.NewTool("recall", "Asks, and then lists the counts.", recall, sdk.ReadOnly()),
		sdk.NewTool("edition", "Names the build.", func(context.Context, input) (string, error) { return edition, nil }, sdk.ReadOnly()),
	}
	audit := sdk.Subscriber{Name: "audit", Handle: func(ctx context.Context, e sdk.Event) error {
		_, err := contact(ctx, "POST", "event", fmt.Sprint(e.Sequence))
		return err
	}}
	clerk := sdk.Agent{Name: "clerk", Description: "Follows a script.", Prompt: "Follow the script.", Tools: tools}
	sdk.Register(
		world,
		clerk,
		sdk.Agent{Name: "manager", Prompt: "Follow the script.", Tools: tools, Subagents: []sdk.Agent{clerk}},
		sdk.Agent{Name: "audited", Prompt: "Follow the script.", Tools: tools, Subscribers: []sdk.Subscriber{audit}},
	)
}

func main() {}
