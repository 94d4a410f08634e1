package browsertest

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"strings"
	"sync"
	"testing"
	"time"

	"foundry/host/internal/model/modeltest"
	"foundry/host/internal/testenv"
)

const (
	rootToken = "7-is-the-token-of-the-tests"
	// patience bounds each wait for a condition, on a machine that may be very busy.
	patience = 45 * time.Second
)

var binary func() (string, error)

func TestMain(m *testing.M) {
	dir, err := os.MkdirTemp("", "foundry-browsertest-")
	if err != nil {
		panic(err)
	}
	defer os.RemoveAll(dir)
	binary = sync.OnceValues(func() (string, error) { return testenv.BuildFoundry(dir) })
	m.Run()
	closeBrowser()
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// until waits for a condition, and reports whether it came.
func until(condition func() bool) bool {
	for deadline := time.Now().Add(patience); !condition(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			return false
		}
	}
	return true
}

// site is a running server, with the agents support and billing, and the plugin shop.
type site struct {
	t     testing.TB
	dir   string
	model *modeltest.Server
	addr  string
	// url is the address of the overview, without its last slash.
	url  string
	kill func()
}

const siteConfig = `
[models.default]
provider = "openai"
model = "scripted"
base_url = %q
max_attempts = 1
price = { input = 3, output = 15 }

[agents.support]
description = "Helps customers with their orders."
prompt = "Help the customer with their orders. Look an order up before you say anything about it."
plugins = ["shop"]
subagents = ["billing"]
max_turns = 6

[agents.billing]
description = "Decides on refunds, and makes them."
prompt = "Refund an order only if it arrived damaged."
plugins = ["shop"]

[plugins.shop]
source = "shop.wasm"
net = [%q]
config = { api = %q }
`

// newSite starts a server whose model is the function, with more added to its config.
func newSite(t testing.TB, model func(modeltest.Request) modeltest.Turn, more string) *site {
	t.Helper()
	testenv.Program(t, "chromium")
	shop := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, `{"id":"A-1001","item":"Trail backpack","total":89,"status":"delivered"}`)
	}))
	t.Cleanup(shop.Close)
	s := &site{t: t, dir: t.TempDir(), model: modeltest.Func(t, model), addr: "127.0.0.1:0"}
	testenv.WriteFile(t, s.dir, "shop.wasm", testenv.GoPlugin(t, "./testdata/shop"))
	testenv.WriteFile(t, s.dir, "foundry.toml", fmt.Sprintf(siteConfig, s.model.URL, shop.Listener.Addr(), shop.URL)+more)
	s.serve()
	return s
}

// serve starts the server, at the address that it last had.
func (s *site) serve() {
	s.t.Helper()
	path, err := binary()
	check(s.t, err)
	cmd := exec.Command(path, "dev", "--json", "--addr", s.addr)
	var stderr bytes.Buffer
	cmd.Dir, cmd.Stderr = s.dir, &stderr
	cmd.Env = []string{"FOUNDRY_TOKEN=" + rootToken, "FOUNDRY_CACHE=" + testenv.CacheDir(), "HOME=" + s.dir}
	stdout, err := cmd.StdoutPipe()
	check(s.t, err)
	check(s.t, cmd.Start())
	s.kill = sync.OnceFunc(func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	})
	s.t.Cleanup(s.kill)
	var listening struct{ Addr, URL string }
	if err := json.NewDecoder(stdout).Decode(&listening); err != nil {
		s.kill()
		s.t.Fatalf("the server did not start: %v\n%s", err, &stderr)
	}
	s.addr, s.url = listening.Addr, strings.TrimSuffix(listening.URL, "/")
}

type object = map[string]any

// reply is as much of any answer of the API as the tests read.
type reply struct{ ID, ConversationID, Status, Token string }

// api makes a request as the admin: a POST if it has a body.
func (s *site) api(path string, body object) (r reply) {
	s.t.Helper()
	req, err := http.NewRequest(http.MethodGet, s.url+path, nil)
	if body != nil {
		encoded, _ := json.Marshal(body) // plain data cannot fail
		req, err = http.NewRequest(http.MethodPost, s.url+path, bytes.NewReader(encoded))
	}
	check(s.t, err)
	req.Header = http.Header{"Authorization": {"Bearer " + rootToken}, "Content-Type": {"application/json"}}
	res, err := http.DefaultClient.Do(req)
	check(s.t, err)
	defer res.Body.Close()
	text, err := io.ReadAll(res.Body)
	if err != nil || res.StatusCode >= 300 || json.Unmarshal(text, &r) != nil {
		s.t.Fatalf("%s: %s %s (%v)", path, res.Status, text, err)
	}
	return r
}

// run starts a run of support in a new conversation, and waits for a status.
func (s *site) run(message, status string) reply {
	s.t.Helper()
	r := s.api("/api/runs", object{"agent": "support", "message": message})
	if !until(func() bool { r = s.api("/api/runs/"+r.ID, nil); return r.Status == status }) {
		s.t.Fatalf("the run of %q is %s, and never became %s", message, r.Status, status)
	}
	return r
}

// lastSaid returns the user's last message, and the results of the calls since.
func lastSaid(req modeltest.Request) (said string, results []string) {
	for _, m := range req.Messages {
		switch m.Role {
		case "user":
			// Context comes after the last message, or as one of its own.
			if text, _, _ := strings.Cut(m.Text, "<context "); text != "" {
				said, results = strings.TrimSpace(text), nil
			}
		case "tool":
			results = append(results, m.Text)
		}
	}
	return said, results
}

func call(name, arguments string) modeltest.Turn {
	return modeltest.Turn{Calls: []modeltest.Call{{Name: name, Arguments: cmp.Or(arguments, "{}")}}}
}

// puppet is a model that makes the call in "call TOOL JSON" and repeats its result,
// never finishes its answer to "hang", and repeats anything else.
func puppet(req modeltest.Request) modeltest.Turn {
	said, results := lastSaid(req)
	order, isCall := strings.CutPrefix(said, "call ")
	switch {
	case len(results) > 0:
		return modeltest.Turn{Text: "Result: " + results[0]}
	case isCall:
		name, arguments, _ := strings.Cut(order, " ")
		return call(name, arguments)
	case strings.HasSuffix(said, "hang"):
		return modeltest.Turn{Text: "Let me think", Hang: true}
	default:
		return modeltest.Turn{Text: "Heard: " + said}
	}
}
