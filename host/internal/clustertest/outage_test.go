//go:build unix

package clustertest

import (
	"context"
	"net/http"
	"strings"
	"syscall"
	"testing"
	"time"

	"foundry/host/internal/rig"
	"foundry/host/internal/testenv"
)

func TestAPluginIsNotToldThatTheDatabaseIsAway(t *testing.T) {
	t.Parallel()
	postgres := testenv.StartPostgres(t)
	p := rig.NewProject(t)
	p.Database = postgres.Database(t)
	release := p.Hold("state")
	node := p.Node()
	id := node.Say("c", "pay:before recall:state")
	p.AwaitContact("state")
	// The follower hears of new events only once it can no longer read them.
	follower := p.Start("events", "--follow")
	follower.FirstLine()
	follower.Pause()
	unread := node.ExpectRun(node.Say("d", "look:unread"), "completed").ID
	postgres.Stop(t)
	follower.Signal(syscall.SIGCONT)
	release()
	// This read begins after the plugin's, and is as patient.
	time.Sleep(time.Second)
	if err := node.Try("/api/runs/"+id, "", nil, nil); rig.StatusOf(err) != http.StatusServiceUnavailable {
		t.Errorf("a request during the outage got %v", err)
	}
	rig.Await(t, "the follower to run out of patience", func() bool { return follower.Stderr.String() != "" })
	postgres.Start(t)
	rig.Await(t, "the follower to go on", func() bool { return strings.Contains(follower.Stdout.String(), unread) })
	if got := node.ExpectRun(id, "completed").Output; got != "pay before ok\n"+`{"before":1}` {
		t.Errorf("the answer is %q", got)
	}
}

func TestANodeIsNotReadyWhileItsDatabaseHangs(t *testing.T) {
	t.Parallel()
	p := rig.NewPlain(t, nil, "")
	p.UsePostgres()
	node := p.Node()
	node.Must(node.Try("/health", "", nil, nil))
	conn := connect(p)
	_, err := conn.Exec(context.Background(), `BEGIN; LOCK TABLE event_counter`)
	node.Must(err)
	if err := node.Try("/health", "", nil, nil); rig.StatusOf(err) != http.StatusServiceUnavailable {
		t.Errorf("/health got %v", err)
	}
	node.Must(node.Try("/health/live", "", nil, nil))
	node.Must(conn.Close(context.Background()))
	rig.Await(t, "the node to be ready again", func() bool { return node.Try("/health", "", nil, nil) == nil })
}
