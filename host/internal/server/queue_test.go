package server_test

import "testing"

func TestRunsBehindAWaitingOneDoNotFillEveryonesQueue(t *testing.T) {
	t.Parallel()
	s := newSite(t, "[server]\nmax_queued = 2")
	blocked := s.await(s.start("call pay", "conversationId", "c"), "waiting")
	s.start("One.", "conversationId", "c")
	s.start("Two.", "conversationId", "c")

	s.post("/api/runs", object{"message": "Three.", "conversationId": "c"}).is(429)
	s.say("Someone else.")
	s.post("/api/runs/"+blocked.at("id")+"/steer", object{"message": "Never mind."}).is(202)
}

func TestSteeredRunTakesThePlaceOfTheOneItStops(t *testing.T) {
	t.Parallel()
	s := newSite(t, "")
	first := s.await(s.start("call pay", "conversationId", "c"), "waiting")
	second := s.start("call pay", "conversationId", "c")
	steer := "/api/runs/" + first.at("id") + "/steer"

	s.await(s.post(steer, object{"message": "Never mind."}).is(202).doc, "completed")
	s.await(second, "waiting")
	s.post(steer, object{"message": "Again."}).is(409)
}
