package server_test

import (
	"strconv"
	"strings"
	"testing"
)

// outlined reads an outline page by page, and returns each event's sequence, type and call.
func (s *site) outlined(path string) (events []string) {
	for after, more := "0", true; more; {
		page, sequence := s.get(path+"&after="+after), 0
		for i, step := range page.sub("sequence").items() {
			gap, _ := strconv.Atoi(step.text)
			sequence += gap
			column := func(name string) string { return page.at(name + "." + strconv.Itoa(i)) }
			events = append(events, strconv.Itoa(sequence)+" "+page.at("types."+column("type"))+" "+page.at("ties."+column("tie")+".callId"))
		}
		after, more = page.at("next"), page.at("more") == "true"
	}
	return events
}

func TestAnOutlineHasEveryEventOfItsRunAndNoPayload(t *testing.T) {
	t.Parallel()
	s := newSite(t, "")
	other := s.say("Before.")
	id := s.say(`call tally {"note":"A Needle"}`).at("id")
	var all, found, sequences []string
	for _, e := range s.get("/api/events?runId=" + id).sub("events").items() {
		all, sequences = append(all, e.at("sequence")+" "+e.at("type")+" "+e.at("data.callId")), append(sequences, e.at("sequence"))
		if e.at("type") == "run.started" || e.at("type") == "tool.started" {
			found = append(found, all[len(all)-1])
		}
	}
	path := "/api/runs/" + id
	equal(t, "in one page", s.outlined(path+"/outline?limit=1000"), all)
	equal(t, "in pages of three", s.outlined(path+"/outline?limit=3"), all)
	equal(t, "a search", s.outlined(path+"/outline?q=a+needle"), found)
	equal(t, "a search for a wildcard", len(s.outlined(path+"/outline?q=%25")), 0)
	lacks(t, s.get(path+"/outline").text, "Needle")

	chosen := "/events?sequences=" + sequences[3] + "," + sequences[1]
	equal(t, "the chosen", s.get(path+chosen).each("events", "sequence"), []string{sequences[1], sequences[3]})
	s.get("/api/runs/"+other.at("id")+chosen).has("events", "[]")
	s.do("GET "+path+"/events?sequences=1"+strings.Repeat(",1", 500), nil).is(422)
}
