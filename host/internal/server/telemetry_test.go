package server_test

import (
	"strings"
	"testing"
)

func TestMetricsCountEachEventOnceAndNameNothingThatAUserChose(t *testing.T) {
	t.Parallel()
	s := newSite(t, "")
	run := s.owner("ann").start("call tally\ncall made_up_name\ncall pay")
	approval := s.pending(run)
	s.await(run, "waiting")
	contains(t, s.get("/api/metrics").text, `foundry_runs_active{status="waiting"} 1`)
	s.decide(approval, "deny").is(200)
	s.await(run, "completed")

	scrape := s.do("GET /api/metrics", nil).is(200)
	contains(t, scrape.header.Get("Content-Type"), "text/plain; version=0.0.4")
	for _, sample := range []string{
		`runs_active{status="waiting"} 0`, `runs_total{agent="default",status="completed"} 1`, `run_duration_seconds_bucket{agent="default",le="+Inf"} 1`,
		`model_requests_total{model="openai/fake",outcome="completed"} 2`, `model_tokens_total{model="openai/fake",type="input"} 20`,
		`model_unmeasured_total{model="openai/fake",figure="cost"} 2`, `tool_calls_total{tool="tally",outcome="completed"} 1`,
		`tool_calls_total{tool="(unknown)",outcome="invalid"} 1`, `denials_total{class="approval"} 1`, `approvals_total{status="denied"} 1`,
	} {
		contains(t, scrape.text, "\nfoundry_"+sample+"\n")
	}
	lacks(t, scrape.text, "made_up_name", `"ann"`, run.at("id"), "\nfoundry_model_cost_total")
}

func TestNDJSONHasTheEventsOfThePages(t *testing.T) {
	t.Parallel()
	s := newSite(t, "")
	ann := s.owner("ann")
	ann.say("call tally")
	s.say("Not Ann's.")

	var want strings.Builder
	for _, e := range ann.get("/api/events").sub("events").items() {
		want.WriteString(e.text + "\n")
	}
	export := ann.do("GET /api/events.ndjson?limit=2", nil).is(200)
	equal(t, "lines", export.text, want.String())
	contains(t, export.text, "run.completed")
	equal(t, "type", export.header.Get("Content-Type"), "application/x-ndjson")
	s.do("GET /api/events.ndjson?after=99999", nil).is(410)
}
