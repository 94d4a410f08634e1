package rig

import (
	"crypto/rand"
	"fmt"
	"sync"
	"testing"

	"foundry/host/internal/model/modeltest"
	"foundry/host/internal/testenv"
)

// Project is a folder with a config and a data folder, and its world.
type Project struct {
	*World
	Dir string
	// Token is the project's own, since a dead server's port may pass to another test's.
	Token string
	// Database is the URL of the journal, or empty for SQLite.
	Database string
	// Env holds more variables for the processes that are started from now on.
	Env []string

	home string
}

// NewEmpty is a project whose config is yet to be written. FOUNDRY_TEST_STORE chooses its database.
func NewEmpty(t testing.TB) *Project {
	testenv.DependOnSources()
	return &Project{Database: testenv.DatabaseURL(t), World: newWorld(t), Dir: t.TempDir(), Token: rand.Text(), home: t.TempDir()}
}

// UsePostgres gives the processes that are started from now on an empty database.
func (p *Project) UsePostgres() {
	p.T.Helper()
	p.Database = testenv.Postgres(p.T)
}

// NewPlain is a project with one agent and no plugin. The agent's table is left open.
func NewPlain(t testing.TB, reply func(modeltest.Request) modeltest.Turn, more string) *Project {
	p := NewEmpty(t)
	p.Model = modeltest.Func(t, reply)
	testenv.WriteFile(t, p.Dir, ".env", "SIGNING="+rand.Text())
	testenv.WriteFile(t, p.Dir, "foundry.toml", fmt.Sprintf("[models.default]\nprovider = 'openai'\nmodel = 'script'\nbase_url = %q\n[agents.default]\n%s", p.Model.URL, more))
	return p
}

var compileOnce sync.Once

// NewProject is a project with the ledger.
func NewProject(t testing.TB) *Project {
	t.Helper()
	// On a cold cache every test would otherwise compile the module at once.
	compileOnce.Do(func() { withLedger(t).Start("call", "ledger", "edition", `{"key":""}`).ExpectExit(0) })
	return withLedger(t)
}

func withLedger(t testing.TB) *Project {
	p := NewEmpty(t)
	testenv.WriteFile(t, p.Dir, "ledger.wasm", Ledger(t))
	p.Configure("net", "")
	return p
}

// Ledger returns the plugin whose tools have their effects on the world.
func Ledger(t testing.TB) []byte {
	return testenv.GoPlugin(t, "foundry/host/internal/rig/testdata/ledger")
}

// Configure writes the foundry.toml of a project with the ledger. The grant is "net" or "ask".
func (p *Project) Configure(grant, tables string) {
	testenv.WriteFile(p.T, p.Dir, "foundry.toml", fmt.Sprintf(`
[models.default]
provider = "openai"
model = "script"
base_url = %q

[plugins.ledger]
source = "ledger.wasm"
call_timeout = "5m"
load_timeout = "5m"
%s = [%q]
config = { world = "http://%[3]s" }

%s
`, p.Model.URL, grant, p.Addr, tables))
}
