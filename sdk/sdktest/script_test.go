package sdktest_test

import (
	"encoding/json"
	"errors"
	"testing"

	"foundry/sdk"
	"foundry/sdk/sdktest"
)

func init() { sdk.Register(sdk.Sandbox{}) }

func TestAScriptIsDeniedUntilTheTestAnswersIt(t *testing.T) {
	h := sdktest.New(t)
	if _, err := sdk.RunScript[int](h.Context(), "1", nil); !errors.Is(err, sdk.ErrDenied) {
		t.Errorf("with no answer it gave %v", err)
	}
	h.Script = func(source string, args json.RawMessage) (any, error) { return []string{source, string(args)}, nil }
	if got, err := sdk.RunScript[[2]string](h.Context(), "args.n", map[string]int{"n": 1}); err != nil || got != [2]string{"args.n", `{"n":1}`} {
		t.Errorf("got %q, %v", got, err)
	}
}
