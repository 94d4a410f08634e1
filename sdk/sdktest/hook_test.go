package sdktest_test

import (
	"context"
	"strings"
	"testing"

	"foundry/sdk"
	"foundry/sdk/sdktest"
)

func init() {
	sdk.Register(
		sdk.Hook{Name: "say", Handle: func(ctx context.Context, req sdk.HookRequest) (sdk.HookResult, error) {
			return sdk.HookResult{Message: req.Message, Answer: req.Arguments}, sdk.PluginState.Set(ctx, "said", true)
		}},
		sdk.Policy{Name: "careful", Check: func(ctx context.Context, call sdk.PolicyCall) (sdk.Ruling, error) {
			switch {
			case call.ReadOnly:
				return sdk.Allow(), nil
			case call.Tool == "scribble":
				return sdk.Allow(), sdk.PluginState.Set(ctx, "seen", true)
			}
			return sdk.Ask(string(call.Input)), nil
		}},
	)
}

func TestHookGetsItsArgumentsAndMayWrite(t *testing.T) {
	got, err := sdktest.New(t).Hook("say", "two words")
	if want := (sdk.HookResult{Message: "/say two words", Answer: "two words"}); err != nil || got != want {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestPolicySeesTheCallAndMayNotWrite(t *testing.T) {
	h := sdktest.New(t)
	for tool, want := range map[string]sdk.Ruling{"peek": sdk.Allow(), "elsewhere": sdk.Ask(`{"n":1}`)} {
		if got, err := h.Rule("careful", tool, `{"n":1}`); err != nil || got != want {
			t.Errorf("%s: got %+v, %v", tool, got, err)
		}
	}
	if _, err := h.Rule("careful", "scribble", "{}"); err == nil || !strings.Contains(err.Error(), "read-only") {
		t.Errorf("a write gave %v", err)
	}
}
