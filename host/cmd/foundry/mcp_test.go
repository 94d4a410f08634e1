package main_test

import (
	"context"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"foundry/host/internal/mcp/mcptest"
)

type mcpResult struct {
	Content           []struct{ Type, Text, MIMEType string }
	StructuredContent json.RawMessage
	IsError           bool
	Meta              map[string]string `json:"_meta"`
}

type mcpSeen struct {
	Tools []struct {
		Name        string
		Annotations struct{ ReadOnlyHint bool }
	}
	Questions []string
	Results   []mcpResult
}

// officialClient has the TypeScript client follow a plan, and make calls written as for [calls].
func (p *project) officialClient(plan map[string]any, specs ...string) mcpSeen {
	p.t.Helper()
	node, dir := mcptest.Official(p.t)
	var list []any
	for _, call := range calls(specs...).Calls {
		list = append(list, map[string]any{"name": call.Name, "arguments": json.RawMessage(call.Arguments)})
	}
	plan["calls"] = list
	encoded, _ := json.Marshal(plan)
	cmd := p.command(filepath.Join(dir, "client.js"), string(encoded))
	cmd.Path = node
	return decode[mcpSeen](p.t, launch(p.t, cmd).wait().exits(0).stdout)
}

func TestTheOfficialClientListsAndCallsTools(t *testing.T) {
	t.Parallel()
	p := newProject(t).install("kit")
	p.write("notes/todo.txt", "Buy milk.")
	p.write("private.txt", "Not granted.")
	yes := map[string]any{"action": "accept", "content": map[string]bool{"allow": true}}

	seen := p.officialClient(map[string]any{
		"command": binary, "args": []string{"mcp", "kit.wasm", "--allow-read", "notes:/notes"},
		"answers": []any{map[string]string{"action": "decline"}, map[string]string{"action": "accept"}, yes},
	}, `add {"a":2,"b":3}`, `next {"n":41}`, `picture`, `add {"a":"two"}`, `explode {"text":"boom"}`,
		`read_file {"path":"/notes/todo.txt"}`, `read_file {"path":"/notes/../private.txt"}`, `pay {"to":"eve"}`, `pay {"to":"mallory"}`, `pay {"to":"ann"}`)

	hints := map[string]bool{}
	for _, tool := range seen.Tools {
		hints[tool.Name] = tool.Annotations.ReadOnlyHint
	}
	if readOnly, listed := hints["pay"]; !hints["add"] || !listed || readOnly {
		t.Errorf("the tools and their hints: %v", hints)
	}
	for i, want := range []struct {
		text   string
		failed bool
	}{
		{"5", false}, {`{"n":42}`, false}, {"A chart.", false}, {"do not fit the schema", true}, {"boom", true},
		{"Buy milk.", false}, {"private.txt", true}, {"was denied", true}, {"was denied", true}, {"payment 1 went to ann", false},
	} {
		contains(t, seen.Results[i].Content[0].Text, want.text)
		equal(t, "isError of "+want.text, seen.Results[i].IsError, want.failed)
	}
	equal(t, "structured content", string(seen.Results[1].StructuredContent), `{"n":42}`)
	equal(t, "the image", seen.Results[2].Content[1].MIMEType, "image/png")
	contains(t, seen.Questions[2], "pay (plugin kit) needs approval", `{"to":"ann"}`)
	p.run("show", seen.Results[9].Meta["foundry/runId"]).exits(0).prints("payment 1 went to ann")
}

func TestTheOfficialClientUsesTheServer(t *testing.T) {
	t.Parallel()
	p := newProject(t).install("kit")
	p.script(says("Hello from the agent."))
	s := p.startServer("dev", "kit.wasm")

	seen := p.officialClient(map[string]any{"url": s.base + "/api/mcp", "token": s.token, "answers": []any{}}, `add {"a":2,"b":3}`, `ask_default {"message":"Hi."}`, `pay {"to":"ann"}`)

	equal(t, "the sum", seen.Results[0].Content[0].Text, "5")
	equal(t, "the answer", seen.Results[1].Content[0].Text, "Hello from the agent.")
	contains(t, seen.Results[2].Content[0].Text, "needs a person's approval")
	contains(t, s.expect(200, "GET /api/approvals?status=pending", ""), `"tool":"pay"`)
	s.interrupt().exits(0)
}

