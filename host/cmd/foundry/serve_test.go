package main_test

import (
	"bufio"
	"io"
	"net/http"
	"os"
	"strings"
	"testing"

	"foundry/host/internal/store"
	"foundry/host/internal/testenv"
	"foundry/sdk/api"
)

// served is foundry serve or foundry dev, once it listens.
type served struct {
	*process
	base, link, token string
}

func (p *project) startServer(command string, args ...string) served {
	p.t.Helper()
	proc := p.start(append([]string{command, "--json", "--addr", "127.0.0.1:0"}, args...)...)
	line := decode[map[string]string](p.t, proc.stdout.await("\n"))
	_, token, _ := strings.Cut(line["url"], "#token=")
	return served{proc, "http://" + line["addr"], line["url"], token}
}

func (s served) open(line, body, accept string) *http.Response {
	s.t.Helper()
	method, path, _ := strings.Cut(line, " ")
	req, err := http.NewRequestWithContext(s.t.Context(), method, s.base+path, strings.NewReader(body))
	if err != nil {
		s.t.Fatal(err)
	}
	req.Header = http.Header{"Authorization": {"Bearer " + s.token}, "Content-Type": {"application/json"}, "Accept": {accept}}
	res, err := http.DefaultClient.Do(req)
	if err != nil {
		s.t.Fatal(err)
	}
	return res
}

// expect checks the status of a request, and returns the body.
func (s served) expect(status int, line, body string) string {
	s.t.Helper()
	res := s.open(line, body, "application/json")
	defer res.Body.Close()
	text, err := io.ReadAll(res.Body)
	if err != nil || res.StatusCode != status {
		s.t.Fatalf("%s: want %d, got %d %s, %v", line, status, res.StatusCode, text, err)
	}
	return string(text)
}

func (s served) chat(conversation, message string) {
	s.t.Helper()
	s.expect(200, "POST /v1/chat/completions", `{"conversation_id":"`+conversation+`","messages":[{"role":"user","content":"`+message+`"}]}`)
}

func TestServeMakesATokenOnceAndPrintsItInTheLink(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.configure("[agents.plain]")
	p.run("serve", "--addr", "127.0.0.1:0").exits(2).notes("model")

	first := p.startServer("serve", "--model", "offline")
	equal(t, "the link", first.link, first.base+"/#token="+strings.TrimSpace(p.read(".foundry/token")))
	first.expect(200, "GET /api/tokens", "")
	p.run("dev", "--addr", strings.TrimPrefix(first.base, "http://")).exits(2).notes("--addr")
	first.interrupt().exits(0)

	second := p.startServer("serve", "--model", "offline")
	second.expect(401, "GET /api/tokens", "")
	second.token = first.token
	second.expect(200, "GET /api/tokens", "")
	second.interrupt().hides(first.token)
	equal(t, "the token in the link of dev", p.startServer("dev").token, first.token)
}

func TestServeTakesItsTokenFromTheEnvironmentAndItsLinkFromTheConfig(t *testing.T) {
	t.Parallel()
	for _, public := range []string{"https://foundry", "https://foundry/foundry/"} {
		p := newProject(t)
		p.env["FOUNDRY_TOKEN"] = "a token of our own"
		p.configure("[agents.plain]\n[server]\npublic_url = %q\nbase_path = '/foundry'", public)
		s := p.startServer("dev")
		equal(t, "the link", s.link, "https://foundry/foundry/")
		s.token = p.env["FOUNDRY_TOKEN"]
		s.expect(200, "GET /foundry/api/tokens", "")
	}
}

// The project has nothing to run, so not even a check that fails lets an address be bound.
func TestServeRefusesAnAddressBeyondLoopbackBeforeAllElse(t *testing.T) {
	t.Parallel()
	const long = "0123456789abcdef"
	for _, tc := range []struct{ config, token, want string }{
		{"", long, "allow_remote"},
		{"allow_remote = true", "", "FOUNDRY_TOKEN"},
		{"allow_remote = true", "short", "at least 16"},
		{"allow_remote = true\nno_auth = true", long, "remove no_auth"},
		{"allow_remote = true", long, "nothing to run"},
	} {
		p := newProject(t)
		p.env["FOUNDRY_TOKEN"] = tc.token
		p.configure("[server]\naddr = '0.0.0.0:0'\n%s", tc.config)
		for _, args := range [][]string{{"serve"}, {"dev", "--addr", ":0"}, {"serve", "--addr", "[::]:0"}} {
			p.run(args...).exits(2).notes(tc.want)
		}
	}
}

