package app

import (
	"errors"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"foundry/host/internal/event"
	"foundry/host/internal/run"
	"foundry/host/internal/store"
	"foundry/host/internal/testenv"
	"foundry/sdk/api"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// openNode opens a service that does no work of its own accord. Its config goes on after its one agent.
func openNode(t *testing.T, system System, database, toml string) *Service {
	t.Helper()
	dir := t.TempDir()
	testenv.WriteFile(t, dir, "foundry.toml", "[agents.default]\nprompt = 'Be brief.'\n"+toml)
	env := map[string]string{DatabaseVariable: database, "SIGNING": "sixteen bytes, or more"}
	if system.Getenv = func(name string) string { return env[name] }; system.DataDir == "" {
		system.DataDir = t.TempDir()
	}
	p, err := OpenProject(Launch{Dir: dir, Model: Offline}, system)
	must(t, err)
	s, err := OpenService(t.Context(), p)
	must(t, err)
	t.Cleanup(func() { must(t, s.Close()) })
	return s
}

func (s *Service) greet(t *testing.T) run.Run {
	t.Helper()
	r, err := s.Start(t.Context(), store.Instance{ID: "default", Agent: "default"}, run.Request{Setup: run.Setup{Content: api.Text("Hello.")}})
	must(t, err)
	return r
}

func wantRuns(t *testing.T, s *Service, want int) {
	t.Helper()
	runs, err := s.Store.Runs(t.Context(), store.RunQuery{Limit: 10})
	if must(t, err); len(runs) != want {
		t.Errorf("there are %d runs, want %d", len(runs), want)
	}
}

const hourly = "[schedules.old]\nevery = '1h'\nmessage = 'Go.'\noverlap = 'allow'\n"

func TestAScheduleThatIsTakenOutOfTheConfigNeverFiresAgain(t *testing.T) {
	t.Parallel()
	system := System{DataDir: t.TempDir()}
	before := openNode(t, system, "", hourly)
	must(t, before.FireSchedules(t.Context(), time.Now().Add(time.Hour+time.Second), slog.Default()))
	wantRuns(t, before, 1)
	after := openNode(t, system, "", "")
	must(t, after.FireSchedules(t.Context(), time.Now().Add(2*time.Hour+time.Second), slog.Default()))
	wantRuns(t, after, 1)
}

func TestAScheduleOutlastsItsLastNodeOnlyForTheTimeOfARestart(t *testing.T) {
	t.Parallel()
	database := testenv.Postgres(t)
	old := openNode(t, System{}, database, hourly)
	exec := func(statement string, args ...any) {
		t.Helper()
		_, err := old.Store.Pool().Exec(t.Context(), statement, args...)
		must(t, err)
	}
	exec(`UPDATE nodes SET alive_until = 1::bigint << 62`)
	other := openNode(t, System{}, database, "")
	exec(`UPDATE schedules SET next_at = $1`, time.Now().Add(-time.Second).UnixMicro())
	for _, gone := range []time.Duration{restartTime / 5, restartTime + time.Second} {
		exec(`UPDATE nodes SET alive_until = $2 WHERE id = $1`, old.Node, time.Now().Add(-gone).UnixMicro())
		must(t, other.endUnlisted(t.Context(), restartTime))
		if _, err := other.Store.Schedule(t.Context(), "old"); errors.Is(err, run.ErrNotFound) != (gone > restartTime) {
			t.Errorf("%s after its node has left, reading the schedule gives %v", gone, err)
		}
		_ = other.fireDue(t.Context(), "old", slog.Default()) // it is left to another, or is gone
		wantRuns(t, other, 0)
	}
}

func TestARunOfAnEmbeddersToolsCannotDoWithoutThem(t *testing.T) {
	t.Parallel()
	database := testenv.Postgres(t)
	tools := &run.Plugin{ID: NativeID, Name: "host", Manifest: api.Manifest{Tools: []api.Tool{{Name: "act"}}}}
	embedder, plain := openNode(t, System{Native: tools}, database, ""), openNode(t, System{}, database, "")
	c, err := plain.Store.Candidate(t.Context(), embedder.greet(t).ID)
	must(t, err)
	for s, lacks := range map[*Service]bool{embedder: false, plain: true} {
		n := s.dispatcher(1, slog.Default())
		stops := func(need string) bool { return !slices.Contains(n.Offers, need) && slices.Contains(n.Vital, need) }
		if slices.ContainsFunc(n.Needs(c), stops) != lacks {
			t.Errorf("the run needs %v, and a node offers %v; want it to lack something vital: %t", n.Needs(c), n.Offers, lacks)
		}
	}
}

func TestASenderThatWasPausedPastItsLeaseSendsNothing(t *testing.T) {
	t.Parallel()
	var received atomic.Int64
	receiver := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { received.Add(1) }))
	defer receiver.Close()
	s := openNode(t, System{}, testenv.Postgres(t), "[deliveries.desk]\nsecret = 'SIGNING'\nretry = []\nurl = '"+receiver.URL+"'")
	claim, err := s.Store.Claim(t.Context(), s.greet(t).ID)
	must(t, err)
	end := run.Change{Settle: &run.Settlement{Status: run.Completed}, Events: []event.Draft{event.New(event.RunCompleted, event.Run{})}}
	_, err = s.Store.Commit(t.Context(), claim.Lease, &end)
	must(t, err)

	stale, err := s.Store.ClaimDelivery(t.Context(), "desk")
	must(t, err)
	stale.NextAt = stale.NextAt.Add(-s.Store.LeaseTime())
	_, err = s.Store.Pool().Exec(t.Context(), `UPDATE deliveries SET due_at = 1`)
	must(t, err)
	fresh, err := s.Store.ClaimDelivery(t.Context(), "desk")
	must(t, err)

	var said strings.Builder
	log := slog.New(slog.NewTextHandler(&said, nil))
	s.send(t.Context(), fresh, log)
	s.send(t.Context(), stale, log)
	d, err := s.Store.Delivery(t.Context(), fresh.ID)
	if must(t, err); received.Load() != 1 || d.Status != store.DeliveryDelivered || said.Len() > 0 {
		t.Errorf("it was received %d times and is %s; the log says %q", received.Load(), d.Status, &said)
	}
}
