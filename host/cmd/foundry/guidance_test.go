package main

import (
	"strings"
	"testing"

	"foundry/sdk/api"
)

func TestInspectListsGuidance(t *testing.T) {
	var out strings.Builder
	c := &cli{stdout: &output{file: &out}}
	c.printManifest(inspection{Manifest: api.Manifest{Agents: []api.Agent{{Name: "desk", Guidance: &api.Guidance{
		Scope: api.ScopeInstance, Sharing: api.ShareRead,
		Forms: []api.Form{{Name: "claim", Description: "Red\x1b[31m", Steps: []api.FormStep{{ID: "loss", Fields: []api.FormField{{ID: "sum"}, {ID: "note", Optional: true}}}}}},
	}}}}})
	for _, want := range []string{"Guidance of desk, for each instance, which other plugins may read", "loss: sum, note?", "tools form_read, form_update"} {
		if !strings.Contains(out.String(), want) || strings.Contains(out.String(), "\x1b") {
			t.Errorf("want %q, and no escape, in:\n%s", want, &out)
		}
	}
}
