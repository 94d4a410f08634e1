package server

import (
	"context"
	"strconv"

	"foundry/host/internal/access"
	"foundry/host/internal/lens"
	"foundry/host/internal/run"
)

type traceInput struct {
	ByID
	After int `query:"after" minimum:"0" doc:"The next of the previous page."`
}

type compareInput struct {
	Left       string   `query:"left" required:"true" maxLength:"128"`
	Right      string   `query:"right" required:"true" maxLength:"128"`
	Calls      []string `query:"calls,explode" doc:"A tool that a run must have called. It may be repeated, as may the next two."`
	Avoids     []string `query:"avoids,explode" doc:"A tool that it must not have called."`
	Says       []string `query:"says,explode" doc:"A text that its answer must hold."`
	LeftScore  string   `query:"leftScore" maxLength:"32" doc:"A judge's number, of which the higher wins."`
	RightScore string   `query:"rightScore" maxLength:"32"`
}

func viewer(c access.Caller) lens.Viewer { return lens.Viewer{Owner: c.Owner} }

func (s *Server) lensRoutes() {
	read := func(path, id, summary string) route {
		return route{pattern: "GET /api/" + path, id: id, summary: summary, role: access.Read, owners: true}
	}
	handle(s, read("runs/{id}/summary", "getRunSummary", "Sum up a run: latency, tokens, cost, calls and enforcement"),
		func(ctx context.Context, c access.Caller, in *ByID) (lens.RunSummary, error) {
			return s.Lenses().Summary(ctx, viewer(c), in.ID)
		})
	handle(s, read("runs/{id}/trace", "getRunTrace", "List a run's tool calls in order"),
		func(ctx context.Context, c access.Caller, in *traceInput) (lens.RunTrace, error) {
			return s.Lenses().Trace(ctx, viewer(c), in.ID, in.After)
		})
	handle(s, read("conversations/{id}/observability", "getObservability", "Say how a conversation and its subagents stand"),
		func(ctx context.Context, c access.Caller, in *ByID) (lens.Overview, error) {
			return s.Lenses().Overview(ctx, viewer(c), in.ID)
		})
	handle(s, read("conversations/{id}/cues", "getCues", "Say who acts next in a conversation"),
		func(ctx context.Context, c access.Caller, in *ByID) (lens.CueLedger, error) {
			return s.Lenses().Cues(ctx, viewer(c), in.ID)
		})
	handle(s, read("compare", "compareRuns", "Compare two runs in quality, cost and latency, and diff their steps"), s.compare)
}

func (s *Server) compare(ctx context.Context, c access.Caller, in *compareInput) (_ lens.Comparison, err error) {
	criteria := lens.Criteria{Calls: in.Calls, Avoids: in.Avoids, Says: in.Says}
	if criteria.LeftScore, err = parseScore(in.LeftScore); err == nil {
		criteria.RightScore, err = parseScore(in.RightScore)
	}
	if err != nil {
		return lens.Comparison{}, run.Invalidf("a score is a finite number, such as 0.8")
	}
	return s.Lenses().Compare(ctx, viewer(c), in.Left, in.Right, criteria)
}

func parseScore(text string) (*float64, error) {
	if text == "" {
		return nil, nil
	}
	score, err := strconv.ParseFloat(text, 64)
	return &score, err
}
