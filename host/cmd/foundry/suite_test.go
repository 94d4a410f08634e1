package main_test

import (
	"strings"
	"testing"

	"foundry/host/internal/model/modeltest"
)

func TestAWrittenCaseScriptsItsWorldAndNeedsNoSecret(t *testing.T) {
	t.Parallel()
	p := newProject(t).install("kit", "crew")
	p.configure(`[models.default]
provider = "anthropic"
model = "unreached"
[plugins.kit]
source = "kit.wasm"
[plugins.crew]
source = "crew.wasm"
net = ["api.example.com"]
secrets = { CREW_TOKEN = ["api.example.com"] }
[agents.informed]
plugins = ["kit", "crew"]
mcp = ["absent"]
[mcp.absent]
command = "no-such-program"`)
	const passing = `
message: Sign in and pay.
context: {since: 2026-03-01}
set: {region: north}
replies:
  - calls:
      - {tool: sign_in, input: {url: "https://api.example.com/me?x=1"}}
      - {tool: sign_in, input: {url: "https://other.example.com/"}}
      - {tool: whoami}
      - {tool: pay, input: {to: ann}}
  - text: '{"paid": 1}'
http:
  - {request: "GET https://api.example.com/me*", status: 201, json: {name: Ann}}
approvals: {pay: allow}
expect:
  calls:
    - {tool: sign_in, result: '201 {"name":"Ann"}'}
    - {tool: sign_in, fails: true, result: not granted}
    - {tool: whoami, result: 'region=north context={"since":"2026-03-01"}'}
    - {tool: pay, input: {to: ann}}
  no_calls: add
  contains: paid
  lacks: [sorry]
  matches: '\d'
  schema: {type: object, required: [paid]}
  budget: {turns: 2, tokens: 5000}
`
	p.write("tests/passes.yaml", passing)
	p.write("tests/schema.json", `{"type": "object"}`)
	p.run("test").exits(0).prints("1 passed")
	p.lacksFile(".foundry")

	p.write("tests/passes.yaml", "message: Later.")
	for name, change := range map[string][]string{
		"denied":  {"pay: allow", "pay: deny"},
		"unasked": {"approvals: {pay: allow}", "", "/me*", "/you*"},
		"answer":  {"no_calls: add", "no_calls: [pay, whoam]", "contains: paid", "contains: owed", "[sorry]", "[paid]", `'\d'`, "^x", "required: [paid]", "required: [sum]", "turns: 2, tokens: 5000", "turns: 1, tokens: 9"},
		"typo":    {"fails: true", "failz: true"},
	} {
		p.write("tests/"+name+".yaml", strings.NewReplacer(change...).Replace(passing))
	}
	p.run("test", "--junit", "out/junit.xml").exits(1).prints(
		"pay was not called as expected", "did not run: The call was denied", "nothing answers GET https://api.example.com/me?x=1", "pay needs approval",
		"pay must not be called", `did you mean "whoami"?`, `lacks "owed"`, `has "paid"`, "does not match ^x", "does not fit the schema", "took 2 turns", "and may take 9",
		"line 18: there is no key failz", "1 skipped, 3 failed, 1 broken")
	contains(t, p.read("out/junit.xml"), `tests="5" failures="3" errors="1" skipped="1"`)
	p.run("test", "tests/passes.yaml").exits(1).notes("every test was skipped")
	p.run("test", "nowhere").exits(2).notes("there is no nowhere")
}

func TestALiveCaseRepeatsAndIsThenKeptAsARecording(t *testing.T) {
	t.Parallel()
	p := newProject(t).install("kit")
	p.configure("[plugins.kit]\nsource = 'kit.wasm'")
	const sum = "message: Add them.\nexpect: {calls: [add], contains: Three}"
	p.write("tests/sum.yaml", sum)
	add := calls(`add {"a":1,"b":2}`)
	p.script(add, says("Three."), says("Three, I guess."), add, says("Three."))
	p.run("test", "--live", "--repeat", "3", "--update").exits(1).prints("2 of 3 runs passed", "run 2: add was not called")
	p.lacksFile("tests/sum.recording.json")

	model := p.useModel(modeltest.Script(t, add, says("Three.")))
	p.run("test", "--live", "--update").exits(0).prints("1 updated")
	p.run("test").exits(0).prints("\n1 passed\n")
	p.write("tests/sum.yaml", strings.Replace(sum, "Three", "Four", 1))
	p.run("test").exits(1).prints(`lacks "Four"`)
	p.write("tests/sum.yaml", strings.Replace(sum, "them", "these", 1))
	p.run("test").exits(1).prints("record it again")
	equal(t, "the model's requests", len(model.Requests()), 2)
}

func TestACaseWritesNoGrantedFolder(t *testing.T) {
	t.Parallel()
	p := newProject(t).install("files")
	p.write("work/real.txt", "real")
	p.write("tests/edit.yaml", `
message: Edit.
files: {/work/note.txt: staged}
replies:
  - calls: [{tool: read, input: {path: /work/note.txt}}, {tool: write, input: {path: /work/real.txt, content: changed}}]
  - text: Done.
approvals: {"*": allow}
expect: {calls: [{tool: read, result: staged}, write]}`)
	p.run("test", "--plugin", "files.wasm", "--allow-write", "work:/work").exits(0)
	equal(t, "the real file", p.read("work/real.txt"), "real")
}
