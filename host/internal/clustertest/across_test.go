//go:build unix

package clustertest

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"foundry/host/internal/rig"
)

// newSplit returns a node that only serves the API, and one that only works and has no file of the ledger.
func newSplit(t *testing.T, grant string) (p *rig.Project, front, worker *rig.Server) {
	p = rig.NewProject(t)
	p.UsePostgres()
	p.Configure(grant, "")
	front = p.Node("--role", "api")
	front.Must(os.Remove(filepath.Join(p.Dir, "ledger.wasm")))
	return p, front, p.Node("--role", "worker")
}

func TestRunsAreDirectedThroughAnotherNode(t *testing.T) {
	t.Parallel()
	p, front, worker := newSplit(t, "net")
	worker.Must(worker.Try("/health", "", nil, nil))
	worker.Must(worker.Try("/health/live", "", nil, nil))
	if _, err := worker.TrySay("clerk", "c", "pay:refused", ""); rig.StatusOf(err) < http.StatusBadRequest {
		t.Errorf("a worker answered a new run with %v", err)
	}

	approved := front.Say("c", "refund:gated edition:")
	front.ExpectRun(approved, "waiting")
	front.Must(front.TryAllow(front.AwaitApproval()))
	rig.ExpectText(t, front.ExpectRun(approved, "completed").Output, "refund gated ok", "ledger-edition-1")

	// These calls are never answered, so only word from the other node can end the runs.
	hang := func(key string) string {
		p.Hold("before-" + key)
		id := front.Say("c", "look:before-"+key+" pay:"+key)
		p.AwaitContact("before-" + key)
		return id
	}
	stopped := hang("stopped")
	front.Must(front.Try("/api/runs/"+stopped+"/cancel", "", map[string]string{}, nil))
	front.ExpectRun(stopped, "cancelled")
	steered := hang("steered")
	var next rig.Run
	front.Must(front.Try("/api/runs/"+steered+"/steer", "", map[string]string{"message": "pay:instead"}, &next))
	rig.ExpectText(t, front.ExpectRun(next.ID, "completed").Output, "pay instead ok")
	front.ExpectRun(steered, "cancelled")
	p.Expect(map[string]int{"gated": 1, "stopped": 0, "steered": 0, "instead": 1, "refused": 0})
	if strings.Contains(front.Stderr.String(), "run taken") || !strings.Contains(worker.Stderr.String(), "run="+approved) {
		t.Error("want the runs in the worker's log, and none taken in the other's")
	}
}

func TestAPausedRequestIsAllowedThroughAnotherNode(t *testing.T) {
	t.Parallel()
	p, front, _ := newSplit(t, "ask")
	id := front.Say("c", "pay:asked")
	asked := front.AwaitApproval()
	p.Expect(map[string]int{"asked": 0})
	front.Must(front.TryAllow(asked))
	rig.ExpectText(t, front.ExpectRun(id, "completed").Output, "pay asked ok")
	front.ExpectEvents(id, map[string]int{"run.resumed": 0})
}

func TestNodesStartAtOnceOnAnEmptyDatabase(t *testing.T) {
	t.Parallel()
	p := rig.NewProject(t)
	p.UsePostgres()
	p.Configure("net", "[schedules.once]\nafter = '1ms'\nagent = 'clerk'\nmessage = 'pay:once'")
	var nodes []*rig.Server
	for range 5 {
		nodes = append(nodes, p.Launch("--data", t.TempDir()))
	}
	for _, node := range nodes {
		if !node.Listening() {
			t.Fatal("a node did not start")
		}
		node.ExpectGoesOn(node.Node)
	}
	p.AwaitContact("once")
	if fired := rig.OfType(nodes[0].Events(""), "schedule.fired"); len(fired) != 1 {
		t.Errorf("the schedule fired %d times", len(fired))
	}
	for _, node := range nodes {
		node.Terminate()
		if log := node.ExpectExit(0).Stderr.String(); strings.Contains(log, "ERROR") || !strings.Contains(log, "node="+node.Node) {
			t.Errorf("want a log that names its node and has no error, got:\n%s", log)
		}
	}
}

func TestADrainingNodeFinishesItsRunAndTakesNoMore(t *testing.T) {
	t.Parallel()
	p := rig.NewProject(t)
	p.UsePostgres()
	p.Configure("net", "[server]\nshutdown_timeout = '5m'")
	release := p.Hold("slow")
	old := p.Node()
	id, behind := old.Say("c", "pay:slow pay:after"), old.Say("c", "pay:behind")
	p.AwaitContact("slow")
	heir := p.Node()
	old.Terminate()
	old.Must(old.Try("/health/live", "", nil, nil))
	heir.ExpectGoesOn("other")
	release()
	old.ExpectExit(0)
	heir.ExpectRun(behind, "completed")
	heir.ExpectEvents(id, map[string]int{"run.resumed": 0, "tool.completed": 2})
	rig.ExpectText(t, heir.Stderr.String(), "run="+behind)
}
