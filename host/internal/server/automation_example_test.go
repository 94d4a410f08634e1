package server_test

import (
	"os"
	"strings"
	"testing"

	"foundry/host/internal/testenv"
)

func TestTheIntakeExampleWorksUnderItsOwnConfig(t *testing.T) {
	t.Parallel()
	config, err := os.ReadFile("../../../examples/intake/foundry.toml")
	check(t, err)
	desk, s := newReceiver(t, 200), newIntake(t, "")
	testenv.WriteFile(t, s.dir, ".env", "SURVEYOR_TOKEN=the-surveyors-own-token\nDESK_SECRET="+deskSecret+"\nDESK_URL="+desk.url)
	// This site has other agents too, so the tables must name theirs.
	s.serve(strings.NewReplacer(`source = "."`, `source = "intake.wasm"`,
		"[schedules.digest]", "[schedules.digest]\nagent = 'intake'", "[webhooks.surveyor]", "[webhooks.surveyor]\nagent = 'intake'").Replace(string(config)))
	digest := func() string { return "runId=" + s.post("/api/schedules/digest/run", nil).is(202).at("id") }

	contains(t, s.say(`call form_update {"form":"claim","version":0,"action":"start","answers":[{"field":"policy","value":"HP-1001"},{"field":"email","value":"a@b.c"},`+
		`{"field":"cause","value":"water"},{"field":"date","value":"2026-03-01"},{"field":"estimate","value":900}]}`+
		"\ncall claims_digest\n"+`call follow_up {"note":"Ask for photos.","after":"1d"}`, "agent", "intake", "conversationId", "demo", "owner", "customer-7").at("output"),
		"is complete", `no tool named "claims_digest"`, "Planned sch_")
	s.delivery(digest(), "delivered")
	(<-desk.bodies).has("subject", "Daily digest", "text", "Waiting for a surveyor's report: demo/1.")

	report := s.as("the-surveyors-own-token").post("/api/webhooks/surveyor", object{"type": "report.filed", "claim": "demo/1", "findings": "The floor is lost."}).is(202).at("runId")
	s.delivery("runId="+report, "delivered").has("projection.subject", "Claim demo/1")
	contains(t, (<-desk.bodies).at("text"), "The floor is lost.")
	s.get("/api/runs/"+report).has("conversationId", "demo", "owner", "customer-7")
}
