//go:build unix

package clustertest

import (
	"bytes"
	"errors"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"foundry/host/internal/model/modeltest"
	"foundry/host/internal/rig"
	"foundry/host/internal/store"
	"foundry/host/internal/testenv"
)

// elsewhere is the project as another machine has it: with its config, and none of its modules.
func elsewhere(p *rig.Project) *rig.Project {
	other := *p
	other.Dir = p.T.TempDir()
	config, err := os.ReadFile(filepath.Join(p.Dir, "foundry.toml"))
	if err != nil {
		p.T.Fatal(err)
	}
	testenv.WriteFile(p.T, other.Dir, "foundry.toml", config)
	return &other
}

func awaitLog(s *rig.Server, text string) {
	s.T.Helper()
	rig.Await(s.T, "the log to say "+text, func() bool { return strings.Contains(s.Stderr.String(), text) })
}

func TestAWorkerWithNoModulesDoesAllThatTheAPIAccepts(t *testing.T) {
	t.Parallel()
	p := rig.NewProject(t)
	p.Database = testenv.Postgres(t)
	worker := elsewhere(p).Launch("--role", "worker")
	awaitLog(worker, `publish the plugin "ledger"`)
	api := p.Node("--role", "api")
	if !worker.Listening() {
		t.Fatal("the worker did not start")
	}
	for path, want := range map[string]int{"/health": http.StatusOK, "/health/live": http.StatusOK, "/api/runs": http.StatusNotFound, "/": http.StatusNotFound} {
		if err := worker.Try(path, "", nil, nil); rig.StatusOf(err) != want {
			t.Errorf("the worker answered %s with %v, want %d", path, err, want)
		}
	}
	worker.Get("/api/metrics", nil)

	// Subagents and subscribers.
	r, err := api.TrySay("manager", "tree", "clerk:pay:below", "")
	api.Must(err)
	rig.ExpectText(t, api.ExpectRun(r.ID, "completed").Output, "pay below ok")
	r, err = api.TrySay("audited", "audit", "pay:heard", "")
	api.Must(err)
	api.ExpectRun(r.ID, "completed")
	p.AuditSubscriber(api.Events(r.ID))

	// A decision of the command line.
	id := api.Say("c", "refund:asked")
	api.ExpectRun(id, "waiting")
	p.Start("approve", api.AwaitApproval().ID).ExpectExit(0)
	rig.ExpectText(t, api.ExpectRun(id, "completed").Output, "refund asked ok")

	// A stop.
	p.Hold("stopped")
	id = api.Say("c", "pay:stopped pay:never")
	p.AwaitContact("stopped")
	api.Must(api.Try("/api/runs/"+id+"/cancel", "", struct{}{}, nil))
	api.ExpectRun(id, "cancelled")

	// With no mark in the store, no heartbeat can find this one: only the notification stops it.
	p.Hold("told")
	id = api.Say("c", "look:told")
	p.AwaitContact("told")
	journal, err := store.OpenPostgres(t.Context(), p.Database)
	api.Must(err)
	api.Must(errors.Join(journal.Broadcast(t.Context(), store.TopicStop, id), journal.Close()))
	api.ExpectRun(id, "cancelled")

	// A new build, while a run of the old one waits.
	old := api.Say("old", "refund:upgrade | edition:")
	api.ExpectRun(old, "waiting")
	testenv.WriteFile(t, p.Dir, "ledger.wasm", bytes.ReplaceAll(rig.Ledger(t), []byte("ledger-edition-1"), []byte("ledger-edition-2")))
	upgraded := p.Node("--role", "api")
	rig.ExpectText(t, api.ExpectRun(upgraded.Say("new", "edition:"), "completed").Output, "ledger-edition-2")
	awaitLog(worker, "loaded the build")
	api.Must(upgraded.TryAllow(api.AwaitApproval()))
	rig.ExpectText(t, api.ExpectRun(old, "completed").Output, "ledger-edition-1")

	p.Expect(map[string]int{"below": 1, "heard": 1, "asked": 1, "stopped": 1, "never": 0, "upgrade": 1})
	if log := api.Stderr.String() + upgraded.Stderr.String(); strings.Contains(log, "run taken") {
		t.Errorf("a node that serves only the API took a run:\n%s", log)
	}
}

