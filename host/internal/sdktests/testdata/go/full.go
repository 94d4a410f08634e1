package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"
	"time"

	"foundry/sdk"
)

type (
	orderInput struct {
		Size   string          `json:"size" enum:"small,large" jsonschema:"the cup's size"`
		Count  uint64          `json:"count,omitempty"`
		Note   *string         `json:"note"`
		Extras map[string]bool `json:"extras,omitempty"`
		To     *textInput      `json:"to"`
	}
	verdict struct {
		Good bool `json:"good"`
	}
)

// ledger fills the state past one page, and returns what a listing then has.
func ledger(ctx context.Context, _ none) (object, error) {
	for i := range 120 {
		if _, err := sdk.Update(ctx, sdk.PluginState, fmt.Sprintf("n%03d", i%110), func(n *int) error { *n++; return nil }); err != nil {
			return nil, err
		}
	}
	if err := errors.Join(sdk.PluginState.Delete(ctx, "n109"), sdk.PluginState.Set(ctx, "other", 1000), sdk.InstanceState.Set(ctx, "n", 1000)); err != nil {
		return nil, err
	}
	keys, last := 0, ""
	for entry, err := range sdk.PluginState.List(ctx, "n") {
		if err != nil {
			return nil, err
		}
		keys, last = keys+1, entry.Key
	}
	var first int
	_, err := sdk.PluginState.Get(ctx, "n000", &first)
	return object{"keys": keys, "last": last, "first": first}, err
}

// files moves in.txt to out/copy.txt, and lists the folder.
func files(context.Context, none) (object, error) {
	text, err := os.ReadFile("/work/in.txt")
	if err = errors.Join(err, os.Mkdir("/work/out", 0o700), os.WriteFile("/work/out/copy.txt", text, 0o600), os.Remove("/work/in.txt")); err != nil {
		return nil, err
	}
	entries, err := os.ReadDir("/work")
	_, gone := os.ReadFile("/work/in.txt")
	_, outside := os.ReadFile("/elsewhere/in.txt")
	return object{"entries": len(entries), "gone": errors.Is(gone, fs.ErrNotExist), "refused": errors.Is(outside, fs.ErrPermission)}, err
}

func nap(context.Context, none) (bool, error) {
	start := time.Now()
	time.Sleep(20 * time.Millisecond)
	return time.Since(start) >= 20*time.Millisecond, nil
}

// registerFull adds what only the Go and Rust SDKs have.
func registerFull() {
	order := sdk.NewTool("order", "", func(_ context.Context, in orderInput) (string, error) {
		return fmt.Sprint(in.Count, " ", in.Size), nil
	}, sdk.NeedsApprovalIf(func(_ context.Context, in orderInput) bool { return in.Count > 10 }))
	napTool := sdk.NewTool("nap", "", nap)
	sdk.Register(
		sdk.Agent{
			Name: "full_go", Prompt: "Do more.", CompactionPrompt: "Be brief.",
			Tools:     []sdk.Tool{order, sdk.NewTool("ledger", "", ledger), sdk.NewTool("files", "", files), napTool},
			Subagents: []sdk.Agent{{Name: "judge_go", Description: "Judges.", Prompt: "Judge.", Tools: []sdk.Tool{napTool}, Output: sdk.SchemaOf[verdict]()}},
			Skills:    []sdk.Skill{{Name: "manners", Description: "How to behave.", Instructions: "Say please."}},
			Hooks: []sdk.Hook{{Name: "say", Description: "Answers or rewrites.", Handle: func(_ context.Context, req sdk.HookRequest) (sdk.HookResult, error) {
				switch verb, rest, _ := strings.Cut(req.Arguments, " "); verb {
				case "answer":
					return sdk.HookResult{Answer: rest}, nil
				case "rewrite":
					return sdk.HookResult{Message: rest}, nil
				}
				return sdk.HookResult{}, nil
			}}},
			Assemble: func(_ context.Context, run *sdk.Assembly) error {
				if run.Context["plan"] == "free" {
					run.Prompt = "Do less."
					run.Drop(order)
				}
				return nil
			},
		},
		guided,
		sdk.Policy{Name: "limits", Check: func(_ context.Context, call sdk.PolicyCall) (sdk.Ruling, error) {
			switch {
			case call.Tool == "order" && strings.Contains(string(call.Input), "poison"):
				return sdk.Deny("not on the menu"), nil
			case call.Tool == "order" && strings.Contains(string(call.Input), "gold"):
				return sdk.Ask("that is dear"), nil
			}
			return sdk.Allow(), nil
		}},
	)
}
