package main_test

import (
	"encoding/json"
	"net/http"
	"testing"

	"foundry/host/internal/model/modeltest"
)

// hostile would retitle the window, clear the screen, overwrite the line and reverse the text.
const hostile = "before\x1b]0;title\a\x1b[2J\u009b2J\r\b\u202eafter"

var obeyed = []string{"\x1b]", "\x1b[2J", "\a", "\u009b", "\b", "\u202e", "2J\r"}

func hostileJSON() string {
	quoted, _ := json.Marshal(hostile) // a string cannot fail
	return string(quoted)
}

// hostileTurns put the hostile text everywhere that a model and the kit can.
func hostileTurns() []modeltest.Turn {
	input := ` {"text":` + hostileJSON() + "}"
	first := calls("echo"+input, "announce"+input, "fail"+input, "explode"+input, "unknown\x1b[2J", `pay {"to":`+hostileJSON()+"}")
	first.Text = hostile
	return []modeltest.Turn{first, says(hostile)}
}

func TestEscapeSequencesFromModelsAndToolsAreShownAndNotObeyed(t *testing.T) {
	t.Parallel()
	p := newProject(t).install("kit")
	p.script(hostileTurns()...)

	p.run("run", "kit.wasm", "-p", hostile).exits(3).notes("before").hides(obeyed...)
	p.run("approve", "last").exits(0).prints(`before\u001b]0;title`, "after").hides(obeyed...)

	for _, args := range [][]string{{"runs"}, {"runs", "--json"}, {"show", "last"}, {"show", "last", "--json"}, {"__complete", "show", ""}} {
		p.run(args...).exits(0).prints("before").hides(obeyed...)
	}
	equal(t, "output in JSON", p.runs()[0].Output, hostile)
	p.run("call", "kit.wasm", "echo", `{"text":`+hostileJSON()+"}").exits(0).hides(obeyed...)

	p.useModel(modeltest.Raw(t, modeltest.Response{Status: http.StatusBadRequest, Body: `{"error":{"message":` + hostileJSON() + "}}"}))
	p.ask("kit.wasm").exits(1).notes("before").hides(obeyed...)
}

func TestEscapeSequencesInAManifestAreShownAndNotObeyed(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	text := hostileJSON()
	p.write("plain.wasm", manifestModule(t, oneTool))
	p.write("loud.wasm", manifestModule(t, `{"abi":1,"version":`+text+`,"description":`+text+`,
		"agents":[{"name":"a","prompt":`+text+`,"description":`+text+`}],
		"tools":[{"name":"t","description":`+text+`,"inputSchema":{"type":"object","properties":{`+text+`:{}}}}],
		"settings":[{"name":"s","default":`+text+`,"description":`+text+`}],
		"permissions":{"net":[{"rule":"example.com","reason":`+text+`}]}}`))

	for _, args := range [][]string{{"inspect"}, {"inspect", "--json"}, {"inspect", "--against", "plain.wasm"}, {"run", "-p", "Hello"}} {
		p.run(append(args, "loud.wasm")...).exits(0).prints("before").hides(obeyed...)
	}
}