// startMCP runs foundry mcp for a client.
func (p *project) startMCP(user mcptest.User, args ...string) (*mcptest.Client, *process) {
	p.t.Helper()
	cmd := p.command(append([]string{"mcp"}, args...)...)
	in, err := cmd.StdinPipe()
	if err != nil {
		p.t.Fatal(err)
	}
	from, to, err := os.Pipe()
	if err != nil {
		p.t.Fatal(err)
	}
	defer to.Close()
	cmd.Stdout = to
	proc := launch(p.t, cmd)
	return mcptest.OverStreams(p.t, from, in, user), proc
}

func TestACallWaitsForFoundryApproveWhenTheClientCannotAsk(t *testing.T) {
	t.Parallel()
	p := newProject(t).install("kit")
	client, proc := p.startMCP(nil, "kit.wasm")

	waiting := client.Call(t.Context(), "pay", `{"to":"ann"}`)
	command := regexp.MustCompile(`foundry (approve apr_\w+)`).FindStringSubmatch(waiting)
	if command == nil {
		t.Fatal(waiting)
	}
	equal(t, "another call meanwhile", client.Call(t.Context(), "next", `{"n":9007199254740993}`), `{"n":9007199254740994}`)
	p.run(strings.Fields(command[1])...).exits(0)
	equal(t, "the result", client.Call(t.Context(), "foundry_wait", `{"runId":"`+regexp.MustCompile(`run_\w+`).FindString(waiting)+`"}`), "payment 1 went to ann")
	contains(t, client.Call(t.Context(), "foundry_wait", `{"runId":"run_other"}`), "error: no call of this session")

	contains(t, client.Call(t.Context(), "pay", `{"to":"bob"}`), "needs a person's approval")
	client.Close()
	proc.wait().exits(0)
	p.run("runs", "--status", "cancelled").exits(0).prints("bob")
}

func TestServedAgentsAskTheClientsUserAndKeepConversations(t *testing.T) {
	t.Parallel()
	p := newProject(t).install("kit")
	p.configure("[plugins.kit]\nsource = 'kit.wasm'\n[agents.clerk]\nplugins = ['kit']")
	_, unready := p.startMCP(nil)
	unready.stderr.await("The agent clerk is not served")
	model := p.script(calls(`pay {"to":"ann"}`), says("Paid."), says("Yes, once."))
	client, _ := p.startMCP(func(question string) bool { return strings.Contains(question, "ann") })

	answer, conversation, _ := strings.Cut(client.Call(t.Context(), "ask_clerk", `{"message":"Pay Ann."}`), "\nconversationId: ")
	equal(t, "the answer", answer, "Paid.")
	contains(t, client.Call(t.Context(), "ask_clerk", `{"message":"Did you?","conversationId":"`+conversation+`"}`), "Yes, once.")
	equal(t, "what the model remembers", texts(lastRequest(t, model), "tool"), []string{"payment 1 went to ann"})
	contains(t, client.Call(t.Context(), "ask_clerk", `{"message":" "}`), "error: the message is empty")
}

func TestMCPCallsCanShareAConversationAndBeCancelled(t *testing.T) {
	t.Parallel()
	p := newProject(t).install("kit")
	client, _ := p.startMCP(nil, "kit.wasm", "--yes", "--conversation", "desk", "--call-timeout", "1h")
	equal(t, "the first", client.Call(t.Context(), "pay", `{"to":"ann"}`), "payment 1 went to ann")

	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	go client.Call(ctx, "spin", "{}")
	for !strings.Contains(p.run("runs", "--status", "running").exits(0).stdout, "spin") { //nolint:revive // each try takes a while
	}
	cancel()
	equal(t, "the next", client.Call(t.Context(), "pay", `{"to":"bob"}`), "payment 2 went to bob")
	p.run("runs", "--status", "cancelled").exits(0).prints("spin")
}

func TestMCPAnswersPipedRequestsAndPrintsNothingElse(t *testing.T) {
	t.Parallel()
	p := newProject(t).install("kit")
	r := p.pipe(`{"jsonrpc":"2.0","id":1,"method":"initialize","params":{"protocolVersion":"2024-11-05","capabilities":{},"clientInfo":{"name":"sh","version":"1"}}}
{"jsonrpc":"2.0","method":"notifications/initialized"}
{"jsonrpc":"2.0","id":2,"method":"tools/call","params":{"name":"announce","arguments":{"text":"news"}}}
`, "mcp", "kit.wasm").exits(0).prints(`"protocolVersion":"2024-11-05"`, `"text":"announced"`)
	equal(t, "lines of output", strings.Count(r.stdout, "\n"), 2)
	p.pipe("hello\n", "mcp", "kit.wasm").exits(1).notes("does not speak MCP")
}

