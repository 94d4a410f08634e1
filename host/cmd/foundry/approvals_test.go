package main_test

import (
	"regexp"
	"strings"
	"testing"
)

const payAnn, payBob = `pay {"to":"Ann"}`, `pay {"to":"Bob"}`

// offered returns the arguments of the approve or deny command that a waiting run prints.
func (r result) offered(command string) []string {
	r.t.Helper()
	m := regexp.MustCompile(`foundry (` + command + ` .*)`).FindStringSubmatch(r.exits(3).stderr)
	if m == nil {
		r.t.Fatalf("want a foundry %s command from %s", command, r)
	}
	return strings.Fields(m[1])
}

func TestWaitingRunGoesOnWithTheCommandThatItPrints(t *testing.T) {
	t.Parallel()
	p := newProject(t).install("kit")
	server := p.script(calls(`count {"scope":"plugin"}`, payAnn, "whoami"), says("Paid."))

	approve := p.ask("kit.wasm", "--data", "journal", "--set", "region=eu").notes(`"to": "Ann"`).hides("payment").offered("approve")
	p.run(approve...).answers("Paid.").hides("→ count")

	equal(t, "model requests", len(server.Requests()), 2)
	results := texts(lastRequest(t, server), "tool")
	equal(t, "results", results[:2], []string{"1", "payment 1 went to Ann"})
	contains(t, results[2], "region=eu")
	p.run(approve...).exits(2).notes("already")
}

func TestDenialTellsTheModelWhy(t *testing.T) {
	t.Parallel()
	p := newProject(t).install("kit")
	server := p.script(calls(payAnn), calls(payBob), says("Paid Bob."))
	waiting := p.ask("kit.wasm", "--json").exits(3).endsWith("run.waiting")

	p.run("deny", field(t, "approvalId", waiting)[0], "--reason", "Wrong person.", "--json").exits(3).endsWith("run.waiting")
	p.run("approve", waiting.RunID).answers("Paid Bob.")

	results := texts(lastRequest(t, server), "tool")
	contains(t, results[0], "denied", "did not run", "Wrong person.")
	equal(t, "second result", results[1], "payment 1 went to Bob")
}

func TestApprovalCoversOneCallAndAlwaysOneConversation(t *testing.T) {
	t.Parallel()
	p := newProject(t).install("kit")
	p.script(calls(payAnn, payAnn, payBob), says("Paid."))
	p.ask("kit.wasm", "--conversation", "c").exits(3)

	p.run("approve", "last").exits(3).notes("payment 1").hides("payment 2")
	p.run("approve", "last", "--always").answers("Paid.").notes("payment 3 went to Bob")

	results, _ := p.try([]string{"kit.wasm", "--conversation", "c"}, payAnn)
	equal(t, "later call", results, []string{"payment 4 went to Ann"})
	p.script(calls(payAnn))
	p.ask("kit.wasm", "--conversation", "other").exits(3)
}

func TestYesApprovesEveryCallAndLeavesARecord(t *testing.T) {
	t.Parallel()
	p := newProject(t).install("kit")

	results, r := p.try([]string{"kit.wasm", "--yes", "--json"}, payAnn, payBob)

	equal(t, "results", results, []string{"payment 1 went to Ann", "payment 2 went to Bob"})
	equal(t, "deciders", field(t, "decidedBy", r.events("approval.resolved")...), []string{"cli:tester (--yes)", "cli:tester (--yes)"})
}

func TestCancelFreesAConversationThatWaits(t *testing.T) {
	t.Parallel()
	p := newProject(t).install("kit")
	server := p.script(calls(payAnn), says("Dropped."))
	waiting := p.ask("kit.wasm", "--json", "--conversation", "c").exits(3).endsWith("run.waiting")
	p.ask("kit.wasm", "--conversation", "c").exits(2).notes(waiting.RunID, "approve")

	p.run("cancel", waiting.RunID).exits(0).prints("cancelled")

	p.run("approve", field(t, "approvalId", waiting)[0]).exits(2).notes("cancelled")
	p.ask("kit.wasm", "--conversation", "c").answers("Dropped.")
	contains(t, texts(lastRequest(t, server), "tool")[0], "did not run")
}

func TestConfigAddsToolsThatNeedApproval(t *testing.T) {
	t.Parallel()
	p := newProject(t).install("kit")
	p.script(calls("now"))

	p.configure("[plugins.kit]\nsource = 'kit.wasm'\napprove = ['now']")
	p.ask().exits(3).notes("now (plugin kit) needs approval")
	p.configure("[plugins.kit]\nsource = 'kit.wasm'\napprove = ['nwo']")
	p.ask().exits(2).notes("foundry.toml:3:", `did you mean "now"?`)
}

func TestApprovedCallRunsOnTheBuildThatAsked(t *testing.T) {
	t.Parallel()
	p := newProject(t).install("kit")
	p.script(calls(payAnn), says("Paid."))
	p.ask("kit.wasm").exits(3)

	p.write("kit.wasm", "no longer a module")

	p.run("approve", "last").answers("Paid.").notes("payment 1 went to Ann")
}

func TestApproveWithoutASecretLeavesTheRunWaiting(t *testing.T) {
	t.Parallel()
	p := newProject(t).install("kit")
	p.script(calls(payAnn), says("Paid."))
	p.env["SHOP_TOKEN"] = secretValue
	p.ask("kit.wasm", "--secret", "SHOP_TOKEN@api.example.com").exits(3)

	delete(p.env, "SHOP_TOKEN")
	p.run("approve", "last").exits(2).notes("SHOP_TOKEN")

	p.env["SHOP_TOKEN"] = secretValue
	p.run("approve", "last").answers("Paid.")
}

func TestRequestThatNeedsApprovalIsRefusedWhenNobodyCanAnswer(t *testing.T) {
	t.Parallel()
	p := newProject(t).install("kit")
	web := newSite(t, greet)
	p.configure("[plugins.kit]\nsource = 'kit.wasm'\nask = [%q]", web.host)

	results, _ := p.try(nil, get(web.url))
	contains(t, results[0], "refused: ", "--yes")
	equal(t, "requests", web.visits(), 0)

	results, _ = p.try([]string{"--yes"}, get(web.url))
	equal(t, "with --yes", results, []string{"200 hello from /"})
}
