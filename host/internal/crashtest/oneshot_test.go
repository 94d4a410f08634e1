package crashtest

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"foundry/sdk/api"
)

func (p *project) oneShot(conversation, script string, flags ...string) *process {
	p.t.Helper()
	return p.start(append([]string{"run", "--agent", "clerk", "--conversation", conversation, "-p", script}, flags...)...)
}

// runID reads the id from the first event of foundry run --json.
func (proc *process) runID() string {
	proc.t.Helper()
	var first api.Event
	line, _ := proc.firstLine()
	if err := json.Unmarshal([]byte(line), &first); err != nil {
		proc.t.Fatalf("%q is not an event: %v", line, err)
	}
	return first.RunID
}

// killOneShot kills foundry run in the second of three payments, in the conversation "c".
func (p *project) killOneShot(flags ...string) string {
	p.t.Helper()
	p.hold("cut")
	proc := p.oneShot("c", "pay:before pay:cut pay:after", append(flags, "--json")...)
	id := proc.runID()
	p.awaitContact("cut")
	proc.kill()
	return id
}

func TestOrphanedOneShotWaitsForResume(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	id := p.killOneShot()
	expectText(t, p.oneShot("c", "pay:refused").expectExit(2).stderr.String(), id, "foundry resume")

	// A server that has taken up a later run has passed this one over.
	s := p.serve()
	await(t, "the lease to lapse", func() bool { return s.run(id).Orphaned })
	behind := s.say("c", "pay:behind")
	s.expectGoesOn("other")
	if r := s.run(id); !r.Orphaned || s.run(behind).Status != "queued" {
		t.Fatalf("the server touched the conversation of %+v", r)
	}
	expectText(t, p.oneShot("c", "pay:refused").expectExit(2).stderr.String(), id, "was interrupted", "foundry resume", "foundry cancel")

	expectText(t, p.start("resume", id).expectExit(0).stdout.String(), "pay before ok", unknownOutcome, "pay after ok")
	s.expectRun(behind, "completed")
	p.expect(map[string]int{"before": 1, "cut": 1, "after": 1, "behind": 1, "refused": 0})
	s.expectEvents(id, map[string]int{"run.resumed": 1, "run.completed": 1})
}

func TestOrphanedOneShotResumesWithoutItsFile(t *testing.T) {
	t.Parallel()
	for name, fromFlags := range map[string]bool{"config": false, "flags": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := newProject(t)
			var flags []string
			if fromFlags {
				// The file's path is then the plugin's identity, and the flags are all that it is granted.
				config := fmt.Sprintf("[models.default]\nprovider = 'openai'\nmodel = 'script'\nbase_url = %q\n", p.model.URL)
				if err := os.WriteFile(filepath.Join(p.dir, "foundry.toml"), []byte(config), 0o600); err != nil {
					t.Fatal(err)
				}
				flags = []string{"ledger.wasm", "--allow-net", p.addr, "--set", "world=http://" + p.addr}
			}
			id := p.killOneShot(flags...)
			if err := os.Remove(filepath.Join(p.dir, "ledger.wasm")); err != nil {
				t.Fatal(err)
			}
			expectText(t, p.start("resume", id).expectExit(0).stdout.String(), unknownOutcome, "pay after ok")
			p.expect(map[string]int{"before": 1, "cut": 1, "after": 1})
		})
	}
}

func TestOrphanedOneShotEndsWithCancel(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	id := p.killOneShot()
	expectText(t, p.start("cancel", id).expectExit(0).stdout.String(), "cancelled")
	expectText(t, p.start("resume", id).expectExit(2).stderr.String(), "cancelled already")

	// The model learns which call may have happened, and which did not.
	expectText(t, p.oneShot("c", "look:onward").expectExit(0).stdout.String(), "look onward ok")
	requests := p.model.Requests()
	expectText(t, string(requests[len(requests)-1].Body), "pay before ok", unknownOutcome, "/pay/cut", "did not run")
	p.oneShot("c", "pay:cut").expectExit(3)
	p.expect(map[string]int{"before": 1, "cut": 1, "after": 0})
}

func TestOneOfTwoResumesTakesTheRun(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	id := p.killOneShot()
	a, b := p.start("resume", id), p.start("resume", id)
	await(t, "both to exit", func() bool { return a.gone() && b.gone() })
	expectText(t, a.stdout.String()+b.stdout.String(), "pay after ok")
	p.expect(map[string]int{"before": 1, "cut": 1, "after": 1})
	p.serve().expectEvents(id, map[string]int{"run.resumed": 1, "run.completed": 1})
}

func TestProcessesOpenANewFolderAtOnce(t *testing.T) {
	t.Parallel()
	for range 3 {
		p := newProject(t)
		s, a, b := p.launch(), p.oneShot("a", "pay:a"), p.oneShot("b", "pay:b")
		if !s.listening() {
			t.Fatal("the server did not start")
		}
		a.expectExit(0)
		b.expectExit(0)
		if ended := ofType(s.events(""), "run.completed"); len(ended) != 2 || strings.Contains(s.stderr.String(), "ERROR") {
			t.Errorf("the server saw %d runs complete, want 2 and a log with no error", len(ended))
		}
		s.kill()
		p.checkIntegrity()
	}
}