func TestAPluginCannotRewriteAServersProgram(t *testing.T) {
	t.Parallel()
	p := newProject(t).install("kit")
	p.write("server.js", "// Runs outside the sandbox.")
	p.configure("[mcp.own]\ncommand = 'node'\nargs = ['server.js']")
	write := func(name string) result {
		return p.run("call", "kit.wasm", "write_file", `{"path":"/work/`+name+`","text":"x"}`, "--allow-write", ".:/work")
	}
	write("other.js").exits(0)
	write("server.js").exits(1)
	equal(t, "the program", p.read("server.js"), "// Runs outside the sandbox.")
}

func TestAnAgentUsesTheEverythingServer(t *testing.T) {
	t.Parallel()
	node, dir := mcptest.Official(t)
	const secret = "demo-token-51c0ffee"
	p := newProject(t)
	p.env["DEMO_TOKEN"] = secret
	p.configure(`[mcp.demo]
command = %q
args = [%q]
env = { TOKEN = "${DEMO_TOKEN}" }
pass_env = ["USER"]
allow = ["echo", "get-*"]
ask = ["get-sum"]
hide = ["gzip-*"]
[agents.default]
mcp = ["demo"]`, node, mcptest.Everything(dir))

	results, _ := p.try(nil, `demo_echo {"message":"hi"}`, "demo_get-env", "demo_get-tiny-image", `demo_echo {}`, "demo_gzip-file-as-resource")
	equal(t, "the echo", results[0], "Echo: hi")
	contains(t, results[1], `"USER": "tester"`, `"TOKEN"`)
	lacks(t, results[1], secret, "OPENAI", "FOUNDRY_CACHE", "HOME")
	contains(t, results[3], "do not fit the schema")
	contains(t, results[4], "There is no tool")
	stored, _ := filepath.Glob(p.path(".foundry/*.db*"))
	for _, file := range stored {
		lacks(t, p.read(".foundry/"+filepath.Base(file)), secret)
	}
	equal(t, "a journal was searched", len(stored) > 0, true)

	// The server says that this tool only reads.
	model := p.script(calls(`demo_get-sum {"a":2,"b":3}`), says("Five."))
	p.run("run", "-p", "Add.").exits(3)
	p.run("approve", "last").exits(0).answers("Five.")
	contains(t, texts(lastRequest(t, model), "tool")[0], "is 5")

	p.run("inspect", "demo").exits(0).prints("echo(message) [allow]", "get-sum(a, b) [ask]", "toggle-simulated-logging() [ask]", "[hide]")
	p.write("foundry.toml", strings.Replace(p.read("foundry.toml"), "get-sum", "get-sun", 1))
	p.run("run", "-p", "Add.").exits(2).notes("foundry.toml:7", `did you mean "get-sum"`)
}

func TestAnAgentOutlivesARestartOfTheEverythingServer(t *testing.T) {
	t.Parallel()
	node, dir := mcptest.Official(t)
	listen := func(port string) (*process, string) {
		cmd := exec.CommandContext(t.Context(), node, "--import", "./loopback.js", mcptest.Everything(dir), "streamableHttp")
		cmd.Dir, cmd.Env = dir, append(os.Environ(), "LOOPBACK_PORT="+port)
		proc := launch(t, cmd)
		proc.stdout.await("port=")
		return proc, proc.stdout.await(";")
	}
	everything, port := listen("0")
	p := newProject(t).install("kit")
	p.configure("[mcp.demo]\nurl = 'http://127.0.0.1:%s/mcp'\nallow = ['*']\n[agents.default]\nmcp = ['demo']", port)
	echo := calls(`demo_echo {"message":"hi"}`)
	model := p.script(echo, says("Done."), echo, says("Done."), echo, says("Done."))
	s := p.startServer("dev")
	result := func(conversation string) string {
		s.chat(conversation, "Go.")
		return texts(lastRequest(t, model), "tool")[0]
	}

	equal(t, "at first", result("one"), "Echo: hi")
	contains(t, s.expect(200, "GET /api/agents/default", ""), `"transport":"http"`, `"treatment":"allow"`)
	everything.kill()
	contains(t, result("two"), `"demo"`, "cannot be reached")
	p.run("run", "-p", "Go.").exits(2).notes("foundry.toml:1", `cannot use the MCP server "demo"`, "that the server is running")
	p.run("call", "kit.wasm", "add", `{"a":1,"b":1}`).exits(0).answers("2")
	listen(port)
	equal(t, "after a restart", result("three"), "Echo: hi")
	s.interrupt().exits(0)
}
