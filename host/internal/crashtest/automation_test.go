package crashtest

import (
	"crypto/rand"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync/atomic"
	"testing"

	"foundry/host/internal/model/modeltest"
	"foundry/host/internal/testenv"
)

// newPlain is a project with one agent and no plugin. Its table is left open.
func newPlain(t *testing.T, reply func(modeltest.Request) modeltest.Turn, more string) *project {
	dependOnSources()
	p := &project{world: &world{t: t}, dir: t.TempDir(), home: t.TempDir(), token: rand.Text()}
	testenv.WriteFile(t, p.dir, ".env", "SIGNING="+rand.Text())
	testenv.WriteFile(t, p.dir, "foundry.toml", fmt.Sprintf("[models.default]\nprovider = 'openai'\nmodel = 'script'\nbase_url = %q\n[agents.default]\n%s", modeltest.Func(t, reply).URL, more))
	return p
}

func done(modeltest.Request) modeltest.Turn { return modeltest.Turn{Text: "Done."} }

func TestAScheduleAndItsDeliverySurviveAKill(t *testing.T) {
	t.Parallel()
	posts := make(chan string, 10)
	var count atomic.Int64
	receiver := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		if posts <- r.Header.Get("Webhook-Id") + " " + string(body); count.Add(1) == 1 {
			<-r.Context().Done()
		}
	}))
	t.Cleanup(receiver.Close)
	p := newPlain(t, done, fmt.Sprintf("[schedules.once]\nafter = '1ms'\nmessage = 'Go.'\n[deliveries.out]\nurl = %q\nsecret = 'SIGNING'", receiver.URL))
	s := p.serve()
	await(t, "the first post", func() bool { return len(posts) > 0 })
	s.kill()

	// Both see the lease lapse, and one sends it.
	s, other := p.serve(), p.serve()
	var page struct{ Deliveries, Runs []struct{ ID, Status string } }
	await(t, "the delivery", func() bool {
		s.get("/api/deliveries", &page)
		return page.Deliveries[0].Status == "delivered"
	})
	if s.get("/api/runs", &page); len(page.Runs) != 1 || len(posts) != 2 {
		t.Fatalf("there are %d runs and %d posts", len(page.Runs), len(posts))
	}
	before := <-posts
	expectText(t, <-posts, before, page.Deliveries[0].ID+" ", `"output":"Done."`)
	s.kill()
	other.kill()
	p.checkIntegrity()
}

func TestAFollowUpThatIsPlannedAgainAfterAKillIsOne(t *testing.T) {
	t.Parallel()
	var killed, asked atomic.Bool
	p := newPlain(t, func(req modeltest.Request) modeltest.Turn {
		if i := slices.IndexFunc(req.Messages, func(m modeltest.Message) bool { return m.Role == "tool" }); i >= 0 {
			asked.Store(true)
			return modeltest.Turn{Text: req.Messages[i].Text, Hang: !killed.Load()}
		}
		return modeltest.Turn{Calls: []modeltest.Call{{Name: "follow_up", Arguments: `{"note":"Ask again.","after":"1h"}`}}}
	}, "follow_ups = true\n[follow_ups]\nmax = 1")
	s := p.serve()
	r, err := s.trySay("default", "c", "Remind me.", "")
	s.must(err)
	await(t, "the plan", asked.Load)
	s.kill()
	killed.Store(true)

	// The journal is put back to where the schedule is stored, and the call's result is not.
	db := p.openJournal()
	_, err = db.Exec(`
		DELETE FROM messages WHERE position = (SELECT MAX(position) FROM messages) AND body LIKE '%Planned%';
		UPDATE runs SET lease_until = 1, checkpoint = json_set(checkpoint, '$.openCall', (SELECT data ->> 'callId' FROM events WHERE type = 'tool.started'))`)
	s.must(err)
	s.must(db.Close())

	s = p.serve()
	output := s.expectRun(r.ID, "completed").Output
	var page struct{ Schedules []struct{ ID string } }
	if s.get("/api/schedules", &page); len(page.Schedules) != 1 || len(ofType(s.events(r.ID), "tool.started")) != 2 {
		t.Fatalf("the schedules are %v, after the events %v", page.Schedules, s.events(r.ID))
	}
	expectText(t, output, "Planned "+page.Schedules[0].ID)
}
