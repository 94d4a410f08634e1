//go:build unix

package clustertest

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"reflect"
	"strings"
	"sync/atomic"
	"testing"

	"foundry/host/internal/rig"
	"foundry/host/internal/testenv"
)

func TestAMovedJournalCarriesOn(t *testing.T) {
	t.Parallel()
	database := testenv.Postgres(t)
	var moved atomic.Bool
	receiver := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if !moved.Load() {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
	}))
	t.Cleanup(receiver.Close)
	p := rig.NewProject(t)
	p.Database, p.Env = "", []string{"SIGNING=sixteen-bytes-or-more"}
	p.Configure("net", fmt.Sprintf("[deliveries.out]\nurl = %q\nsecret = 'SIGNING'\nevents = ['approval.requested']\nretry = [%s]",
		receiver.URL, strings.Repeat("'3s', ", 20)))

	// One run is over, one waits, one is queued behind that, and one is in a payment.
	old := p.Serve()
	old.ExpectRun(old.Say("done", "pay:before"), "completed")
	waiting, queued := old.Say("busy", "refund:gated"), old.Say("busy", "pay:behind")
	asked := old.AwaitApproval()
	token := strings.TrimSpace(p.Start("token", "create", "backend", "--role", "admin").ExpectExit(0).Stdout.String())
	rig.ExpectText(t, p.Start("migrate", "--to", database).ExpectExit(2).Stderr.String(), "has it open; stop that first")
	p.Hold("cut")
	orphan := old.Say("cut", "pay:cut pay:after")
	p.AwaitContact("cut")
	events := old.Events("")
	old.Must(old.Try("/api/schedules", "", map[string]string{"agent": "clerk", "after": "2s", "message": "look:scheduled"}, nil))
	old.Kill()

	testenv.WriteFile(t, p.Dir, ".foundry/workspaces/a/notes.txt", "")
	migration := p.Start("migrate", "--to", database).ExpectExit(0)
	rig.ExpectText(t, migration.Stdout.String(), "Copied and verified", "foundry.db: the old journal", "workspaces: the files")
	again := p.Start("migrate", "--to", database).ExpectExit(2)
	rig.ExpectText(t, again.Stderr.String(), "holds data already")

	p.Database = database
	moved.Store(true)
	node := p.Node()
	node.Token = token
	if got := node.Events(""); len(got) < len(events) || !reflect.DeepEqual(got[:len(events)], events) {
		t.Errorf("the %d events do not begin with the %d that SQLite had", len(got), len(events))
	}
	node.Must(node.TryAllow(asked))
	node.ExpectRun(waiting, "completed")
	node.ExpectRun(queued, "completed")
	rig.ExpectText(t, node.ExpectRun(orphan, "completed").Output, "interrupted, outcome unknown", "pay after ok")
	p.AwaitContact("scheduled")
	rig.Await(t, "the delivery", func() bool {
		var page struct{ Deliveries []struct{ Status string } }
		node.Get("/api/deliveries", &page)
		return page.Deliveries[0].Status == "delivered"
	})
	p.Expect(map[string]int{"before": 1, "gated": 1, "behind": 1, "cut": 1, "after": 1})
	if counts := node.Tally("clerk", "done", "busy"); counts["before"] != 1 || counts["gated"] != 1 {
		t.Errorf("the state is %v", counts)
	}

	backup := p.Start("backup", "copy.db").ExpectExit(1)
	rig.ExpectText(t, backup.Stderr.String(), "pg_dump")
	parsed, err := url.Parse(database)
	node.Must(err)
	password, _ := parsed.User.Password()
	for _, proc := range []*rig.Process{migration, again, backup, node.Process} {
		if strings.Contains(proc.Stdout.String()+proc.Stderr.String(), password) {
			t.Errorf("foundry %s showed the database's password", proc.Cmd.Args[1])
		}
	}
}
