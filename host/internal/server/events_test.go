package server_test

import (
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/gorilla/websocket"
)

// allEvents reads the log a page at a time.
func allEvents(c client, query string) (all []doc) {
	c.t.Helper()
	for after := "0"; ; {
		page := c.get("/api/events?" + query + "&after=" + after)
		events := page.sub("events").items()
		if len(events) == 0 {
			return all
		}
		all, after = append(all, events...), page.at("next")
	}
}

func TestAReaderThatDropsGetsEveryEventOnceBesideOneThatNeverReads(t *testing.T) {
	t.Parallel()
	s := newSite(t, "")
	s.dial("")
	s.listen("GET /api/events", nil)
	// These events are more than the buffers of a socket take.
	const large, small = 2, 20
	for range large {
		s.say(strings.Repeat("x", 1<<20))
	}
	start := s.get("/api/events?after=latest").at("next")
	started := make(chan struct{})
	go func() {
		defer close(started)
		for range small {
			s.post("/api/runs", object{"message": "call tally"})
		}
	}()

	var got []doc
	for cursor, ended := start, 0; ended < small; {
		socket := s.dial("after=" + cursor)
		for i := 0; i < 7 && ended < small; i++ {
			e := socket.next()
			if got, cursor = append(got, e), e.at("sequence"); e.at("type") == "run.completed" {
				ended++
			}
		}
		check(t, socket.Close())
	}
	<-started
	equal(t, "events", fields(got, "id"), s.get("/api/events?limit=1000&after="+start).each("events", "id"))
}

func TestServerSentEventsResumeFromLastEventID(t *testing.T) {
	t.Parallel()
	s := newSite(t, "")
	feed := s.listen("GET /api/events?after=0", nil)
	s.say("call tally")
	want := allEvents(s.client, "")
	for _, e := range want {
		id, got := feed.next()
		equal(t, "the event", got.text, e.text)
		equal(t, "its id", id, e.at("sequence"))
		check(t, feed.Close())
		feed = s.with("Last-Event-ID", id).listen("GET /api/events?after=0", nil)
	}
	run := s.start("Later.")
	_, next := feed.next()
	next.has("type", "run.queued", "runId", run.at("id"))
}

func TestEventsArePagedAndFiltered(t *testing.T) {
	t.Parallel()
	s := newSite(t, "")
	first, second := s.say("call tally"), s.say("Hi.")
	equal(t, "small pages", fields(allEvents(s.client, "limit=3"), "id"), s.get("/api/events").each("events", "id"))
	equal(t, "by run", slices.Compact(fields(allEvents(s.client, "limit=2&runId="+second.at("id")), "runId")), []string{second.at("id")})
	equal(t, "by conversation", slices.Compact(fields(allEvents(s.client, "conversationId="+first.at("conversationId")), "runId")), []string{first.at("id")})
	equal(t, "by category", fields(allEvents(s.client, "limit=1&category=tool,approval"), "type"), []string{"tool.started", "tool.completed"})

	latest := s.get("/api/events?after=latest").has("events", "[]")
	third := s.say("Later.")
	s.dial("after="+latest.at("next")).next().has("type", "run.queued", "runId", third.at("id"), "agent", "default", "category", "run")
}

func TestAStoppingServerSaysSoAndItsCursorsHold(t *testing.T) {
	t.Parallel()
	s := newSite(t, "")
	s.say("One.")
	socket := s.dial("")
	events := socket.until("run.completed")
	s.serve("")
	socket.closesWith(websocket.CloseGoingAway)
	run := s.start("Two.")
	s.dial("after="+events[len(events)-1].at("sequence")).next().has("type", "run.queued", "runId", run.at("id"))
}

func cursorIsGone(s *site, cursor string) {
	s.t.Helper()
	s.do("GET /api/events?after="+cursor, nil).is(410)
	s.with("Accept", "text/event-stream").with("Last-Event-ID", cursor).do("GET /api/events", nil).is(410)
	s.dial("after=" + cursor).closesWith(4410)
}

func TestRetentionByAgeKeepsWhatIsNotOver(t *testing.T) {
	t.Parallel()
	s := newSite(t, "")
	old := s.say("Old words.")
	cursor := s.get("/api/events?after=latest").at("next")
	waiting := s.await(s.start("call pay"), "waiting")
	s.serve("[retention]\nmax_age = '1ms'")
	eventually(t, "the deletion", func() bool { return s.do("GET /api/runs/"+old.at("id"), nil).status == 404 })

	cursorIsGone(s, "1")
	cursorIsGone(s, "999999")
	s.dial("after="+cursor).next().has("runId", waiting.at("id"))
	s.dial("").next().has("runId", waiting.at("id"))
	s.stop()
	lacks(t, s.stored(), "Old words.")
}

func TestRetentionBySizeDeletesTheOldestFirst(t *testing.T) {
	t.Parallel()
	s := newSite(t, "[retention]\nmax_size_mib = 1")
	large, small := s.say(strings.Repeat("x", 300<<10)), s.say("Small.")
	eventually(t, "the deletion", func() bool { return s.do("GET /api/conversations/"+large.at("conversationId"), nil).status == 404 })
	cursorIsGone(s, "1")
	s.serve("")
	equal(t, "runs", s.get("/api/runs").each("runs", "id"), []string{small.at("id")})
	if size, err := strconv.Atoi(s.get("/api/inspect").at("store.bytes")); err != nil || size > 1<<20 {
		t.Errorf("the store still takes %d bytes (%v)", size, err)
	}
}
