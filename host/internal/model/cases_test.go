package model_test

import (
	"testing"

	"foundry/host/internal/loop"
	"foundry/host/internal/model"
	"foundry/host/internal/model/modeltest"
)

func TestProviderCasesHoldForEveryCompatibleProvider(t *testing.T) {
	for _, provider := range model.Providers() {
		if provider == "anthropic" || provider == "offline" {
			continue
		}
		for _, c := range modeltest.Cases(t) {
			t.Run(provider+"/"+c.Name, func(t *testing.T) {
				server := c.Serve(t)
				a := newAgent(t, server.URL, model.Config{Provider: provider})
				answer, err := a.run()

				var want []string
				for _, call := range c.Expect.ToolCalls {
					want = append(want, call.Name+canonical(call.Arguments))
				}
				equal(t, "calls", a.ran, want)
				if failed := c.Expect.Outcome == "failed"; failed != (err != nil) {
					t.Fatalf("want the outcome %s, got the error %v", c.Expect.Outcome, err)
				} else if failed {
					contains(t, err, c.Expect.ErrorContains)
					return
				}
				equal(t, "answer", answer, c.Expect.Text)
				contains(t, a.shown(loop.ProgressText), c.Expect.Text)
				for _, want := range c.Expect.NextRequestContains {
					contains(t, server.Requests()[1].Body, want)
				}
			})
		}
	}
}
