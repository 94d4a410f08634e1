//go:build unix

package clustertest

import (
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"foundry/host/internal/event"
	"foundry/host/internal/model/modeltest"
	"foundry/host/internal/rig"
	"foundry/host/internal/testenv"
)

// scriptwriter is a model that answers "TOOL: TEXT" with that call, and then gives its
// result after all the notices that the conversation has had.
func scriptwriter(req modeltest.Request) modeltest.Turn {
	var notices, order, result string
	for _, m := range req.Messages {
		text := m.Text
		if notice, rest, ok := strings.Cut(text, "</notice>"); ok && m.Role == "user" {
			notices, text = notices+notice, strings.TrimSpace(rest)
		}
		if m.Role == "user" && text != "" {
			order, result = text, ""
		} else if m.Role == "tool" {
			result = "result " + text
		}
	}
	tool, text, isCall := strings.Cut(order, ": ")
	switch {
	case !isCall || result != "":
		return modeltest.Turn{Text: notices + result}
	case tool == "helper":
		return modeltest.Turn{Calls: []modeltest.Call{{Name: tool, Arguments: string(event.Marshal(map[string]string{"message": text}))}}}
	default:
		return modeltest.Turn{Calls: []modeltest.Call{{Name: "execute_" + tool, Arguments: string(event.Marshal(map[string]string{"code": text}))}}}
	}
}

// newWorkshop is a project whose agents have a sandbox.
func newWorkshop(t *testing.T) *rig.Project {
	t.Parallel()
	testenv.Program(t, "bwrap")
	if output, err := exec.Command("bwrap", "--unshare-all", "--ro-bind", "/", "/", "--proc", "/proc", "true").CombinedOutput(); err != nil && os.Getenv("CI") != "true" {
		t.Skipf("this test needs a bwrap that may make namespaces: %s", output)
	}
	p := rig.NewPlain(t, scriptwriter, "sandbox = true\nsubagents = ['helper']\n"+
		"[agents.helper]\ndescription = 'Helps.'\nsandbox = true\n[agents.careful]\nsandbox = true\napprove = ['execute_sandbox']\n")
	p.Env = append(p.Env, "PATH="+os.Getenv("PATH"))
	return p
}

func order(s *rig.Server, conversation, message string) string {
	s.T.Helper()
	r, err := s.TrySay("default", conversation, message, "")
	s.Must(err)
	return r.ID
}

func answerTo(s *rig.Server, conversation, message string) string {
	s.T.Helper()
	return s.ExpectRun(order(s, conversation, message), "completed").Output
}

func shell(command string) string {
	return fmt.Sprintf("sandbox: sandbox.exec({id: sandbox.create({}).id, command: %q}).stdout", command)
}

const (
	// leaveTraces puts a word where only the running sandbox has it, and one in its workspace.
	leaveTraces = "echo warm > /tmp/trace; echo kept > trace"
	readTraces  = "cat /tmp/trace trace; echo end"

	sandboxGone = "The sandbox that was running there is gone"
	filesGone   = "/workspace or had been downloaded are gone"
)

func expectNotices(t *testing.T, answer string, want int) {
	t.Helper()
	if got := strings.Count(answer, "<notice>"); got != want {
		t.Errorf("the history has %d notices, want %d: %s", got, want, answer)
	}
}

func expectReplay(s *rig.Server, runID string) {
	s.T.Helper()
	var replay map[string]any
	if s.Must(s.Try("/api/runs/"+runID+"/replay", "", struct{}{}, &replay)); replay["same"] != true {
		s.T.Errorf("the replay differs: %v", replay)
	}
}

func hasWorkspace(dataDir string) bool {
	found, _ := filepath.Glob(filepath.Join(dataDir, "workspaces", "*", "conversation")) // the pattern is valid
	return len(found) > 0
}

// send makes a request with no body, and returns its status.
func send(s *rig.Server, method, path string, header ...string) int {
	s.T.Helper()
	req, err := http.NewRequestWithContext(s.T.Context(), method, "http://"+s.Addr+path, nil)
	s.Must(err)
	req.Header.Set("Authorization", "Bearer "+s.Token)
	for i := 0; i < len(header); i += 2 {
		req.Header.Set(header[i], header[i+1])
	}
	res, err := http.DefaultClient.Do(req)
	s.Must(err)
	s.Must(res.Body.Close())
	return res.StatusCode
}

func TestARestartedServerTellsTheAgentOnceThatItsSandboxIsGone(t *testing.T) {
	p := newWorkshop(t)
	first := p.Serve()
	answerTo(first, "open", shell(leaveTraces))
	answerTo(first, "closed", shell(leaveTraces)+`; sandbox.close({id: "main"})`)
	first.Kill()

	second := p.Serve()
	told := order(second, "open", shell(readTraces))
	rig.ExpectText(t, second.ExpectRun(told, "completed").Output, sandboxGone, "No file in /workspace was lost", `result "kept\nend`)
	second.ExpectEvents(told, map[string]int{event.ResourcesLost: 1})
	expectReplay(second, told)
	expectNotices(t, answerTo(second, "open", "Again."), 1)
	expectNotices(t, answerTo(second, "closed", shell(readTraces)), 0)
}

