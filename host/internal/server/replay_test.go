package server_test

import "testing"

func TestARunIsReplayedForkedAndDownloaded(t *testing.T) {
	t.Parallel()
	s := newSite(t, "[redact]\nfields = ['card']")
	run := s.start("call pay")
	s.decide(s.pending(run), "allow_once").is(200)
	s.await(run, "completed")
	path := "/api/runs/" + run.at("id")

	for _, build := range []string{"recorded", "current"} {
		if replayed := s.post(path+"/replay", object{"build": build}).is(200); replayed.at("same") != "true" {
			t.Errorf("the %s build diverges: %s", build, replayed.at("divergence.diff"))
		}
	}
	if got := s.get(path + "/recording").at("run.id"); got != run.at("id") {
		t.Errorf("the recording is of %q", got)
	}
	if steps := s.get(path + "/steps"); steps.at("steps.0.turn") != "1" || steps.at("steps.1.title") != "a wait for the approval of pay" {
		t.Errorf("the steps are %v", steps)
	}
	fork := s.post(path+"/fork", object{"step": 2}).is(202)
	if asked := s.pending(fork.doc); asked.at("tool") != "pay" || fork.at("conversationId") == run.at("conversationId") {
		t.Errorf("the fork in %s asks about %s", fork.at("conversationId"), asked.at("tool"))
	}
	s.post(path+"/fork", object{"step": 99}).is(422)
	s.post(path+"/fork", object{"step": 1, "model": "unlisted"}).is(422)

	reader := s.named("reader", "read")
	reader.do("GET "+path+"/recording", nil).is(403)
	reader.post(path+"/replay", object{}).is(403)
}
