package server_test

import (
	"slices"
	"strings"
	"testing"
)

func TestAnInstancesContextReachesItsTools(t *testing.T) {
	t.Parallel()
	s := newSite(t, "")
	id := s.post("/api/instances", `{"agent":"other","name":"EU","context":{"shop":9007199254740993}}`).is(201).at("id")
	s.say("call whoami", "instanceId", id, "context", object{"plan": "pro"}).
		has("agent", "other", "output", `owner= instance={"shop":9007199254740993} run={"plan":"pro"}`)

	s.do("PATCH /api/instances/"+id, `{"name":"Europe"}`).is(200).has("name", "Europe", "context.shop", "9007199254740993")
	s.do("PATCH /api/instances/"+id, `{"context":{}}`).is(200).has("name", "Europe")
	s.say("call whoami", "instanceId", id).has("output", "owner= instance={} run=")
	s.do("PATCH /api/instances/"+id, object{"context": object{"a": strings.Repeat("x", 70<<10)}}).is(422)
	s.post("/api/runs", object{"message": "Hi.", "instanceId": id, "agent": "default"}).is(422)
	contains(t, s.post("/api/instances", `{"agent":"othr"}`).is(404).text, "other")
}

func TestAPluginIsInstalledOnOneInstanceAndRemoved(t *testing.T) {
	t.Parallel()
	s := newSite(t, withDesk)
	id := s.post("/api/instances", `{"agent":"default"}`).is(201).at("id")
	offered := func(instance string) bool {
		s.say("Hi.", "instanceId", instance)
		return slices.Contains(s.lastRequest().Tools, "refund")
	}
	for range 2 {
		s.do("PUT /api/instances/"+id+"/plugins/desk", nil).is(200).has("plugins", `["desk"]`)
	}
	equal(t, "on the instance", offered(id), true)
	equal(t, "on the default one", offered("default"), false)
	s.do("PUT /api/instances/"+id+"/plugins/desk.wasm", nil).is(404)
	s.do("DELETE /api/instances/clerk/plugins/desk", nil).is(404)

	s.serve("")
	contains(t, s.post("/api/runs", object{"message": "Hi.", "instanceId": id}).is(409).text, "no longer lists")
	s.do("DELETE /api/instances/"+id+"/plugins/desk", nil).is(200).has("plugins", "[]")
	equal(t, "once removed", offered(id), false)
}

func TestInstancesArePagedAndDeleted(t *testing.T) {
	t.Parallel()
	s := newSite(t, "")
	var made []string
	for range 4 {
		made = append(made, s.post("/api/instances", `{"agent":"other"}`).is(201).at("id"))
	}
	slices.Sort(made)
	s.do("PATCH /api/instances/default", `{"name":"Stored"}`).is(200)
	for _, limit := range []string{"1", "2", "3", "100"} {
		equal(t, "pages of "+limit, s.pages("/api/instances?limit="+limit, "instances", "id"), append([]string{"default", "other"}, made...))
	}
	equal(t, "of one agent", s.pages("/api/instances?agent=default", "instances", "name"), []string{"Stored"})
	equal(t, "agents", s.pages("/api/agents?limit=1", "agents", "name"), []string{"default", "other"})

	run := s.say("Hi.", "instanceId", made[0])
	s.do("DELETE /api/instances/default", nil).is(409)
	s.do("DELETE /api/instances/"+made[0], nil).is(409)
	s.do("DELETE /api/conversations/"+run.at("conversationId"), nil).is(204)
	s.do("DELETE /api/instances/"+made[0], nil).is(204)
	s.do("GET /api/instances/"+made[0], nil).is(404)
}