func TestAConversationStaysWithItsSandboxUntilThatNodeIsPaused(t *testing.T) {
	p := newWorkshop(t)
	p.UsePostgres()
	homeDir := t.TempDir()
	home := p.Serve("--data", homeDir)
	answerTo(home, "c", shell(leaveTraces))
	other := p.Node()
	for range 6 {
		if got := answerTo(other, "c", shell(readTraces)); got != `result "warm\nkept\nend\n"` {
			t.Fatalf("a run went elsewhere: %s", got)
		}
	}

	home.Pause()
	moved := order(other, "c", shell(readTraces+"; echo new > /tmp/trace"))
	rig.ExpectText(t, other.ExpectRun(moved, "completed").Output, sandboxGone, filesGone, `result "end`)
	other.ExpectEvents(moved, map[string]int{event.ResourcesLost: 1})

	home.Signal(syscall.SIGCONT)
	rig.Await(t, "the node to give up what it had", func() bool { return !hasWorkspace(homeDir) })
	expectReplay(home, moved)
	for range 4 {
		got := answerTo(home, "c", shell(readTraces))
		rig.ExpectText(t, got, `result "new\nend`)
		expectNotices(t, got, 1)
	}
}

func TestARestartedNodeGetsBackTheConversationsWhoseFilesItHas(t *testing.T) {
	p := newWorkshop(t)
	p.UsePostgres()
	homeDir := t.TempDir()
	home := p.Serve("--data", homeDir)
	conversations := []string{"a", "b", "c", "d"}
	for _, id := range conversations {
		answerTo(home, id, shell(leaveTraces))
	}
	other := p.Node()
	home.Signal(syscall.SIGTERM)
	home.ExpectExit(0)
	p.Serve("--data", homeDir)
	for _, id := range conversations {
		rig.ExpectText(t, answerTo(other, id, shell(readTraces)), sandboxGone, "No file in /workspace was lost", `result "kept\nend`)
	}

	for _, id := range conversations {
		if status := send(other, http.MethodDelete, "/api/conversations/"+id); status != http.StatusNoContent {
			t.Fatalf("the deletion gave %d", status)
		}
	}
	rig.Await(t, "the other node's deletions to free the workspaces", func() bool { return !hasWorkspace(homeDir) })
}

func TestASubagentsSandboxKeepsItsParentOnTheNode(t *testing.T) {
	p := newWorkshop(t)
	p.UsePostgres()
	homeDir, otherDir := t.TempDir(), t.TempDir()
	answerTo(p.Serve("--data", homeDir), "c", "helper: "+shell(leaveTraces))
	other := p.Serve("--data", otherDir)
	for range 5 {
		rig.ExpectText(t, answerTo(other, "c", "helper: "+shell("echo here")), "here")
	}
	if !hasWorkspace(homeDir) || hasWorkspace(otherDir) {
		t.Error("a run of the parent went to another node")
	}
}

func TestARunThatWaitedResumesWithItsSandboxOrIsToldAfterItsCall(t *testing.T) {
	p := newWorkshop(t)
	p.UsePostgres()
	home := p.Node()
	ask := func(s *rig.Server, command string) string {
		r, err := s.TrySay("careful", "c", shell(command), "")
		s.Must(err)
		return s.ExpectRun(r.ID, "waiting").ID
	}
	allow := func(s *rig.Server, runID string) string {
		s.Must(s.TryAllow(s.AwaitApproval()))
		return s.ExpectRun(runID, "completed").Output
	}
	allow(home, ask(home, leaveTraces))
	other := p.Node()
	for range 3 {
		rig.ExpectText(t, allow(other, ask(other, readTraces)), `result "warm`)
	}

	waiting := ask(other, readTraces)
	home.Signal(syscall.SIGTERM)
	home.ExpectExit(0)
	rig.ExpectText(t, allow(other, waiting), sandboxGone, filesGone, `result "end`)
	other.ExpectEvents(waiting, map[string]int{event.ResourcesLost: 1})
	expectReplay(other, waiting)
}

func TestASubagentIsToldInItsOwnHistory(t *testing.T) {
	p := newWorkshop(t)
	first := p.Serve()
	id := order(first, "c", "helper: "+shell("sleep 600"))
	rig.Await(t, "the helper's sandbox", func() bool { return len(rig.OfType(first.Events(""), event.OperationCompleted)) > 0 })
	first.Kill()

	second := p.Serve()
	rig.ExpectText(t, second.ExpectRun(id, "completed").Output, "result <notice>", sandboxGone, "interrupted, outcome unknown")
	second.ExpectEvents(id, map[string]int{event.ResourcesLost: 0})
	expectReplay(second, id)
}
