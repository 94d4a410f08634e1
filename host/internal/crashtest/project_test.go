package crashtest

import (
	"bytes"
	"crypto/rand"
	"database/sql"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	_ "modernc.org/sqlite" // the "sqlite" driver

	"foundry/host/internal/testenv"
)

// project is a folder with the ledger, a config and a data folder, and its world.
type project struct {
	*world
	dir, home string
	// token is the project's own, since a dead server's port may pass to another test's.
	token string
}

var compileOnce sync.Once

func newProject(t testing.TB) *project {
	t.Helper()
	dependOnSources()
	// On a cold cache every test would otherwise compile the module at once.
	compileOnce.Do(func() { writeProject(t).start("call", "ledger", "edition", `{"key":""}`).expectExit(0) })
	return writeProject(t)
}

func writeProject(t testing.TB) *project {
	p := &project{world: newWorld(t), dir: t.TempDir(), home: t.TempDir(), token: rand.Text()}
	testenv.WriteFile(t, p.dir, "ledger.wasm", testenv.GoPlugin(t, "./testdata/ledger"))
	p.configure("net", "")
	return p
}

// configure writes foundry.toml. The grant is "net" or "ask".
func (p *project) configure(grant, tables string) {
	testenv.WriteFile(p.t, p.dir, "foundry.toml", fmt.Sprintf(`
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
`, p.model.URL, grant, p.addr, tables))
}

func (p *project) journalPath() string { return filepath.Join(p.dir, ".foundry", "foundry.db") }

// openJournal opens the journal beside Foundry. The caller closes it.
func (p *project) openJournal() *sql.DB {
	p.t.Helper()
	path := "/" + strings.TrimPrefix(filepath.ToSlash(p.journalPath()), "/")
	db, err := sql.Open("sqlite", (&url.URL{Scheme: "file", Path: path, RawQuery: "mode=rw&_pragma=busy_timeout(1000)"}).String())
	if err != nil {
		p.t.Fatal(err)
	}
	return db
}

func (p *project) checkIntegrity() {
	p.t.Helper()
	db := p.openJournal()
	defer db.Close()
	var verdict string
	var dangling int
	err := db.QueryRow(`SELECT (SELECT group_concat(integrity_check, '; ') FROM pragma_integrity_check), (SELECT COUNT(*) FROM pragma_foreign_key_check)`).
		Scan(&verdict, &dangling)
	if err != nil || verdict != "ok" || dangling > 0 {
		p.t.Errorf("the journal's integrity is %q, with %d dangling rows (error: %v)", verdict, dangling, err)
	}
}

// process is a foundry that ends, at the latest, with its test.
type process struct {
	t              testing.TB
	cmd            *exec.Cmd
	stdout, stderr output
	exited         chan struct{}
}

func (p *project) start(args ...string) *process {
	p.t.Helper()
	proc := &process{t: p.t, cmd: exec.Command(binary, args...), exited: make(chan struct{})}
	proc.cmd.Dir, proc.cmd.Stdout, proc.cmd.Stderr = p.dir, &proc.stdout, &proc.stderr
	proc.cmd.Env = []string{
		"HOME=" + p.home, "USERPROFILE=" + p.home, "SYSTEMROOT=" + os.Getenv("SYSTEMROOT"),
		"FOUNDRY_CACHE=" + testenv.CacheDir(), "FOUNDRY_TOKEN=" + p.token, "OPENAI_API_KEY=key-for-the-script-model",
	}
	if err := proc.cmd.Start(); err != nil {
		p.t.Fatal(err)
	}
	go func() {
		_ = proc.cmd.Wait() // the status is in ProcessState
		close(proc.exited)
	}()
	p.t.Cleanup(func() {
		proc.kill()
		if text := proc.stderr.String(); p.t.Failed() && text != "" {
			p.t.Logf("foundry %s wrote:\n%.3000s", args[0], text)
		}
	})
	return proc
}

// kill sends SIGKILL, and returns once the process is gone.
func (proc *process) kill() {
	_ = proc.cmd.Process.Kill() // it may be gone already
	<-proc.exited
}

func (proc *process) gone() bool {
	select {
	case <-proc.exited:
		return true
	default:
		return false
	}
}

func (proc *process) expectExit(status int) *process {
	proc.t.Helper()
	await(proc.t, "foundry "+proc.cmd.Args[1]+" to exit", proc.gone)
	if got := proc.cmd.ProcessState.ExitCode(); got != status {
		proc.t.Fatalf("foundry %s exited with %d, want %d", strings.Join(proc.cmd.Args[1:], " "), got, status)
	}
	return proc
}

// output can be read while a process writes to it.
type output struct {
	mu  sync.Mutex
	buf bytes.Buffer
}

func (o *output) Write(data []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.buf.Write(data)
}

func (o *output) String() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.buf.String()
}

// firstLine waits for a whole line, and reports false if the process ends without one.
func (proc *process) firstLine() (line string, ok bool) {
	proc.t.Helper()
	await(proc.t, "a line of output", func() bool {
		gone := proc.gone()
		line, _, ok = strings.Cut(proc.stdout.String(), "\n")
		return ok || gone
	})
	return line, ok
}

func expectText(t testing.TB, got string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(got, part) {
			t.Errorf("%q is missing from:\n%s", part, got)
		}
	}
}
