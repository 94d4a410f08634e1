package crashtest

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"foundry/host/internal/rig"
	"foundry/sdk/api"
)

func oneShot(p *rig.Project, conversation, script string, flags ...string) *rig.Process {
	p.T.Helper()
	return p.Start(append([]string{"run", "--agent", "clerk", "--conversation", conversation, "-p", script}, flags...)...)
}

// runID reads the id from the first event of foundry run --json.
func runID(proc *rig.Process) string {
	proc.T.Helper()
	var first api.Event
	line, _ := proc.FirstLine()
	if err := json.Unmarshal([]byte(line), &first); err != nil {
		proc.T.Fatalf("%q is not an event: %v", line, err)
	}
	return first.RunID
}

// killOneShot kills foundry run in the second of three payments, in the conversation "c".
func killOneShot(p *rig.Project, flags ...string) string {
	p.T.Helper()
	p.Hold("cut")
	proc := oneShot(p, "c", "pay:before pay:cut pay:after", append(flags, "--json")...)
	id := runID(proc)
	p.AwaitContact("cut")
	proc.Kill()
	return id
}

func TestOrphanedOneShotWaitsForResume(t *testing.T) {
	t.Parallel()
	p := rig.NewProject(t)
	id := killOneShot(p)
	rig.ExpectText(t, oneShot(p, "c", "pay:refused").ExpectExit(2).Stderr.String(), id, "foundry resume")

	// A server that has taken up a later run has passed this one over.
	s := p.Serve()
	rig.Await(t, "the lease to lapse", func() bool { return s.Run(id).Orphaned })
	behind := s.Say("c", "pay:behind")
	s.ExpectGoesOn("other")
	if r := s.Run(id); !r.Orphaned || s.Run(behind).Status != "queued" {
		t.Fatalf("the server touched the conversation of %+v", r)
	}
	rig.ExpectText(t, oneShot(p, "c", "pay:refused").ExpectExit(2).Stderr.String(), id, "was interrupted", "foundry resume", "foundry cancel")

	rig.ExpectText(t, p.Start("resume", id).ExpectExit(0).Stdout.String(), "pay before ok", unknownOutcome, "pay after ok")
	s.ExpectRun(behind, "completed")
	p.Expect(map[string]int{"before": 1, "cut": 1, "after": 1, "behind": 1, "refused": 0})
	s.ExpectEvents(id, map[string]int{"run.resumed": 1, "run.completed": 1})
}

func TestOrphanedOneShotResumesWithoutItsFile(t *testing.T) {
	t.Parallel()
	for name, fromFlags := range map[string]bool{"config": false, "flags": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := rig.NewProject(t)
			var flags []string
			if fromFlags {
				// The file's path is then the plugin's identity, and the flags are all that it is granted.
				config := fmt.Sprintf("[models.default]\nprovider = 'openai'\nmodel = 'script'\nbase_url = %q\n", p.Model.URL)
				if err := os.WriteFile(filepath.Join(p.Dir, "foundry.toml"), []byte(config), 0o600); err != nil {
					t.Fatal(err)
				}
				flags = []string{"ledger.wasm", "--allow-net", p.Addr, "--set", "world=http://" + p.Addr}
			}
			id := killOneShot(p, flags...)
			if err := os.Remove(filepath.Join(p.Dir, "ledger.wasm")); err != nil {
				t.Fatal(err)
			}
			rig.ExpectText(t, p.Start("resume", id).ExpectExit(0).Stdout.String(), unknownOutcome, "pay after ok")
			p.Expect(map[string]int{"before": 1, "cut": 1, "after": 1})
		})
	}
}

func TestOrphanedOneShotEndsWithCancel(t *testing.T) {
	t.Parallel()
	p := rig.NewProject(t)
	id := killOneShot(p)
	rig.ExpectText(t, p.Start("cancel", id).ExpectExit(0).Stdout.String(), "cancelled")
	rig.ExpectText(t, p.Start("resume", id).ExpectExit(2).Stderr.String(), "cancelled already")

	// The model learns which call may have happened, and which did not.
	rig.ExpectText(t, oneShot(p, "c", "look:onward").ExpectExit(0).Stdout.String(), "look onward ok")
	requests := p.Model.Requests()
	rig.ExpectText(t, string(requests[len(requests)-1].Body), "pay before ok", unknownOutcome, "/pay/cut", "did not run")
	oneShot(p, "c", "pay:cut").ExpectExit(3)
	p.Expect(map[string]int{"before": 1, "cut": 1, "after": 0})
}

func TestOneOfTwoResumesTakesTheRun(t *testing.T) {
	t.Parallel()
	p := rig.NewProject(t)
	id := killOneShot(p)
	a, b := p.Start("resume", id), p.Start("resume", id)
	rig.Await(t, "both to exit", func() bool { return a.Gone() && b.Gone() })
	rig.ExpectText(t, a.Stdout.String()+b.Stdout.String(), "pay after ok")
	p.Expect(map[string]int{"before": 1, "cut": 1, "after": 1})
	p.Serve().ExpectEvents(id, map[string]int{"run.resumed": 1, "run.completed": 1})
}

func TestProcessesOpenANewFolderAtOnce(t *testing.T) {
	t.Parallel()
	for range 3 {
		p := rig.NewProject(t)
		s, a, b := p.Launch(), oneShot(p, "a", "pay:a"), oneShot(p, "b", "pay:b")
		if !s.Listening() {
			t.Fatal("the server did not start")
		}
		a.ExpectExit(0)
		b.ExpectExit(0)
		if ended := rig.OfType(s.Events(""), "run.completed"); len(ended) != 2 || strings.Contains(s.Stderr.String(), "ERROR") {
			t.Errorf("the server saw %d runs complete, want 2 and a log with no error", len(ended))
		}
		s.Kill()
		checkIntegrity(p)
	}
}
