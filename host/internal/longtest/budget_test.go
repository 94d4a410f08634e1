package longtest

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"foundry/host/internal/model/modeltest"
)

// priced makes a request of 10 input and 5 output tokens cost 2.
const priced = "price = { input = 100000, output = 200000 }\n"

// forRequests returns, for each budget that counts, the value that n requests spend exactly.
func forRequests(n int) map[string]int {
	return map[string]int{"tokens": 15 * n, "cost": 2 * n, "turns": n}
}

// toil is more turns than any budget here allows.
func toil() (rounds []round) {
	for i := range 30 {
		rounds = append(rounds, round{use("echo", fmt.Sprint(i))})
	}
	return rounds
}

func (r result) overspends(key string) {
	r.t.Helper()
	r.exits(1, "foundry: the run's "+key+" budget", "--budget "+key+"=", "[budget]")
}

func eachBudget(t *testing.T, requests int, test func(t *testing.T, key, flag string)) {
	for key, value := range forRequests(requests) {
		t.Run(key, func(t *testing.T) {
			t.Parallel()
			test(t, key, fmt.Sprintf("--budget=%s=%d", key, value))
		})
	}
}

func TestNoRequestStartsOnceABudgetIsSpent(t *testing.T) {
	t.Parallel()
	eachBudget(t, 4, func(t *testing.T, key, flag string) {
		p := newProject(t, obey, setup{model: priced})
		p.ask("lead", plan(toil()...), flag, "--conversation", "c").overspends(key)
		equal(t, "the requests", len(p.model.Requests()), 4)
		// The next run has a budget of its own, and may use all of it.
		p.ask("lead", plan(toil()[:3]...), flag, "--conversation", "c").answers("[0, 1, 2]")
	})
}

func TestSubagentsSideBySideShareTheBudget(t *testing.T) {
	t.Parallel()
	eachBudget(t, 6, func(t *testing.T, key, flag string) {
		p := newProject(t, obey, setup{model: priced})
		keys := []string{"held1", "held2", "held3"}
		var helpers round
		for _, key := range keys {
			helpers = append(helpers, delegate("helper", append([]round{{use("visit", key)}}, toil()...)...))
		}
		proc := p.begin("lead", plan(helpers), flag)
		// Four requests are paid for. One helper spends the rest while the others are in their tools.
		p.world.await(keys...)
		p.world.release("held2")
		await(t, "that helper to fail", func() bool { return len(p.events(p.children("last")[1], "run.failed")) == 1 })
		p.world.release("held1")
		p.world.release("held3")
		proc.wait().overspends(key)
		equal(t, "the requests", len(p.model.Requests()), 6)
	})
}

func TestRacingSubagentsOvershootByNoMoreThanWhatWasUnderWay(t *testing.T) {
	t.Parallel()
	eachBudget(t, 25, func(t *testing.T, key, flag string) {
		p := newProject(t, obey, setup{model: priced})
		p.ask("lead", plan(slices.Repeat(round{delegate("helper", toil()...)}, 6)), flag).overspends(key)
		most := 25 + 5
		if key == "turns" {
			most = 25 // a turn is counted before it starts
		}
		if n := len(p.model.Requests()); n < 25 || n > most {
			t.Errorf("%d requests, want 25 to %d", n, most)
		}
	})
}

func TestSpendingOutlivesAKillAndAWait(t *testing.T) {
	t.Parallel()
	eachBudget(t, 9, func(t *testing.T, key, flag string) {
		p := newProject(t, obey, setup{model: priced})
		second := append([]round{{use("visit", "held")}, {use("pay", "bill")}}, toil()...)
		proc := p.begin("lead", plan(round{delegate("helper", toil()[:1]...)}, round{delegate("helper", second...)}), flag)
		p.world.await("held")
		proc.kill()
		p.run("resume", "last").exits(3)
		p.run("approve", "last").overspends(key)
		equal(t, "the requests", len(p.model.Requests()), 9)
	})
}