func TestTokenCommandsTakeEffectOnARunningServer(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.configure("[agents.plain]")
	s := p.startServer("dev")
	s.token = strings.TrimSpace(p.run("token", "create", "desk", "--role", "run,approve", "--ttl", "30d").exits(0).stdout)
	s.chat("c", "Hi.")
	s.expect(403, "GET /api/tokens", "")
	p.run("token", "list").exits(0).prints("desk", "run approve").hides(s.token, "never")
	p.run("token", "create", "desk").exits(2).notes("already")
	p.run("token", "create", "other", "--role", "boss").exits(2).notes("roles")
	p.run("token", "create", "other", "--ttl", "-1h").exits(2)

	p.run("token", "revoke", "desk").exits(0)
	s.expect(401, "GET /api/runs", "")
	p.run("token", "revoke", "desk").exits(2).notes("no token")
}

func TestARunOfTheCommandLineIsInTheServersStreamAndNotAdopted(t *testing.T) {
	t.Parallel()
	p := newProject(t).install("kit")
	p.configure("[plugins.kit]\nsource = 'kit.wasm'")
	model := p.script(calls(`pay {"to":"north"}`), says("Done."))
	s := p.startServer("dev")
	stream := s.open("GET /api/events", "", "text/event-stream")
	defer stream.Body.Close()

	printed := p.run("run", "--json", "-p", "Pay.").exits(3).events()
	lines := bufio.NewScanner(stream.Body)
	for _, want := range printed {
		for lines.Scan() && !strings.HasPrefix(lines.Text(), "data: ") {
			continue
		}
		got := decode[api.Event](t, strings.TrimPrefix(lines.Text(), "data: "))
		gotData, wantData := decode[map[string]any](t, string(got.Data)), decode[map[string]any](t, string(want.Data))
		delete(wantData, "summary") // which the command line adds to its last event
		equal(t, "the event's data", gotData, wantData)
		got.Data, want.Data = nil, nil
		equal(t, "the event", got, want)
	}

	last := printed[len(printed)-1]
	s.expect(200, "POST /api/approvals/"+field(t, "approvalId", last)[0], `{"decision":"allow_once"}`)
	// The server takes up runs in order, so it has passed this one over by the end of a later one.
	s.chat("later", "Hi.")
	contains(t, s.expect(200, "GET /api/runs/"+last.RunID, ""), `"status":"queued"`)
	p.run("resume", last.RunID).answers("Done.")
	equal(t, "payments", texts(lastRequest(t, model), "tool"), []string{"payment 1 went to north"})
}

func TestAPluginOfTheCommandLineCannotReachTheServer(t *testing.T) {
	t.Parallel()
	p := newProject(t).install("kit")
	p.configure("[agents.plain]")
	s := p.startServer("dev")
	p.run("call", "kit.wasm", "http", `{"url":"`+s.base+`/health"}`, "--allow-net", strings.TrimPrefix(s.base, "http://")).prints("refused")
}

func TestABackupOfARunningServerIsRestored(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.configure("[agents.plain]")
	model := p.script(says("Noted."))
	s := p.startServer("serve")
	token := strings.TrimSpace(p.run("token", "create", "kept", "--role", "run").exits(0).stdout)
	s.chat("c", "Before.")
	p.run("backup", "copy.db").exits(0)
	s.chat("c", "After.")
	p.run("backup", "copy.db").exits(1).notes("exists already")
	s.kill().hides(token)

	if err := os.RemoveAll(p.path(".foundry")); err != nil {
		t.Fatal(err)
	}
	testenv.WriteFile(t, p.dir, ".foundry/"+store.FileName, p.read("copy.db"))
	s = p.startServer("serve")
	s.token = token
	s.chat("c", "Restored.")
	equal(t, "the history", texts(lastRequest(t, model), "user"), []string{"Before.", "Restored."})
}
