package crashtest

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync/atomic"
	"testing"

	"foundry/host/internal/model/modeltest"
	"foundry/host/internal/rig"
)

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
	p := rig.NewPlain(t, done, fmt.Sprintf("[schedules.once]\nafter = '1ms'\nmessage = 'Go.'\n[deliveries.out]\nurl = %q\nsecret = 'SIGNING'", receiver.URL))
	s := p.Serve()
	rig.Await(t, "the first post", func() bool { return len(posts) > 0 })
	s.Kill()

	// Both see the lease lapse, and one sends it.
	s, other := p.Serve(), p.Serve()
	var page struct{ Deliveries, Runs []struct{ ID, Status string } }
	rig.Await(t, "the delivery", func() bool {
		s.Get("/api/deliveries", &page)
		return page.Deliveries[0].Status == "delivered"
	})
	if s.Get("/api/runs", &page); len(page.Runs) != 1 || len(posts) != 2 {
		t.Fatalf("there are %d runs and %d posts", len(page.Runs), len(posts))
	}
	before := <-posts
	rig.ExpectText(t, <-posts, before, page.Deliveries[0].ID+" ", `"output":"Done."`)
	s.Kill()
	other.Kill()
	checkIntegrity(p)
}

func TestAFollowUpThatIsPlannedAgainAfterAKillIsOne(t *testing.T) {
	t.Parallel()
	var killed, asked atomic.Bool
	p := rig.NewPlain(t, func(req modeltest.Request) modeltest.Turn {
		if i := slices.IndexFunc(req.Messages, func(m modeltest.Message) bool { return m.Role == "tool" }); i >= 0 {
			asked.Store(true)
			return modeltest.Turn{Text: req.Messages[i].Text, Hang: !killed.Load()}
		}
		return modeltest.Turn{Calls: []modeltest.Call{{Name: "follow_up", Arguments: `{"note":"Ask again.","after":"1h"}`}}}
	}, "follow_ups = true\n[follow_ups]\nmax = 1")
	s := p.Serve()
	r, err := s.TrySay("default", "c", "Remind me.", "")
	s.Must(err)
	rig.Await(t, "the plan", asked.Load)
	s.Kill()
	killed.Store(true)

	// The journal is put back to where the schedule is stored, and the call's result is not.
	reopened := `json_set(checkpoint, '$.openCall', (SELECT data ->> 'callId' FROM events WHERE type = 'tool.started'))`
	if p.Database != "" {
		reopened = `jsonb_set(checkpoint::jsonb, '{openCall}', (SELECT data::jsonb -> 'callId' FROM events WHERE type = 'tool.started'))::text`
	}
	db := openJournal(p)
	_, err = db.Exec(`
		DELETE FROM messages WHERE position = (SELECT MAX(position) FROM messages) AND body LIKE '%Planned%';
		UPDATE runs SET lease_until = 1, checkpoint = ` + reopened)
	s.Must(err)
	s.Must(db.Close())

	s = p.Serve()
	output := s.ExpectRun(r.ID, "completed").Output
	var page struct{ Schedules []struct{ ID string } }
	if s.Get("/api/schedules", &page); len(page.Schedules) != 1 || len(rig.OfType(s.Events(r.ID), "tool.started")) != 2 {
		t.Fatalf("the schedules are %v, after the events %v", page.Schedules, s.Events(r.ID))
	}
	rig.ExpectText(t, output, "Planned "+page.Schedules[0].ID)
}