func TestARollingUpgradeHandsRunsOverAndKeepsBothConfigs(t *testing.T) {
	t.Parallel()
	p := rig.NewProject(t)
	p.Database = testenv.Postgres(t)
	const quick = "[server]\nshutdown_timeout = '1ms'\n"
	p.Configure("net", quick+"[schedules.old]\nagent = 'clerk'\nevery = '24h'\nmessage = 'look:old'")
	before := p.Node()
	p.Hold("cut")
	id := before.Say("c", "look:cut | pay:after")
	p.AwaitContact("cut")

	// Each node would fail what only the other's config has.
	next := elsewhere(p)
	testenv.WriteFile(t, next.Dir, "ledger.wasm", rig.Ledger(t))
	next.Configure("net", quick+"[agents.fresh]\nplugins = ['ledger']\nprompt = 'Be fresh.'\n[schedules.new]\nagent = 'fresh'\nafter = '1ms'\nmessage = 'pay:planned'")
	after := next.Node("--role", "api")
	awaitLog(before, "agents.fresh")
	expectSchedules := func(want ...string) {
		t.Helper()
		var page struct{ Schedules []struct{ ID string } }
		after.Get("/api/schedules", &page)
		if !slices.EqualFunc(page.Schedules, want, func(sc struct{ ID string }, id string) bool { return sc.ID == id }) {
			t.Errorf("the schedules are %v, want %v", page.Schedules, want)
		}
	}
	expectSchedules("new", "old")
	p.Expect(map[string]int{"planned": 0})

	before.Signal(syscall.SIGTERM)
	before.ExpectExit(0)
	if r := after.Run(id); r.Status != "queued" {
		t.Errorf("the run was left %s", r.Status)
	}
	next.Node("--role", "worker")
	rig.ExpectText(t, after.ExpectRun(id, "completed").Output, "look cut ok", "pay after ok")
	p.AwaitContact("planned")
	expectSchedules("new")
	p.Expect(map[string]int{"after": 1, "planned": 1})
}

func TestARoleNeedsPostgreSQL(t *testing.T) {
	t.Parallel()
	p := rig.NewPlain(t, nil, "")
	p.Database = ""
	for flags, want := range map[string]string{
		"--role worker": "set FOUNDRY_DATABASE_URL", "--role boss": "all, api or worker", "--advertise 10.0.0.5": "such as",
	} {
		rig.ExpectText(t, p.Launch(strings.Fields(flags)...).ExpectExit(2).Stderr.String(), want)
	}
}

func TestARunKeepsItsAgentsTableWhenThatGainsAPlugin(t *testing.T) {
	t.Parallel()
	p := rig.NewPlain(t, func(req modeltest.Request) modeltest.Turn { return modeltest.Turn{Text: req.Messages[0].Text} }, "prompt = 'Be brief.'")
	p.Database = testenv.Postgres(t)
	api := p.Node("--role", "api")
	r, err := api.TrySay("default", "c", "Who are you?", "")
	api.Must(err)

	next := elsewhere(p)
	config, err := os.ReadFile(filepath.Join(next.Dir, "foundry.toml"))
	api.Must(err)
	testenv.WriteFile(t, next.Dir, "ledger.wasm", rig.Ledger(t))
	testenv.WriteFile(t, next.Dir, "foundry.toml", string(config)+
		"\nplugins = ['ledger']\n[plugins.ledger]\nsource = 'ledger.wasm'\nload_timeout = '5m'\nconfig = { world = 'unused' }")
	next.Node("--role", "worker")
	rig.ExpectText(t, api.ExpectRun(r.ID, "completed").Output, "Be brief.")
}

func TestAWorkerWithNoConfigRunsAPluginThatIsGivenByPath(t *testing.T) {
	t.Parallel()
	p := rig.NewEmpty(t)
	p.Database = testenv.Postgres(t)
	testenv.WriteFile(t, p.Dir, "ledger.wasm", rig.Ledger(t))
	flags := []string{"--model", "offline", "--set", "world=unused"}
	api := p.Node(append(flags, "--role", "api", "ledger.wasm")...)
	api.Must(os.Remove(filepath.Join(p.Dir, "ledger.wasm")))
	bare := *p
	bare.Dir = t.TempDir()
	bare.Node(append(flags, "--role", "worker")...)
	rig.ExpectText(t, api.ExpectRun(api.Say("c", "edition key=a"), "completed").Output, "ledger-edition-1")
}
