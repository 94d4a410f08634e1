// These tests are clients of a real server on loopback. Only the model is faked.
package server_test

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"foundry/host/internal/app"
	"foundry/host/internal/event"
	"foundry/host/internal/model/modeltest"
	"foundry/host/internal/run"
	"foundry/host/internal/server"
	"foundry/host/internal/testenv"
	"foundry/sdk/api"
)

const (
	rootToken  = "root-token-for-tests"
	modelKey   = "sk-model-key-5d1e77"
	deskSecret = "desk-secret-90c2ab"
)

// site is a project and its server. As a client it is the admin.
type site struct {
	client
	dir string
	// database is empty when the journal is in the folder.
	database string
	model    *modeltest.Server
	stop     func()
	// tallied counts the calls of the tools tally and pay.
	tallied atomic.Int64
	// held hears of each call of the tool hold, which returns on a send to release.
	held, release chan struct{}
}

// newSite serves the agents default and other, with this added to the config.
func newSite(t *testing.T, config string) *site {
	t.Helper()
	return newSiteOn(t, modeltest.Func(t, puppet), config)
}

func newSiteOn(t *testing.T, model *modeltest.Server, config string) *site {
	t.Helper()
	s := &site{client: client{t: t, token: rootToken}, dir: t.TempDir(), model: model, held: make(chan struct{}, 100), release: make(chan struct{})}
	s.database = testenv.DatabaseURL(t)
	if strings.Contains(config, "desk.wasm") {
		testenv.WriteFile(t, s.dir, "desk.wasm", testenv.GoPlugin(t, "./testdata/desk"))
	}
	s.serve(config)
	return s
}

// withDesk lists testdata/desk, and gives it to the agent clerk. Its table is left open.
const withDesk = `
[agents.clerk]
plugins = ["desk"]
[plugins.desk]
source = "desk.wasm"
`

// loading keeps parallel tests from all compiling the same module.
var loading sync.Mutex

// serve starts a server on the site's data folder, in place of the last. In the
// config, $addr is its address.
func (s *site) serve(config string) {
	s.t.Helper()
	if s.stop != nil {
		s.stop()
	}
	web := httptest.NewUnstartedServer(nil)
	config = strings.ReplaceAll(config, "$addr", web.Listener.Addr().String())
	testenv.WriteFile(s.t, s.dir, "foundry.toml", fmt.Sprintf(`
[models.default]
provider = "openai"
model = "fake"
base_url = %q
api_key_env = "MODEL_KEY"
[agents.default]
prompt = "The team's own prompt."
max_turns = 4
[agents.other]
%s`, s.model.URL, config))
	env := map[string]string{"FOUNDRY_CACHE": testenv.CacheDir(), "MODEL_KEY": modelKey, "DESK_TOKEN": deskSecret, app.DatabaseVariable: s.database}
	project, err := app.OpenProject(app.Launch{Dir: s.dir}, app.System{Getenv: func(name string) string { return env[name] }, Native: s.tools()})
	check(s.t, err)
	project.Config.Server.ShutdownTimeout = 1 // a run that hangs is not waited for
	loading.Lock()
	service, err := app.OpenService(s.t.Context(), project)
	loading.Unlock()
	check(s.t, err)

	log := slog.New(slog.NewTextHandler(s.t.Output(), nil))
	handler := server.New(service, server.Options{RootToken: rootToken, Version: "test", Log: log})
	web.Config.Handler = handler
	web.Start()
	ctx, cancel := context.WithCancel(context.Background())
	var working sync.WaitGroup
	working.Go(func() { service.Work(ctx, log) })
	s.url, s.stop = web.URL, sync.OnceFunc(func() {
		cancel()
		working.Wait()
		handler.EndStreams()
		web.CloseClientConnections()
		web.Close()
		check(s.t, service.Close())
	})
	s.t.Cleanup(s.stop)
}

// stored returns the bytes of every file in the data folder.
func (s *site) stored() string {
	s.t.Helper()
	paths, err := filepath.Glob(filepath.Join(s.dir, ".foundry", "*"))
	check(s.t, err)
	var all strings.Builder
	if s.database != "" {
		all.WriteString(testenv.Dump(s.t, s.database))
	}
	for _, path := range paths {
		// That one is only an index, and SQLite keeps it locked.
		if !strings.HasSuffix(path, "-shm") {
			content, err := os.ReadFile(path)
			check(s.t, err)
			all.Write(content)
		}
	}
	return all.String()
}

func (s *site) lastRequest() modeltest.Request {
	requests := s.model.Requests()
	return requests[len(requests)-1]
}

// puppet is a model that does as the user says. Lines of `call TOOL [JSON]` are one
// turn of calls, whose results it then repeats. "hang" never ends, and "loop" calls
// a tool until the run fails. It repeats anything else.
func puppet(req modeltest.Request) modeltest.Turn {
	var said string
	var results []string
	for _, m := range req.Messages {
		switch m.Role {
		case "user":
			said, results = m.Text, nil
		case "tool":
			results = append(results, m.Text)
		}
	}
	var turn modeltest.Turn
	for line := range strings.Lines(said) {
		if call, ok := strings.CutPrefix(strings.TrimSpace(line), "call "); ok {
			name, arguments, _ := strings.Cut(call, " ")
			turn.Calls = append(turn.Calls, modeltest.Call{Name: name, Arguments: cmp.Or(arguments, "{}")})
		}
	}
	switch {
	case said == "hang":
		return modeltest.Turn{Text: "Let me think", Hang: true}
	case said == "loop":
		return modeltest.Turn{Calls: []modeltest.Call{{Name: "tally", Arguments: "{}"}}}
	case len(results) > 0:
		return modeltest.Turn{Text: strings.Join(results, " | ")}
	case len(turn.Calls) == 0:
		turn.Text = "Heard: " + said
	}
	return turn
}

// tools are native ones, which every agent has.
func (s *site) tools() *run.Plugin {
	return &run.Plugin{ID: app.NativeID, Name: "host", Open: func() run.Session { return toolSession{s} }, Manifest: api.Manifest{Tools: []api.Tool{
		{Name: "tally"}, {Name: "hold"}, {Name: "whoami"}, {Name: "pay", NeedsApproval: true}, {Name: "ship", NeedsApproval: true},
	}}}
}

type toolSession struct{ *site }

func (s toolSession) Call(ctx context.Context, call api.Call, _ run.Host) (json.RawMessage, error) {
	text := call.Name + " done"
	switch call.Name {
	case "tally", "pay":
		text = fmt.Sprint(call.Name, " ", s.tallied.Add(1))
	case "whoami":
		text = fmt.Sprintf("owner=%s instance=%s run=%s", call.Run.Owner, call.Run.InstanceContext, call.Run.Context)
	case "hold":
		s.held <- struct{}{}
		select {
		case <-s.release:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
	return event.Marshal(api.Result{Content: api.Text(text)}), nil
}

func (toolSession) Close() {}