func TestRetryDoesNotStartOnceAnotherSubagentHasSpentTheBudget(t *testing.T) {
	t.Parallel()
	arrived, spent := make(chan struct{}), make(chan struct{})
	var attempts atomic.Int32
	wait := func(c chan struct{}) {
		select {
		case <-c:
		case <-t.Context().Done():
		}
	}
	p := newProject(t, func(req request) turn {
		switch said(req, "user") {
		case "flaky":
			if attempts.Add(1) == 1 {
				close(arrived)
			}
			wait(spent)
			return turn{Status: http.StatusServiceUnavailable, Text: "busy"}
		case "costly":
			wait(arrived)
			return turn{Calls: round{use("visit", "paid")}, Usage: &modeltest.Usage{Input: 1000}}
		}
		return obey(req)
	}, setup{})
	proc := p.begin("lead", plan(round{tell("helper", "flaky"), tell("helper", "costly")}), "--budget", "tokens=500")
	p.world.await("paid")
	close(spent)
	proc.wait().overspends("tokens")
	equal(t, "the attempts", attempts.Load(), 1)
}

func TestTimeBudgetEndsWhatIsUnderWayAndStartsNothing(t *testing.T) {
	t.Parallel()
	p := newProject(t, func(req request) turn {
		if said(req, "user") == "hang" {
			return turn{Text: "Let me ", Hang: true}
		}
		return obey(req)
	}, setup{})
	p.ask("lead", plan(round{tell("helper", "hang"), delegate("helper", round{use("visit", "held")})}), "--budget", "time=3s").overspends("time")
	if n := len(p.model.Requests()); n > 3 {
		t.Errorf("%d requests, though none after the third can start in time", n)
	}
	for _, child := range p.children("last") {
		equal(t, "the ends of a subagent", len(p.events(child, "run.failed"))+len(p.events(child, "run.cancelled")), 1)
	}
}

// The budget is lowered before the resume, to less than the run is known to have taken.
func TestTimeInASubagentOutlivesAKill(t *testing.T) {
	t.Parallel()
	p := newProject(t, obey, setup{rest: "[budget]\ntime = '1h'"})
	proc := p.begin("lead", plan(round{delegate("helper", round{use("visit", "held")})}))
	p.world.await("held")
	// A resume gives up only after the worker has kept its lease for a whole term, which is 4 s.
	p.run("resume", "last").exits(2, "still running")
	proc.kill()
	p.configure(setup{rest: "[budget]\ntime = '2s'"})
	p.run("resume", "last").overspends("time")
	equal(t, "the requests", len(p.model.Requests()), 2)
}

func TestBudgetComesFromFlagThenAgentThenTable(t *testing.T) {
	t.Parallel()
	p := newProject(t, obey, setup{rest: "[budget]\nturns = 2\ntokens = 60\n[agents.lead]\nplugins = ['crew']\nbudget = { turns = 3 }"})
	p.ask("helper", plan(toil()...)).exits(1, "turns budget of 2")
	p.ask("lead", plan(toil()...)).exits(1, "turns budget of 3")
	p.ask("lead", plan(toil()...), "--budget", "turns=9").exits(1, "tokens budget of 60")
	s := p.serve("--budget", "turns=1")
	contains(t, s.expect(s.say("lead", plan(toil()...)), "failed").Error, "turns budget of 1")
}

func TestTreeIsBoundedWithNoBudgetGiven(t *testing.T) {
	t.Parallel()
	p := newProject(t, obey, setup{rest: "[limits]\nmax_turns = 2"})
	p.ask("lead", plan(slices.Repeat(round{delegate("helper", toil()...)}, 16))).overspends("turns")
	equal(t, "the requests", len(p.model.Requests()), 20)
}

func TestBudgetHoldsWhenTheProviderCountsNothing(t *testing.T) {
	t.Parallel()
	p := newProject(t, func(req request) turn {
		reply := obey(req)
		reply.Usage = &modeltest.Usage{}
		return reply
	}, setup{model: priced})
	p.ask("lead", plan(toil()...), "--budget", "tokens=3000").overspends("tokens")
	equal(t, "the cost, which was not measured", p.events("last", "run.failed")[0].Data.Cost, nil)
}

