package sdktests

import (
	"context"
	"testing"

	"foundry/host"
	"foundry/sdk/api"
)

func TestAPluginNamedHostDoesNotSeeThePayloadsOfTheProgramsTools(t *testing.T) {
	t.Parallel()
	own := host.NewTool("lookup", "Look up.", func(context.Context, api.Run, struct{}) (string, error) { return "", context.DeadlineExceeded })
	s := newStage(t, "basic_c", pluginTable(t, "host", module(t, "testdata/c"), `config = { region = "west" }`), own)
	run := s.start(t, call("lookup", "{}"))
	seen := decode[struct{ Data object }](t, s.await(t, run, "plugin.host.seen", 1)[0]).Data
	if seen["tool"] != "lookup" || seen["error"] != nil {
		t.Errorf("its subscriber saw %v", seen)
	}
}
