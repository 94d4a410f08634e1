// Crew has agents that delegate, and a hook, a skill and a policy of each kind.
package main

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"foundry/sdk"
)

var (
	world = sdk.Setting{Name: "world", Description: "The address of the test's server."}
	rule  = sdk.Setting{Name: "rule", Description: "What the policy does about one tool, as VERB:TOOL."}
)

type input struct {
	Text string `json:"text"`
}

func echo(_ context.Context, in input) (string, error) { return in.Text, nil }

// fill returns as many numbered lines as the text says.
func fill(_ context.Context, in input) (string, error) {
	var n int
	_, err := fmt.Sscan(in.Text, &n)
	var b strings.Builder
	for i := range n {
		fmt.Fprintf(&b, "line %d – ünïcode\n", i+1)
	}
	return b.String(), err
}

func visit(ctx context.Context, in input) (string, error) {
	resp, err := sdk.Fetch(ctx, sdk.Request{Method: "POST", URL: world.Get(ctx) + "/" + in.Text})
	if err != nil {
		return "", err
	}
	return string(resp.Body), nil
}

func check(ctx context.Context, call sdk.PolicyCall) (sdk.Ruling, error) {
	verb, tool, _ := strings.Cut(rule.Get(ctx), ":")
	switch {
	case tool != call.Tool:
		return sdk.Allow(), nil
	case verb == "deny":
		return sdk.Deny(fmt.Sprintf("It saw <%s>.", call.Input)), nil
	case verb == "ask":
		return sdk.Ask("is this wise?"), nil
	case verb == "panic":
		panic("the rules are torn")
	case verb == "write":
		return sdk.Allow(), sdk.PluginState.Set(ctx, "seen", true)
	default:
		return sdk.Ruling{}, nil
	}
}

var hooks = []sdk.Hook{
	{Name: "shout", Handle: func(_ context.Context, req sdk.HookRequest) (sdk.HookResult, error) {
		return sdk.HookResult{Message: strings.ToUpper(req.Message)}, nil
	}},
	{Name: "usr", Handle: func(_ context.Context, req sdk.HookRequest) (sdk.HookResult, error) {
		return sdk.HookResult{Answer: fmt.Sprintf("<%s> in <%s>", req.Arguments, req.Message)}, nil
	}},
	{Name: "send", Handle: func(ctx context.Context, req sdk.HookRequest) (sdk.HookResult, error) {
		answer, err := visit(ctx, input{req.Arguments})
		return sdk.HookResult{Answer: answer}, err
	}},
	{Name: "break", Handle: func(context.Context, sdk.HookRequest) (sdk.HookResult, error) {
		return sdk.HookResult{}, errors.New("the hook is bent")
	}},
}

type verdict struct {
	Score int    `json:"score"`
	Note  string `json:"note,omitempty"`
}

func init() {
	helper := sdk.Agent{Name: "helper", Description: "Does one part.", Prompt: "You are the helper.", Hooks: hooks}
	judge := sdk.Agent{Name: "judge", Prompt: "You are the judge.", Output: sdk.SchemaOf[verdict]()}
	sdk.Register(
		world, rule,
		sdk.NewTool("echo", "Returns the text.", echo, sdk.ReadOnly()),
		sdk.NewTool("recall", "Returns the text, pinned.", echo, sdk.ReadOnly(), sdk.Pinned()),
		sdk.NewTool("fill", "Returns many lines.", fill, sdk.ReadOnly()),
		sdk.NewTool("visit", "Has an effect.", visit),
		sdk.NewTool("pay", "Has an effect, once approved.", visit, sdk.NeedsApproval()),
		sdk.Policy{Name: "rules", Check: check},
		sdk.Agent{
			Name: "lead", Prompt: "You are the lead.", CompactionPrompt: "Keep the lead's notes.",
			Subagents: []sdk.Agent{helper, judge},
			Hooks:     hooks,
			Skills:    []sdk.Skill{{Name: "haiku", Description: "For short poems.", Instructions: "Count five, seven, five."}},
		},
	)
}

func main() {}