func TestCostFollowsThePricesOfEachModel(t *testing.T) {
	t.Parallel()
	metered := func(req request) turn {
		reply := obey(req)
		reply.Usage = &modeltest.Usage{Input: 1e6, Cached: 5e5, Output: 25e4}
		return reply
	}
	helper := "[agents.helper]\nplugins = ['crew']\nmodel = 'small'" + modelTable("small", modeltest.Func(t, metered))
	s := setup{model: "price = { input = 4, output = 16, cache_read = 1 }", rest: helper + "price = { input = 1, output = 2 }"}
	p := newProject(t, metered, s)
	p.ask("lead", plan(round{delegate("helper")})).exits(0)
	equal(t, "the cost of a request", p.events("last", "model.completed")[0].Data.Cost, new(2+0.5+4))
	equal(t, "the cost of the tree", p.events("last", "run.completed")[0].Data.Cost, new(2*6.5+1.5))

	s.rest = helper
	p.configure(s)
	p.ask("lead", plan(round{delegate("helper")})).exits(0)
	equal(t, "the cost with a price missing", p.events("last", "run.completed")[0].Data.Cost, nil)
	before := len(p.model.Requests())
	p.ask("lead", "Go.", "--budget", "cost=5").exits(2, "openai/small has no price")
	equal(t, "the requests", len(p.model.Requests()), before)
}

func TestBadBudgetsAndPricesAreRefused(t *testing.T) {
	t.Parallel()
	p := newProject(t, obey, setup{})
	for flag, want := range map[string]string{
		"token=5": `"tokens"`, "tokens=0": "above zero", "turns=1.5": "whole number", "cost=NaN": "above zero",
		"cost=$1": "cost=10", "cost": "cost=10", "time=10": "30s", "time=0s": "30s",
	} {
		p.ask("lead", "Go.", "--budget", flag).exits(2, "--budget", want)
	}
	for _, s := range []setup{
		{model: "price = { input = 1 }"}, {model: "price = { input = -1, output = 1 }"}, {model: "price = { input = inf, output = 1 }"},
		{model: "fallback = 'nobody'"}, {rest: "[budget]\ncost = 0"}, {rest: "[budget]\ncost = nan"}, {rest: "[budget]\ntokens = -1"},
	} {
		p.configure(s)
		p.ask("lead", "Go.").exits(2, "foundry.toml:")
	}
	equal(t, "the requests", len(p.model.Requests()), 0)
}

func TestFallbackTakesOverAndTheFailedModelsTextIsDiscarded(t *testing.T) {
	t.Parallel()
	spare := modeltest.Func(t, obey)
	p := newProject(t, func(request) turn { return turn{Text: "half a thought ", Cut: true} },
		setup{model: "max_attempts = 2\nfallback = 'spare'", rest: modelTable("spare", spare)})
	p.ask("lead", plan(round{use("echo", "a")}, round{use("pay", "b")}), "--budget", "turns=3").exits(3, "openai/spare takes over")
	p.run("approve", "last").answers("[a, b#1]")
	equal(t, "the requests to the first model, also after a wait", len(p.model.Requests()), 2)
	for _, req := range spare.Requests() {
		lacks(t, string(req.Body), "half a thought")
	}
	equal(t, "who took over", p.events("last", "model.fallback")[0].Data.Model, "openai/spare")
}

func TestFallbacksThatNameEachOtherAreEachTriedOnce(t *testing.T) {
	t.Parallel()
	refuse := func(text string) func(request) turn {
		return func(request) turn { return turn{Status: http.StatusUnauthorized, Text: text} }
	}
	spare := modeltest.Func(t, refuse("spare says no"))
	p := newProject(t, refuse("first says no"), setup{model: "fallback = 'spare'", rest: modelTable("spare", spare) + "fallback = 'default'"})
	r := p.ask("lead", "Go.").exits(1, "first says no")
	contains(t, r.stderr[strings.LastIndex(r.stderr, "foundry: "):], "spare says no")
	equal(t, "the requests", []int{len(p.model.Requests()), len(spare.Requests())}, []int{1, 1})
}
